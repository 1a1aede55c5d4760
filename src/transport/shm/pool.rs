//! Choosing a free buffer among those that this rank owns.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::buffer::{Buffer, TIERS, Tier};
use super::memory::{BUFFER_UNIT, QueueMemory};
use crate::sys;
use crate::transport::Class;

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
        self.buffer((rotation, tier), rotation.next.load(Relaxed)).warm_for_filling(len);
    }

    /// A buffer for `len` bytes, which is at most `MAX_MEDIUM`, if one is free.
    #[inline(always)]
    pub fn acquire(&self, len: usize) -> Option<Buffer> {
        let (rotation, tier) = self.tier_for(len)?;
        let buffer_at = |index| self.buffer((rotation, tier), index);

        let (mut index, mut span) = (rotation.next.load(Relaxed), rotation.span.load(Relaxed));
        for _ in 0..tier.count {
            let buffer = buffer_at(index);
            let claimed = buffer.in_use().try_claim(sys::threaded());
            index += 1;
            if index >= span {
                let streaming = !claimed || buffer_at(index - 2).in_use().seems_taken();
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
