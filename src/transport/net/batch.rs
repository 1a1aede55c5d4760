//! A batch: operations for one peer that will travel as one frame. And the bounded memory for batches.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::Mutex;

use super::timer::Timer;
use super::wire::Kind;
use crate::topology::Rank;
use crate::transport::Ticket;

/// Past this many bytes in batches, a sender waits instead of starting or growing one.
pub const BUDGET: usize = 8 << 20;
/// Enough for a steady stream to allocate nothing.
const MOST_SPARES: usize = 8;
const FIRST_WORDS: usize = 32;
const FIRST_LANDINGS: usize = 4;

/// What is left to do for an access once its batch is answered.
pub struct Landing {
    pub done: Ticket,
    /// Where the bytes that come back belong, if any do.
    pub dest: usize,
    pub len: usize,
}

pub struct Batch {
    pub to: Rank,
    pub kind: Kind,
    /// For the frame's header.
    pub value: u32,
    /// The body is the first `len` of these.
    words: Vec<u64>,
    len: usize,
    /// The credits that its requests need, and those that have been spent ahead for it.
    pub cost: u32,
    pub prepaid: u32,
    pub landings: Vec<Landing>,
    pub answer_words: usize,
    /// Its part of the [`BUDGET`].
    charged: usize,
}

impl Batch {
    #[inline(always)]
    pub fn body(&self) -> &[u64] {
        &self.words[..self.len]
    }

    /// Whether a record of `words` can be added without allocating.
    #[inline(always)]
    pub fn has_memory_for(&self, words: usize) -> bool {
        self.len + words <= self.words.len()
            && (self.kind != Kind::Accesses || self.landings.len() < self.landings.capacity())
    }

    /// Room for the next record. [`Stock::grow`] has made sure of it.
    #[inline(always)]
    pub fn append(&mut self, words: usize) -> &mut [u64] {
        self.len += words;
        &mut self.words[self.len - words..self.len]
    }
}

/// Where batches come from and go back to.
#[derive(Default)]
pub struct Stock {
    charged: AtomicUsize,
    #[expect(clippy::vec_box, reason = "batches move between queues as boxes")]
    spares: Mutex<Vec<Box<Batch>>>,
    /// It runs for as long as any batch is out.
    pub timer: Timer,
}

impl Stock {
    /// The bytes in batches that are open, queued or unanswered. It is 0 only if there are none.
    pub fn in_use(&self) -> usize {
        // SeqCst: pairs with `charge`, so that the timer sees a new batch or its maker sees the timer stop.
        self.charged.load(SeqCst)
    }

    pub fn is_exhausted(&self) -> bool {
        self.in_use() >= BUDGET
    }

    /// An empty batch with room for `words`.
    pub fn take(&self, to: Rank, kind: Kind, words: usize) -> Box<Batch> {
        let fresh = |words, landings| Batch {
            to,
            kind,
            value: 0,
            words,
            len: 0,
            cost: 0,
            prepaid: 0,
            landings,
            answer_words: 0,
            charged: 0,
        };
        let spare = self.spares.lock().pop();
        let mut batch = spare.unwrap_or_else(|| Box::new(fresh(Vec::new(), Vec::new())));
        *batch = fresh(std::mem::take(&mut batch.words), std::mem::take(&mut batch.landings));
        self.grow(&mut batch, words);
        self.timer.start();
        batch
    }

    /// Makes room for a record of `words`. Batches start small, since there may be one for every peer.
    pub fn grow(&self, batch: &mut Batch, words: usize) {
        let needed = (batch.len + words).max(FIRST_WORDS).next_power_of_two();
        if batch.words.len() < batch.len + words {
            batch.words.reserve_exact(needed - batch.words.len());
            batch.words.resize(needed, 0);
        }
        if !batch.has_memory_for(words) {
            batch.landings.reserve_exact(batch.landings.len().max(FIRST_LANDINGS));
        }
        self.charge(batch);
    }

    /// Brings the batch's charge up to date. Its answer counts, which bounds what the peer must queue.
    pub fn charge(&self, batch: &mut Batch) {
        let words = batch.words.len() + batch.answer_words;
        let bytes = size_of::<Batch>() + 8 * words + size_of::<Landing>() * batch.landings.capacity();
        if bytes > batch.charged {
            self.charged.fetch_add(bytes - std::mem::replace(&mut batch.charged, bytes), SeqCst);
        }
    }

    pub fn give_back(&self, batch: Box<Batch>) {
        self.charged.fetch_sub(batch.charged, Relaxed);
        let mut spares = self.spares.lock();
        if spares.len() < MOST_SPARES {
            spares.push(batch);
        }
    }
}
