//! Short operations on one thread's bookkeeping.
//!
//! A thread that maps the owner's segment does the work itself, so the owner need not be polling.
//! Any other sends a message, and the owner's handler runs the same function.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::job::{self, ThreadSegment};
use super::{heap, lock};
use crate::am::{self, Awaited, Family, SystemHandler, Token};
use crate::error::fatal;
use crate::topology::{Call, Rank};
use crate::transport::Incoming;

/// Mutual exclusion between processes, for a few instructions that neither poll nor wait.
#[repr(transparent)]
pub struct Guard(AtomicU32);

impl Guard {
    pub fn with<T>(&self, work: impl FnOnce() -> T) -> T {
        const SPINS: u32 = 200;
        let mut spins = 0;
        while self.0.swap(1, Acquire) != 0 {
            while self.0.load(Relaxed) != 0 {
                spins += 1;
                if spins % SPINS == 0 { std::thread::yield_now() } else { std::hint::spin_loop() }
            }
        }
        let outcome = work();
        self.0.store(0, Release);
        outcome
    }

    /// For memory that has just been allocated.
    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}

#[derive(Clone, Copy)]
pub enum Service {
    AllocateSymmetric,
    ReserveDepth,
    Free,
    Lock,
    TryLock,
    Unlock,
    Grant,
}

/// In the order of [`Service`]. Each takes the owner's segment, the thread that asks, and an argument.
const SERVICES: [fn(ThreadSegment, Rank, usize) -> usize; 7] = [
    heap::serve_symmetric,
    heap::serve_depth,
    heap::serve_free,
    lock::serve_lock,
    lock::serve_try,
    lock::serve_unlock,
    lock::serve_grant,
];

pub static CALL: SystemHandler = SystemHandler::new(Family::Upc, 0, "a UPC heap or lock request", on_call);
pub static ANSWER: SystemHandler = SystemHandler::new(Family::Upc, 1, "a UPC heap or lock answer", on_answer);

#[derive(Default)]
struct Answer {
    value: AtomicU64,
    has_come: AtomicBool,
}

impl Service {
    #[inline]
    pub fn at(self, call: Call, owner: Rank, argument: usize) -> usize {
        let job = job::get(call);
        if let Some(segment) = job.segment(owner) {
            return SERVICES[self as usize](segment, job.me, argument);
        }
        let answer = Answer::default();
        CALL.request(owner, &[self as u64, argument as u64, &raw const answer as u64], &[]);
        am::wait_until(Awaited::rank(call, owner), || answer.has_come.load(Acquire));
        answer.value.load(Relaxed) as usize
    }
}

fn on_call(token: &Token, message: Incoming) {
    let [service, argument, answer] = message.words();
    let Some(serve) = SERVICES.get(service as usize) else {
        fatal!("rank {} sent a malformed request", token.source)
    };
    let value = serve(job::get("a UPC request").own_segment(), token.source, argument as usize);
    ANSWER.reply(token, &[value as u64, answer], &[]);
}

fn on_answer(_: &Token, message: Incoming) {
    let [value, answer] = message.words();
    // SAFETY: this is the address that `Service::at` sent, and it waits for the last store below.
    let answer = unsafe { &*(answer as *const Answer) };
    answer.value.store(value, Relaxed);
    answer.has_come.store(true, Release);
}
