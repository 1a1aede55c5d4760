//! Buffers for messages that do not fit a slot. The sender owns them; the receiver frees them.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::handover::InUse;
use super::memory::{BUFFER_UNIT, QueueMemory};
use super::slot::Header;
use crate::sys::{self, processor::prefetch_for_write};
use crate::transport::{Class, Incoming, MAX_ARGS, MAX_MEDIUM, Outgoing};

/// How much of a payload is fetched ahead of its use. Beyond that the processor sees the pattern.
const PREFETCHED_BYTES: usize = 1024;

/// One size of buffer.
pub struct Tier {
    capacity: usize,
    /// A power of two.
    count: u32,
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
    const fn stride(&self) -> usize {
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
    fn warm(&self, len: usize) {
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

/// This rank's buffers for one class.
pub struct Pool {
    memory: QueueMemory,
    rotations: [Rotation; TIERS.len()],
}

/// Buffers are tried in turn, so the next is the one most likely to be back. A short turn suits a
/// sender that waits for answers: few pages, all warm. A stream is fastest when a buffer has left the
/// receiver's cache before it is written again, so there the turn grows. Threads may race on these
/// hints; only `try_claim` decides.
struct Rotation {
    first: u32,
    next: AtomicU32,
    span: AtomicU32,
}

const SHORTEST_SPAN: u32 = 4;

impl Pool {
    pub fn new(memory: QueueMemory, rank: usize, class: Class) -> Self {
        let rotations = std::array::from_fn(|tier| Rotation {
            first: memory.first_buffer(rank, class, tier),
            next: AtomicU32::new(0),
            span: AtomicU32::new(SHORTEST_SPAN),
        });
        Self { memory, rotations }
    }

    #[inline(always)]
    fn tier_for(&self, len: usize) -> Option<(&Rotation, &'static Tier)> {
        self.rotations.iter().zip(&TIERS).find(|(_, tier)| len <= tier.capacity)
    }

    #[inline(always)]
    fn buffer(&self, (rotation, tier): (&Rotation, &Tier), index: u32) -> Buffer {
        let id = rotation.first + (index & (tier.count - 1)) * (tier.stride() / BUFFER_UNIT) as u32;
        // SAFETY: it is one of the tier's buffers.
        unsafe { self.memory.buffer(id, tier.capacity) }
    }

    /// While a message is in flight, takes back from its last receiver the lines that the next one
    /// of that size will need.
    #[inline(always)]
    pub fn warm_next(&self, len: usize) {
        let Some((rotation, tier)) = self.tier_for(len) else { return };
        self.buffer((rotation, tier), rotation.next.load(Relaxed)).warm(len);
    }

    /// A buffer for `len` bytes, which is at most [`MAX_MEDIUM`], if one is free.
    #[inline(always)]
    pub fn acquire(&self, len: usize) -> Option<Buffer> {
        let (rotation, tier) = self.tier_for(len)?;
        let buffer_at = |index| self.buffer((rotation, tier), index);

        let (mut index, mut span) = (rotation.next.load(Relaxed), rotation.span.load(Relaxed));
        for _ in 0..tier.count {
            let buffer = buffer_at(index);
            let claimed = buffer.preamble().in_use.try_claim(sys::threaded());
            index += 1;
            if index >= span {
                let streaming = !claimed || buffer_at(index - 2).preamble().in_use.seems_taken();
                span = if streaming { 2 * span } else { span - span / 4 }.clamp(SHORTEST_SPAN, tier.count);
                rotation.span.store(span, Relaxed);
                // A search that has found nothing goes on into the buffers that were just added.
                if claimed || index >= span {
                    index = 0;
                }
            }
            if claimed {
                rotation.next.store(index, Relaxed);
                return Some(buffer);
            }
        }
        None
    }
}
