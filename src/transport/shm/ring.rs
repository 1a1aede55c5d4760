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

/// One message. The ring owns the lowest bit of the first word.
pub type Words = [u64; WORDS];

const LAP_BIT: u64 = 1;

#[derive(Default)]
#[repr(align(64))]
struct Slot([AtomicU64; WORDS]);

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
    /// Space comes back this many slots at a time.
    const BATCH: u64 = SLOTS.div_ceil(8) as u64;

    #[inline(always)]
    fn slot(&self, position: u64) -> &[AtomicU64; WORDS] {
        &self.slots[position as usize % SLOTS].0
    }

    /// The first lap is odd, so that zeroed memory reads as empty.
    #[inline(always)]
    fn lap(position: u64) -> u64 {
        !(position / SLOTS as u64) & LAP_BIT
    }
}

#[derive(Debug)]
pub struct Full;

/// One process's means of writing to a ring.
pub struct Writer<'ring, const SLOTS: usize> {
    ring: &'ring Ring<SLOTS>,
    /// The first position not known to be free. It saves reading the reader's line each time.
    limit: AtomicU64,
}

impl<'ring, const SLOTS: usize> Writer<'ring, SLOTS> {
    pub fn new(ring: &'ring Ring<SLOTS>) -> Self {
        Self { ring, limit: AtomicU64::new(SLOTS as u64) }
    }

    #[inline(always)]
    pub fn push(&self, words: &Words, contended: bool) -> Result<(), Full> {
        let position = self.claim(contended)?;
        let slot = self.ring.slot(position);
        for (cell, &word) in slot.iter().zip(words).skip(1) {
            cell.store(word, Relaxed);
        }
        // Release "filled": pairs with `Reader::pop`.
        slot[0].store(words[0] & !LAP_BIT | Ring::<SLOTS>::lap(position), Release);
        Ok(())
    }

    #[inline(always)]
    fn claim(&self, contended: bool) -> Result<u64, Full> {
        let claimed = &self.ring.claimed.0;
        let mut position = claimed.load(Relaxed);
        loop {
            // Acquire "emptied": pairs with `Reader::pop`, directly or through `limit`.
            if position >= self.limit.load(Acquire) {
                let limit = self.ring.released.0.load(Acquire) + SLOTS as u64;
                if position >= limit {
                    return Err(Full);
                }
                self.limit.store(limit, Release);
            }
            if !contended {
                claimed.store(position + 1, Relaxed);
                return Ok(position);
            }
            match claimed.compare_exchange(position, position + 1, Relaxed, Relaxed) {
                Ok(_) => return Ok(position),
                Err(current) => position = current,
            }
        }
    }
}

/// The owning process's means of reading a ring.
pub struct Reader<'ring, const SLOTS: usize> {
    ring: &'ring Ring<SLOTS>,
    next: AtomicU64,
}

impl<'ring, const SLOTS: usize> Reader<'ring, SLOTS> {
    pub fn new(ring: &'ring Ring<SLOTS>) -> Self {
        Self { ring, next: AtomicU64::new(0) }
    }

    /// A hint that `pop` would succeed.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        let position = self.next.load(Relaxed);
        self.ring.slot(position)[0].load(Relaxed) & LAP_BIT == Ring::<SLOTS>::lap(position)
    }

    /// Copies the next message out, so that nothing is held while its handler runs. A reader that
    /// loses a race to another also gets nothing.
    #[inline(always)]
    pub fn pop(&self, contended: bool) -> Option<Words> {
        // Acquire "passed": with the position comes the knowledge that this slot's last lap is over.
        let position = self.next.load(Acquire);
        let slot = self.ring.slot(position);
        // Acquire "filled".
        let first = slot[0].load(Acquire);
        if first & LAP_BIT != Ring::<SLOTS>::lap(position) {
            return None;
        }
        let words = std::array::from_fn(|index| if index == 0 { first } else { slot[index].load(Relaxed) });

        let next = position + 1;
        if contended {
            // Release "passed". The copy above may be torn only if this fails.
            self.next.compare_exchange(position, next, AcqRel, Relaxed).ok()?;
        } else {
            self.next.store(next, Relaxed);
        }
        if next.is_multiple_of(Ring::<SLOTS>::BATCH) {
            // Release "emptied".
            if contended {
                self.ring.released.0.fetch_max(next, Release);
            } else {
                self.ring.released.0.store(next, Release);
            }
        }
        Some(words)
    }
}
