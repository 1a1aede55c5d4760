//! A ring of cache-line slots in shared memory.
//!
//! A slot's first word carries the parity of its lap and is stored last, so a message costs one line
//! each way and the reader never writes a slot. The reader returns space in batches.
//!
//! `contended` says whether others may be doing the same thing at once. Without it, neither side
//! needs a read-modify-write.

use super::atomic::AtomicU64;
use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

pub const WORDS: usize = 8;

/// One message. The ring owns [`LAP_BIT`] of the first word.
pub type Words = [u64; WORDS];
pub type Body = [AtomicU64; WORDS - 1];

/// Positions advance by this much in a lap, whatever the size of the ring. The same bit then gives
/// the lap's parity in every position and every header, and one test covers many rings.
pub const LAP_BIT: u64 = 1 << 16;

#[derive(Default)]
#[repr(C, align(64))]
struct Slot {
    header: AtomicU64,
    body: Body,
}

/// Two lines, because processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Position(AtomicU64);

/// `SLOTS` is a power of two. All zeros is an empty ring.
#[repr(C)]
pub struct Ring<const SLOTS: usize> {
    claimed: Position,
    released: Position,
    slots: [Slot; SLOTS],
}

impl<const SLOTS: usize> Default for Ring<SLOTS> {
    fn default() -> Self {
        let slots = std::array::from_fn(|_| Slot::default());
        Self { claimed: Position::default(), released: Position::default(), slots }
    }
}

impl<const SLOTS: usize> Ring<SLOTS> {
    const STEP: u64 = LAP_BIT / SLOTS as u64;
    /// Space comes back an eighth of the ring at a time.
    const BATCH: u64 = SLOTS.div_ceil(8) as u64 * Self::STEP;

    #[inline]
    fn slot(&self, position: u64) -> &Slot {
        &self.slots[(position % LAP_BIT / Self::STEP) as usize]
    }

    /// How many messages have ever been pushed.
    pub fn pushed(&self) -> u64 {
        self.claimed.0.load(Relaxed) / Self::STEP
    }

    /// How many slots the reader has yet to give back.
    pub fn unreleased(&self) -> u64 {
        self.pushed().saturating_sub(self.released.0.load(Relaxed) / Self::STEP)
    }
}

#[derive(Debug)]
pub struct Full;

/// What goes after a header. It writes straight to the slot, and only the words that it needs.
pub trait Fill {
    fn store_in(self, body: &Body);
}

/// One process's means of writing to a ring.
pub struct Writer<'ring, const SLOTS: usize> {
    ring: &'ring Ring<SLOTS>,
    /// The first position not known to be free. It saves reading the reader's line each time.
    limit: AtomicU64,
}

impl<'ring, const SLOTS: usize> Writer<'ring, SLOTS> {
    pub fn new(ring: &'ring Ring<SLOTS>) -> Self {
        Self { ring, limit: AtomicU64::new(LAP_BIT) }
    }

    /// Sends `header`, whose lap bit is clear, and whatever `fill` stores in the body. Returns the
    /// position that it took.
    #[inline(always)]
    pub fn push(&self, header: u64, fill: impl Fill, contended: bool) -> Result<u64, Full> {
        let position = self.claim(contended)?;
        let slot = self.ring.slot(position);
        fill.store_in(&slot.body);
        // Release "filled": pairs with `Reader::peek`. The parity is inverted so that zeros are empty.
        slot.header.store(header | !position & LAP_BIT, Release);
        Ok(position)
    }

    /// The cache line that is written `ahead` pushes after the one at `position`, for a prefetch.
    #[inline]
    pub fn line_after(&self, position: u64, ahead: u64) -> *const u8 {
        std::ptr::from_ref(self.ring.slot(position + ahead * Ring::<SLOTS>::STEP)).cast()
    }

    #[inline]
    pub fn next_line(&self) -> *const u8 {
        self.line_after(self.ring.claimed.0.load(Relaxed), 0)
    }

    #[inline(always)]
    fn claim(&self, contended: bool) -> Result<u64, Full> {
        let claimed = &self.ring.claimed.0;
        let mut position = claimed.load(Relaxed);
        loop {
            // Acquire "emptied": pairs with `Reader::take`, directly or through `limit`.
            if position >= self.limit.load(Acquire) {
                let limit = self.ring.released.0.load(Acquire) + LAP_BIT;
                if position >= limit {
                    return Err(Full);
                }
                self.limit.store(limit, Release);
            }
            if !contended {
                claimed.store(position + Ring::<SLOTS>::STEP, Relaxed);
                return Ok(position);
            }
            match claimed.compare_exchange(position, position + Ring::<SLOTS>::STEP, Relaxed, Relaxed) {
                Ok(_) => return Ok(position),
                Err(current) => position = current,
            }
        }
    }
}

/// A message that a reader has seen and not yet taken.
#[derive(Clone, Copy)]
pub struct Front {
    position: u64,
    pub header: u64,
}

/// The owning process's place in one ring.
#[derive(Default)]
pub struct Reader {
    next: AtomicU64,
}

impl Reader {
    /// A word whose [`LAP_BIT`] hints that `peek` would succeed. Those of several rings can be or-ed.
    #[inline(always)]
    pub fn readiness<const SLOTS: usize>(&self, ring: &Ring<SLOTS>) -> u64 {
        let position = self.next.load(Relaxed);
        ring.slot(position).header.load(Relaxed) ^ position
    }

    #[inline(always)]
    pub fn peek<const SLOTS: usize>(&self, ring: &Ring<SLOTS>) -> Option<Front> {
        // Acquire "passed": with the position comes the knowledge that this slot's last lap is over.
        let position = self.next.load(Acquire);
        // Acquire "filled".
        let header = ring.slot(position).header.load(Acquire);
        ((header ^ position) & LAP_BIT != 0).then_some(Front { position, header })
    }

    /// Copies out a message's first `count` words, so that nothing is held while its handler runs.
    /// A reader that loses a race to another gets nothing.
    #[inline(always)]
    pub fn take<const SLOTS: usize>(
        &self,
        ring: &Ring<SLOTS>,
        Front { position, header }: Front,
        count: usize,
        contended: bool,
    ) -> Option<Words> {
        let mut words = [header & !LAP_BIT; WORDS];
        for (word, cell) in words[1..count].iter_mut().zip(&ring.slot(position).body) {
            *word = cell.load(Relaxed);
        }

        let next = position + Ring::<SLOTS>::STEP;
        if contended {
            // Release "passed". The copy above may be torn only if this fails.
            self.next.compare_exchange(position, next, AcqRel, Relaxed).ok()?;
        } else {
            self.next.store(next, Relaxed);
        }
        if next.is_multiple_of(Ring::<SLOTS>::BATCH) {
            // Release "emptied".
            if contended {
                ring.released.0.fetch_max(next, Release);
            } else {
                ring.released.0.store(next, Release);
            }
        }
        Some(words)
    }

    #[inline(always)]
    pub fn pop<const SLOTS: usize>(&self, ring: &Ring<SLOTS>, contended: bool) -> Option<Words> {
        self.take(ring, self.peek(ring)?, WORDS, contended)
    }
}
