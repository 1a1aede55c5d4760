//! Pointers-to-shared. The program's object files say how wide their fields are.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use upc_widths::Widths;

use crate::topology::Rank;

static OFFSET_BITS: AtomicU32 = AtomicU32::new(Widths::DEFAULT.offset);
static OFFSET_MASK: AtomicU64 = AtomicU64::new((1 << Widths::DEFAULT.offset) - 1);
/// Keeps the thread and the offset.
static PLACE_MASK: AtomicU64 = AtomicU64::new(u64::MAX >> Widths::DEFAULT.phase);

pub fn widths() -> Widths {
    let (phase, offset) = (PLACE_MASK.load(Relaxed).leading_zeros(), OFFSET_BITS.load(Relaxed));
    Widths { phase, thread: 64 - phase - offset, offset }
}

/// Called before the first pointer is made.
pub(super) fn set_widths(widths: Widths) {
    OFFSET_BITS.store(widths.offset, Relaxed);
    OFFSET_MASK.store((1 << widths.offset) - 1, Relaxed);
    PLACE_MASK.store(u64::MAX >> widths.phase, Relaxed);
}

/// From the top: the phase, the thread, and an offset into that thread's segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Shared(pub u64);

impl Shared {
    pub const NULL: Self = Self(0);

    pub fn new(thread: Rank, offset: usize) -> Self {
        Self(u64::from(thread) << OFFSET_BITS.load(Relaxed) | offset as u64)
    }

    fn place(self) -> u64 {
        self.0 & PLACE_MASK.load(Relaxed)
    }

    pub fn with_phase(self, phase: usize) -> Self {
        Self(self.place() | (phase as u64) << PLACE_MASK.load(Relaxed).trailing_ones())
    }

    pub fn is_null(self) -> bool {
        self.place() == 0
    }

    pub fn offset(self) -> usize {
        (self.0 & OFFSET_MASK.load(Relaxed)) as usize
    }

    pub fn thread(self) -> Rank {
        (self.place() >> OFFSET_BITS.load(Relaxed)) as Rank
    }

    pub fn phase(self) -> usize {
        (self.0 >> PLACE_MASK.load(Relaxed).trailing_ones()) as usize
    }

    /// The same offset in another thread.
    pub fn on(self, thread: Rank) -> Self {
        Self::new(thread, self.offset())
    }

    /// Further on in the same thread.
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.place() + bytes as u64)
    }
}
