//! The batches that are still being filled. Each thread has an outbox, so adding to a batch takes
//! no lock that another sender or the engine wants.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::Resources;
use super::batch::Batch;
use super::wire::{self, KEY_WORDS, Kind};
use crate::topology::Rank;
use crate::transport::Busy;
use crate::transport::fabric::RemoteKey;

/// Threads past this many share them.
pub const OUTBOXES: usize = u64::BITS as usize;

/// What one operation asks of a batch.
#[derive(Clone, Copy)]
pub struct Addition {
    pub to: Rank,
    pub kind: Kind,
    pub words: usize,
    pub answer_words: usize,
    pub cost: u32,
    /// The segment of a put or a get.
    pub key: Option<RemoteKey>,
}

#[inline(always)]
fn slot(to: Rank, kind: Kind) -> u64 {
    u64::from(to) << 8 | kind as u64
}

#[derive(Default)]
struct Open {
    batches: FxHashMap<u64, Box<Batch>>,
    /// Whether anything was added since the last sweep.
    is_fresh: bool,
}

#[derive(Default)]
#[repr(align(128))]
struct Outbox {
    open: Mutex<Open>,
    /// The timer found it locked, and leaves the closing to its thread.
    is_overdue: AtomicBool,
}

/// A batch with room for an [`Addition`], whose credits are paid.
pub type Room<'a> = MappedMutexGuard<'a, Batch>;

pub struct Outboxes {
    outboxes: Box<[Outbox]>,
    /// A bit for each outbox that has batches.
    occupied: AtomicU64,
    /// Batches on their way to whichever thread next has the engine.
    #[expect(clippy::vec_box, reason = "batches move between queues as boxes")]
    closed: Mutex<Vec<Box<Batch>>>,
    has_closed: AtomicBool,
    /// The longest body of a batch, and of its answer.
    most_words: usize,
    resources: Arc<Resources>,
}

impl Outboxes {
    pub fn new(most_words: usize, resources: Arc<Resources>) -> Self {
        let outboxes = (0..OUTBOXES).map(|_| Outbox::default()).collect();
        let (occupied, closed, has_closed) = Default::default();
        Self { outboxes, occupied, closed, has_closed, most_words, resources }
    }

    #[inline(always)]
    fn suits(&self, batch: &Batch, addition: &Addition) -> bool {
        batch.body().len() + addition.words <= self.most_words
            && batch.answer_words + addition.answer_words <= self.most_words
            && batch.cost < self.resources.credits.throttle.instalment()
            && addition.key.is_none_or(|key| wire::split_key(batch.body()).is_some_and(|(own, _)| own == key))
    }

    /// The usual case in a burst: an open batch that needs no more memory and no more credits.
    #[inline(always)]
    pub fn join(&self, index: usize, addition: &Addition) -> Option<Room<'_>> {
        let outbox = &self.outboxes[index];
        MutexGuard::try_map(outbox.open.lock(), |open| {
            let batch = open.batches.get_mut(&slot(addition.to, addition.kind))?;
            open.is_fresh = true;
            (self.suits(batch, addition)
                && batch.has_memory_for(addition.words)
                && batch.cost + addition.cost <= batch.prepaid
                && !outbox.is_overdue.load(Relaxed))
            .then_some(&mut **batch)
        })
        .ok()
    }

    /// Closes what stands in the way of `addition`. Says whether its peer had an open batch of its kind.
    pub fn close_if_full(&self, index: usize, addition: &Addition) -> bool {
        let outbox = &self.outboxes[index];
        let mut open = outbox.open.lock();
        let suits = open.batches.get(&slot(addition.to, addition.kind)).map(|it| self.suits(it, addition));
        if outbox.is_overdue.load(Relaxed) {
            self.close_everything(index, &mut open);
        } else if suits == Some(false) {
            self.close_slot(index, &mut open, slot(addition.to, addition.kind));
        }
        suits.is_some()
    }

    /// Opens a batch for `addition`, or gives the open one more memory and credits.
    pub fn make_room(&self, index: usize, addition: &Addition) -> Result<Room<'_>, Busy> {
        let Addition { to, kind, words, cost, key, .. } = *addition;
        let Resources { credits, stock, .. } = &*self.resources;
        let mut open = self.outboxes[index].open.lock();
        // A thread that shares the outbox may have filled the batch meanwhile.
        if open.batches.get(&slot(to, kind)).is_some_and(|batch| !self.suits(batch, addition)) {
            self.close_slot(index, &mut open, slot(to, kind));
        }
        let existing = open.batches.get(&slot(to, kind));
        if !existing.is_some_and(|batch| batch.has_memory_for(words)) && stock.is_exhausted() {
            return Err(Busy);
        }
        // Doubling keeps threads off the shared count, and leaves few credits idle in small batches.
        let (used, prepaid) = existing.map_or((0, 0), |batch| (batch.cost, batch.prepaid));
        let granted = match (used + cost).saturating_sub(prepaid) {
            0 => 0,
            lacking => credits.spend(to, lacking, prepaid.min(credits.throttle.window / 32).max(lacking))?,
        };
        if open.batches.is_empty() {
            self.occupied.fetch_or(1 << index, Relaxed);
        }
        open.is_fresh = true;
        Ok(MutexGuard::map(open, |open| {
            let batch = match open.batches.entry(slot(to, kind)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(stock.take(to, kind, KEY_WORDS + words)),
            };
            if let Some(key) = key.filter(|_| batch.body().is_empty()) {
                batch.append(KEY_WORDS).copy_from_slice(&key);
            }
            stock.grow(batch, words);
            batch.prepaid += granted;
            &mut **batch
        }))
    }

    pub fn close(&self, index: usize, to: Rank, kind: Kind) {
        self.close_slot(index, &mut self.outboxes[index].open.lock(), slot(to, kind));
    }

    pub fn close_all(&self, index: usize) {
        self.close_everything(index, &mut self.outboxes[index].open.lock());
    }

    pub fn has_open(&self) -> bool {
        self.occupied.load(Relaxed) != 0
    }

    /// Closes every batch that is open now, or has its thread do so. It never waits for an outbox.
    pub fn close_overdue(&self) {
        for (index, outbox) in self.in_use() {
            match outbox.open.try_lock() {
                Some(mut open) => self.close_everything(index, &mut open),
                None => outbox.is_overdue.store(true, Relaxed),
            }
        }
    }

    /// Closes the batches of threads that have added nothing since the last call.
    pub fn close_abandoned(&self) {
        for (index, outbox) in self.in_use() {
            if let Some(mut open) = outbox.open.try_lock()
                && !std::mem::take(&mut open.is_fresh)
            {
                self.close_everything(index, &mut open);
            }
        }
    }

    fn in_use(&self) -> impl Iterator<Item = (usize, &Outbox)> {
        let occupied = self.occupied.load(Relaxed);
        self.outboxes.iter().enumerate().filter(move |(index, _)| occupied >> index & 1 != 0)
    }

    fn close_slot(&self, index: usize, open: &mut Open, slot: u64) {
        if let Some(batch) = open.batches.remove(&slot) {
            self.queue([batch]);
            if open.batches.is_empty() {
                self.occupied.fetch_and(!(1 << index), Relaxed);
            }
        }
    }

    fn close_everything(&self, index: usize, open: &mut Open) {
        self.outboxes[index].is_overdue.store(false, Relaxed);
        if !open.batches.is_empty() {
            self.queue(open.batches.drain().map(|(_, batch)| batch));
            self.occupied.fetch_and(!(1 << index), Relaxed);
        }
    }

    fn queue(&self, batches: impl IntoIterator<Item = Box<Batch>>) {
        let mut closed = self.closed.lock();
        for mut batch in batches {
            self.resources.credits.regain(batch.to, batch.prepaid - batch.cost);
            self.resources.stock.charge(&mut batch);
            closed.push(batch);
        }
        // SeqCst: pairs with `Network::sleep`, so that it sees these or the caller sees it.
        self.has_closed.store(true, SeqCst);
    }

    #[inline(always)]
    pub fn has_closed(&self) -> bool {
        self.has_closed.load(SeqCst)
    }

    /// The closed batches, oldest first. It never waits, and leaves them if a thread is adding one.
    pub fn take_closed(&self) -> impl Iterator<Item = Box<Batch>> + use<> {
        let taken = self.closed.try_lock().map(|mut closed| {
            self.has_closed.store(false, Relaxed);
            std::mem::take(&mut *closed)
        });
        taken.into_iter().flatten()
    }
}
