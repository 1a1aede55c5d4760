//! Berkeley UPC's semaphores.
//!
//! The value is the difference between two counts that only rise. Producers write one and the owner
//! the other, on another cache line, so a post and its wait move a single line.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use super::arena::GRAIN;
use super::job::{self, Atomics, ThreadSegment};
use super::{Shared, heap, relaxed};
use crate::am::{self, Awaited};
use crate::error::fatal;
use crate::tools::observe;
use crate::topology::{Call, Rank};

/// The `BUPC_SEM_*` flags, in pairs that exclude each other.
const BOOLEAN: u32 = 1;
const SINGLE_PRODUCER: u32 = 4;
const PAIRS: [(u32, &str); 3] = [
    (3, "BOOLEAN and BUPC_SEM_INTEGER"),
    (12, "SPRODUCER and BUPC_SEM_MPRODUCER"),
    (48, "SCONSUMER and BUPC_SEM_MCONSUMER"),
];
const ALL_FLAGS: u32 = 63;
const MAX_VALUE: u64 = 65535;

const LIVE: u64 = u64::from_le_bytes(*b"bupc_sem");
const NO_PRODUCER: u64 = u64::MAX;

/// Processors fetch lines in pairs, so the parts are two lines apart.
#[repr(C)]
struct State {
    /// The heap overwrites this when the semaphore is freed.
    mark: AtomicU64,
    _unwritten: [AtomicU64; 15],
    posted: AtomicU64,
    /// The first thread to post, kept only under the costlier checks.
    producer: AtomicU64,
    _producers: [AtomicU64; 14],
    taken: AtomicU64,
}

// SAFETY: every field is an atomic integer or an array of them.
unsafe impl Atomics for State {}

/// The flags ride in the low bits of the pointer, so that a producer knows them without asking.
#[derive(Clone, Copy)]
pub struct Semaphore(pub Shared);

impl Semaphore {
    pub fn allocate(call: Call, flags: i32) -> Self {
        let flags = flags as u32;
        if flags & !ALL_FLAGS != 0 {
            fatal!("{call}: the flags {flags:#x} have bits outside BUPC_SEM_MASK ({ALL_FLAGS:#x})");
        }
        if let Some((_, names)) = PAIRS.iter().find(|(pair, _)| flags & pair == *pair) {
            fatal!("{call}: the flags {flags:#x} have both BUPC_SEM_{names}");
        }
        let pointer = heap::allocate(call, size_of::<State>());
        let state: &State =
            job::get(call).own_segment().get(pointer.offset()).expect("it has just been allocated");
        state.posted.store(0, Relaxed);
        state.taken.store(0, Relaxed);
        state.producer.store(NO_PRODUCER, Relaxed);
        state.mark.store(LIVE, Release);
        Self(pointer.plus(flags as usize))
    }

    #[inline(always)]
    pub fn owner(self) -> Rank {
        self.0.thread()
    }

    #[inline(always)]
    fn has(self, flag: u32) -> bool {
        self.0.offset() as u32 & flag != 0
    }

    #[inline(always)]
    fn offset(self) -> usize {
        self.0.offset() / GRAIN * GRAIN
    }

    #[inline(always)]
    fn state(self, call: Call, segment: ThreadSegment) -> &'static State {
        let state = segment.get::<State>(self.offset()).filter(|state| state.mark.load(Relaxed) == LIVE);
        state.unwrap_or_else(|| {
            fatal!("{call}: offset {:#x} of thread {} is not a live semaphore", self.offset(), self.owner())
        })
    }

    /// Begins a request for `count`: a fence, and the checks that any thread can make.
    #[inline(always)]
    pub(super) fn begin(self, call: Call, count: usize) {
        relaxed::settle(call);
        job::get(call).check(call, self.0, 0);
        if count > 1 && self.has(BOOLEAN) {
            fatal!("{call}: a count of {count} is not allowed on a boolean semaphore, whose limit is 1");
        }
    }

    #[inline(always)]
    fn own_state(self, call: Call, count: usize) -> &'static State {
        self.begin(call, count);
        let job = job::get(call);
        if self.owner() != job.me {
            fatal!(
                "{call}: the semaphore belongs to thread {}, and only that thread may do this",
                self.owner()
            );
        }
        self.state(call, job.own_segment())
    }

    pub fn free(self, call: Call) {
        self.own_state(call, 0);
        heap::free(call, Shared::new(self.owner(), self.offset()));
    }

    /// Adds to a semaphore that lies in `segment`.
    #[inline(always)]
    pub(super) fn raise(self, call: Call, segment: ThreadSegment, producer: Rank, count: usize) {
        let state = self.state(call, segment);
        if am::checking() {
            self.check_post(call, state, producer, count);
        }
        state.posted.fetch_add(count as u64, SeqCst);
        job::wake(self.owner());
    }

    #[cold]
    fn check_post(self, call: Call, state: &State, producer: Rank, count: usize) {
        let first = state.producer.compare_exchange(NO_PRODUCER, producer.into(), Relaxed, Relaxed);
        if let Some(first) =
            first.err().filter(|first| self.has(SINGLE_PRODUCER) && *first != producer.into())
        {
            fatal!(
                "{call}: threads {first} and {producer} have both posted to a BUPC_SEM_SPRODUCER semaphore"
            );
        }
        let value = state.posted.load(SeqCst).saturating_sub(state.taken.load(SeqCst));
        if !self.has(BOOLEAN) && value.saturating_add(count as u64) > MAX_VALUE {
            fatal!(
                "{call}: thread {producer} adds {count} to {value}, which overflows BUPC_SEM_MAXVALUE ({MAX_VALUE})"
            );
        }
    }

    #[inline(always)]
    fn take(self, state: &State, count: usize) -> bool {
        let lower = |taken: u64| {
            let posted = state.posted.load(Acquire);
            // Posts to a boolean semaphore merge, so one wait takes them all.
            let after =
                if self.has(BOOLEAN) && count > 0 { posted } else { taken.wrapping_add(count as u64) };
            (posted.wrapping_sub(taken) >= count as u64).then_some(after)
        };
        state.taken.fetch_update(SeqCst, Acquire, lower).is_ok()
    }

    #[inline]
    pub fn wait(self, call: Call, count: usize) {
        let state = self.own_state(call, count);
        observe::record(call, None, 0);
        let producer = || Rank::try_from(state.producer.load(Relaxed)).ok();
        let awaited =
            Awaited::maybe_rank(call, (am::checking() && self.has(SINGLE_PRODUCER)).then(producer).flatten());
        am::wait_until(awaited, || self.take(state, count));
    }

    pub fn attempt(self, call: Call, count: usize) -> bool {
        let state = self.own_state(call, count);
        observe::record(call, None, 0);
        self.take(state, count) || {
            fence(SeqCst);
            am::client_poll(call);
            self.take(state, count)
        }
    }
}
