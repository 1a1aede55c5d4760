//! What the network remembers of one thread: whether its operations are coming in a burst.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::outbox::OUTBOXES;
use crate::sys::processor::cycles;
use crate::topology::Rank;

/// A shorter run to different peers is a fan-out, such as a broadcast, and gains nothing by waiting.
const LONGEST_FAN_OUT: u32 = 8;
/// No sample makes a longer pause than this count as part of a burst, in cycles.
const LONGEST_GAP: u64 = 200_000;
/// Requests poll the network, a system call on sockets, once in this many cycles at most.
const POLL_RESPITE: u64 = 32_768;
const HELD_REQUESTS_PER_POLL: u32 = 64;

/// The last operation that looked at the clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    /// When it ended, or 0 after a poll.
    time: u64,
    peer: Rank,
    /// How many in a row have followed closely.
    run: u32,
}

pub struct Sender {
    pub(super) outbox: usize,
    /// Whether the outbox may hold operations of this thread.
    pub(super) has_batches: Cell<bool>,
    /// Whether the running handler has more behind it in its frame, whose replies can join its own.
    pub(super) expects_replies: Cell<bool>,
    /// Polls in a row that found the engine taken.
    pub(super) missed_polls: Cell<u32>,
    pub(super) pace: Cell<Pace>,
    /// The cycles that the fabric takes for a lone operation. It falls at once, and rises slowly.
    single_cost: Cell<u64>,
    was_refused: Cell<bool>,
    was_held: Cell<bool>,
    held_requests: Cell<u32>,
    last_request_poll: Cell<u64>,
}

impl Sender {
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self::with_outbox(COUNT.fetch_add(1, Relaxed) % OUTBOXES)
    }

    pub(super) fn with_outbox(outbox: usize) -> Self {
        Self {
            outbox,
            has_batches: Cell::new(false),
            expects_replies: Cell::new(false),
            missed_polls: Cell::new(0),
            pace: Cell::default(),
            single_cost: Cell::new(0),
            was_refused: Cell::new(false),
            was_held: Cell::new(false),
            held_requests: Cell::new(0),
            last_request_poll: Cell::new(0),
        }
    }

    /// Whether an operation for `to` follows the last more closely than the fabric could take them
    /// singly, which needs `least_cost` cycles or more.
    pub(super) fn is_in_burst(&self, to: Rank, least_cost: u64) -> bool {
        let (now, last) = (cycles(), self.pace.get());
        let is_close = last.time != 0 && now.wrapping_sub(last.time) < self.single_cost.get().max(least_cost);
        let run = if is_close { last.run.saturating_add(1) } else { 0 };
        self.pace.set(Pace { time: now, peer: to, run });
        self.was_refused.set(false);
        (last.peer == to || run >= LONGEST_FAN_OUT) && is_close
    }

    /// After a small operation has gone alone, which began at the last [`Self::is_in_burst`].
    pub(super) fn note_single(&self, least_cost: u64) {
        let (now, known) = (cycles(), self.single_cost.get().max(least_cost));
        let sample = now.wrapping_sub(self.pace.replace(Pace { time: now, ..self.pace.get() }).time);
        self.single_cost.set(sample.min(known.saturating_add(known / 4)).min(LONGEST_GAP));
    }

    #[inline(always)]
    pub(super) fn note_held(&self) {
        self.was_held.set(true);
    }

    /// The polls of a wait for room are part of the burst that ran out of it.
    pub(super) fn note_refusal(&self) {
        self.was_refused.set(true);
    }

    /// The thread waits or polls, so its next operation may be one that it will wait for.
    #[inline(always)]
    pub(super) fn end_burst(&self) {
        if !self.was_refused.take() {
            self.pace.update(|pace| Pace { time: 0, ..pace });
        }
    }

    /// Whether the request just made should poll the network too.
    #[inline(always)]
    pub fn is_poll_due(&self) -> bool {
        if self.was_held.take() {
            self.held_requests.set((self.held_requests.get() + 1) % HELD_REQUESTS_PER_POLL);
            if self.held_requests.get() != 0 {
                return false;
            }
        }
        let now = cycles();
        let is_due = now.wrapping_sub(self.last_request_poll.get()) >= POLL_RESPITE;
        if is_due {
            self.last_request_poll.set(now);
        }
        is_due
    }
}
