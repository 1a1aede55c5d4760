//! Pointers-to-shared, packed as Berkeley UPC packs them. `upc_translated.h` has the same widths.

use crate::topology::Rank;

const ADDRESS_BITS: u32 = 34;
const THREAD_BITS: u32 = 10;

pub const MAX_THREADS: usize = 1 << THREAD_BITS;
pub const MAX_SEGMENT: usize = 1 << ADDRESS_BITS;

/// From the top: the phase, the thread, and an offset into that thread's segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Shared(pub u64);

impl Shared {
    pub const NULL: Self = Self(0);

    pub fn new(thread: Rank, offset: usize) -> Self {
        Self(u64::from(thread) << ADDRESS_BITS | offset as u64)
    }

    pub fn with_phase(self, phase: usize) -> Self {
        Self(Self::new(self.thread(), self.offset()).0 | (phase as u64) << (ADDRESS_BITS + THREAD_BITS))
    }

    pub fn is_null(self) -> bool {
        self.with_phase(0) == Self::NULL
    }

    pub fn offset(self) -> usize {
        self.0 as usize % MAX_SEGMENT
    }

    pub fn thread(self) -> Rank {
        ((self.0 >> ADDRESS_BITS) as usize % MAX_THREADS) as Rank
    }

    pub fn phase(self) -> usize {
        (self.0 >> (ADDRESS_BITS + THREAD_BITS)) as usize
    }

    /// The same offset in another thread.
    pub fn on(self, thread: Rank) -> Self {
        Self::new(thread, self.offset())
    }

    /// Further on in the same thread.
    pub fn plus(self, bytes: usize) -> Self {
        Self::new(self.thread(), self.offset() + bytes)
    }
}
