//! Buffers for messages that do not fit a slot. The sender owns them; the receiver frees them.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::handover::InUse;
use super::slot::Header;
use crate::sys::processor::prefetch_for_write;
use crate::transport::{Class, Incoming, MAX_ARGS, MAX_MEDIUM, Outgoing};

/// How much of a payload is fetched ahead of its use. Beyond that the processor sees the pattern.
const PREFETCHED_BYTES: usize = 1024;

/// One size of buffer.
pub struct Tier {
    pub capacity: usize,
    /// A power of two.
    pub count: u32,
}

/// Programs written for upstream count on having 512 messages of up to a page outstanding, and 32
/// of the largest size. The tier between keeps a stream of such sizes out of the receiver's cache.
pub const TIERS: [Tier; 4] = [
    Tier { capacity: 128, count: 512 },
    Tier { capacity: 4096, count: 512 },
    Tier { capacity: 16384, count: 128 },
    Tier { capacity: MAX_MEDIUM, count: 32 },
];

impl Tier {
    pub const fn stride(&self) -> usize {
        size_of::<Preamble>() + self.capacity
    }

    pub const fn bytes(&self) -> usize {
        self.stride() * self.count as usize
    }
}

/// What precedes a buffer's payload.
#[repr(C, align(64))]
struct Preamble {
    in_use: InUse,
    spill_link: AtomicU32,
    header: AtomicU64,
    dest: AtomicUsize,
    args: UnsafeCell<[i32; MAX_ARGS]>,
}

const _: () = assert!(size_of::<Preamble>() == 128);

/// A buffer that belongs to whoever holds this value: first the sender, then the receiver.
pub struct Buffer {
    pub id: u32,
    capacity: u32,
    preamble: *mut Preamble,
}

impl Buffer {
    /// # Safety
    /// `address` starts a buffer of `capacity` bytes in the queue memory. Until the buffer is freed,
    /// only the value that has claimed or received it is filled or opened.
    #[inline]
    pub unsafe fn at(id: u32, address: usize, capacity: usize) -> Self {
        Self { id, capacity: capacity as u32, preamble: address as *mut Preamble }
    }

    #[inline]
    fn preamble(&self) -> &'static Preamble {
        // SAFETY: `at` was promised a buffer, and that memory is never unmapped.
        unsafe { &*self.preamble }
    }

    #[inline]
    pub fn payload(&self) -> *mut u8 {
        self.preamble.wrapping_add(1).cast()
    }

    #[inline]
    pub(super) fn in_use(&self) -> &'static InUse {
        &self.preamble().in_use
    }

    pub fn spill_link(&self) -> &'static AtomicU32 {
        &self.preamble().spill_link
    }

    pub fn header(&self) -> Header {
        Header(self.preamble().header.load(Relaxed))
    }

    /// Stores `message`, whose payload may be in place already.
    #[inline(always)]
    pub(super) fn fill(&mut self, header: Header, message: &Outgoing) {
        let Outgoing { envelope, args, payload } = *message;
        assert!(payload.len() <= self.capacity as usize);
        let preamble = self.preamble();
        preamble.header.store(header.0, Relaxed);
        preamble.dest.store(envelope.dest, Relaxed);
        // SAFETY: the buffer is ours alone, and the payload fits.
        unsafe {
            (&mut *preamble.args.get())[..args.len()].copy_from_slice(args);
            if payload.as_ptr() != self.payload() {
                self.payload().copy_from_nonoverlapping(payload.as_ptr(), payload.len());
            }
        }
    }

    /// Starts to take the first lines of `len` bytes from their last user, and the preamble with them,
    /// since a store to it that missed would hold up the next message's.
    #[inline(always)]
    pub(super) fn warm(&self, len: usize) {
        for offset in (0..len.min(PREFETCHED_BYTES)).step_by(64) {
            prefetch_for_write(self.payload().wrapping_add(offset));
        }
        prefetch_for_write(self.preamble.cast());
    }

    /// The message that the sender stored.
    ///
    /// # Safety
    /// `header` is the one that the buffer was filled with.
    #[inline(always)]
    pub(super) unsafe fn open(&mut self, header: Header, class: Class, source: u32) -> Incoming<'_> {
        self.warm(header.payload_len());
        let preamble = self.preamble();
        let dest = if header.category().is_long() { preamble.dest.load(Relaxed) } else { 0 };
        // SAFETY: the sender filled this much and passed the buffer on; it is ours until `free`.
        let (args, payload) = unsafe {
            (&*preamble.args.get(), std::slice::from_raw_parts_mut(self.payload(), header.payload_len()))
        };
        Incoming {
            source,
            envelope: header.envelope(class, dest),
            args: &args[..header.arg_count()],
            payload,
        }
    }

    #[inline]
    pub fn free(self) {
        self.preamble().in_use.free();
    }
}
