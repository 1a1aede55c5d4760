//! A ring of cache-line slots in shared memory.
//!
//! A slot's first word carries the parity of its lap and is stored last, so a message costs one line
//! each way and the reader never writes a slot. The reader returns space in batches.
//!
//! `contended` says whether others may be doing the same thing at once. Without it, neither side
//! needs a read-modify-write.
#![allow(unsafe_code)]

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

/// Each side has two lines to itself, because processors fetch lines in pairs.
#[derive(Default)]
#[repr(C, align(128))]
struct WritersSide {
    claimed: AtomicU64,
    /// The first position not known to be free. It saves reading the reader's line each time.
    limit: AtomicU64,
}

#[derive(Default)]
#[repr(align(128))]
struct ReadersSide {
    released: AtomicU64,
}

/// `SLOTS` is a power of two. All zeros is an empty ring.
#[repr(C)]
pub struct Ring<const SLOTS: usize> {
    slots: [Slot; SLOTS],
    writers: WritersSide,
    readers: ReadersSide,
}

impl<const SLOTS: usize> Default for Ring<SLOTS> {
    fn default() -> Self {
        let slots = std::array::from_fn(|_| Slot::default());
        Self { slots, writers: WritersSide::default(), readers: ReadersSide::default() }
    }
}

#[derive(Debug)]
pub struct Full;

/// What goes after a header. It writes straight to the slot, and only the words that it needs.
pub trait Fill {
    fn store_in(self, body: &Body);
}

impl<const SLOTS: usize> Ring<SLOTS> {
    const STEP: u64 = LAP_BIT / SLOTS as u64;
    /// Space comes back an eighth of the ring at a time.
    const BATCH: u64 = SLOTS.div_ceil(8) as u64 * Self::STEP;

    /// # Safety
    /// `position` is a multiple of `STEP`, as is every position that this file keeps for such a ring.
    #[inline]
    unsafe fn slot(&self, position: u64) -> &Slot {
        // Indexing would divide first, and so cost every look at a ring an instruction to round down.
        let offset = position % LAP_BIT * size_of::<Slot>() as u64 / Self::STEP;
        // SAFETY: that is a whole number of slots, and fewer than there are.
        unsafe { &*self.slots.as_ptr().byte_add(offset as usize) }
    }

    /// How many messages have ever been pushed.
    pub fn pushed(&self) -> u64 {
        self.writers.claimed.load(Relaxed) / Self::STEP
    }

    /// How many slots the reader has yet to give back.
    pub fn unreleased(&self) -> u64 {
        self.pushed().saturating_sub(self.readers.released.load(Relaxed) / Self::STEP)
    }

    /// The cache line that the next message will be written to, for a prefetch.
    #[inline]
    pub fn next_line(&self) -> *const u8 {
        Claim { ring: self, position: self.writers.claimed.load(Relaxed) }.line_after(0)
    }

    #[inline(always)]
    pub fn push(&self, header: u64, body: impl Fill, contended: bool) -> Result<(), Full> {
        self.claim(contended).map(|claim| claim.fill(header, body))
    }

    #[inline(always)]
    pub fn claim(&self, contended: bool) -> Result<Claim<'_, SLOTS>, Full> {
        let claimed = &self.writers.claimed;
        if !contended {
            let position = claimed.load(Relaxed);
            self.check_free(position)?;
            claimed.store(position + Self::STEP, Relaxed);
            return Ok(Claim { ring: self, position });
        }
        let mut position = claimed.load(Relaxed);
        loop {
            self.check_free(position)?;
            match claimed.compare_exchange(position, position + Self::STEP, Relaxed, Relaxed) {
                Ok(_) => return Ok(Claim { ring: self, position }),
                Err(current) => position = current,
            }
        }
    }

    #[inline(always)]
    fn check_free(&self, position: u64) -> Result<(), Full> {
        // Acquire "emptied": pairs with `Reader::take`, directly or through `limit`.
        if position >= self.writers.limit.load(Acquire) {
            let limit = self.readers.released.load(Acquire) + LAP_BIT;
            if position >= limit {
                return Err(Full);
            }
            self.writers.limit.store(limit, Release);
        }
        Ok(())
    }
}

/// A slot that a writer has taken. The reader gets no further until it is filled.
pub struct Claim<'ring, const SLOTS: usize> {
    ring: &'ring Ring<SLOTS>,
    position: u64,
}

impl<const SLOTS: usize> Claim<'_, SLOTS> {
    /// Sends `header`, whose lap bit is clear, and the body.
    #[inline(always)]
    pub fn fill(&self, header: u64, body: impl Fill) {
        // SAFETY: the position is the ring's own.
        let slot = unsafe { self.ring.slot(self.position) };
        body.store_in(&slot.body);
        // Release "filled": pairs with `Reader::peek`. The parity is inverted so that zeros are empty.
        slot.header.store(header | !self.position & LAP_BIT, Release);
    }

    /// The cache line of the slot that is `ahead` of this one, for a prefetch.
    #[inline]
    pub fn line_after(&self, ahead: u64) -> *const u8 {
        // SAFETY: it is whole steps from a position of the ring's own.
        std::ptr::from_ref(unsafe { self.ring.slot(self.position + ahead * Ring::<SLOTS>::STEP) }).cast()
    }
}

/// A message that a reader has seen and not yet taken.
#[derive(Clone, Copy)]
pub struct Front<const SLOTS: usize> {
    position: u64,
    pub header: u64,
}

/// The owning process's place in one ring.
#[derive(Default)]
pub struct Reader<const SLOTS: usize> {
    next: AtomicU64,
}

impl<const SLOTS: usize> Reader<SLOTS> {
    /// A word whose [`LAP_BIT`] hints that `peek` would succeed. Those of several rings can be or-ed.
    #[inline(always)]
    pub fn readiness(&self, ring: &Ring<SLOTS>) -> u64 {
        let position = self.next.load(Relaxed);
        // SAFETY: a reader moves by whole steps.
        unsafe { ring.slot(position) }.header.load(Relaxed) ^ position
    }

    #[inline(always)]
    pub fn peek(&self, ring: &Ring<SLOTS>) -> Option<Front<SLOTS>> {
        // Acquire "passed": with the position comes the knowledge that this slot's last lap is over.
        let position = self.next.load(Acquire);
        // SAFETY: a reader moves by whole steps.
        let slot = unsafe { ring.slot(position) };
        // Acquire "filled".
        let header = slot.header.load(Acquire);
        ((header ^ position) & LAP_BIT != 0).then_some(Front { position, header })
    }

    /// Copies out a message's first `count` words, so that nothing is held while its handler runs.
    /// A reader that loses a race to another gets nothing.
    #[inline(always)]
    pub fn take(
        &self,
        ring: &Ring<SLOTS>,
        Front { position, header }: Front<SLOTS>,
        count: usize,
        contended: bool,
    ) -> Option<Words> {
        // SAFETY: the position is from `peek`.
        let slot = unsafe { ring.slot(position) };
        let mut words = [header & !LAP_BIT; WORDS];
        for (word, cell) in words[1..count].iter_mut().zip(&slot.body) {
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
                ring.readers.released.fetch_max(next, Release);
            } else {
                ring.readers.released.store(next, Release);
            }
        }
        Some(words)
    }

    #[inline(always)]
    pub fn pop(&self, ring: &Ring<SLOTS>, contended: bool) -> Option<Words> {
        self.take(ring, self.peek(ring)?, WORDS, contended)
    }
}
