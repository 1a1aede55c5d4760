//! How a rank sleeps until a neighbour has something for it.

use std::time::Duration;

use super::atomic::Ordering::{Relaxed, SeqCst};
use super::atomic::{AtomicU32, fence};
use super::futex;

/// Two lines, because processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Flag(AtomicU32);

/// All zeros is a rank that has never slept.
#[derive(Default)]
#[repr(C)]
pub struct Bell {
    /// Set for good before the rank first sleeps. Until then senders skip the fence that waking needs.
    may_sleep: Flag,
    asleep: Flag,
}

impl Bell {
    /// Sleeps until a neighbour rings, for `timeout` at most. `has_work` has the last look, once no
    /// ring can be missed.
    pub fn sleep(&self, timeout: Duration, has_work: impl FnOnce() -> bool) {
        // A sender that has yet to see this flag costs us one timeout, once.
        if self.may_sleep.0.load(Relaxed) == 0 {
            self.may_sleep.0.store(1, Relaxed);
        }
        self.asleep.0.swap(1, Relaxed);
        // Pairs with the fence in `ring_if_asleep`.
        fence(SeqCst);
        if !has_work() {
            futex::wait(&self.asleep.0, 1, Some(timeout));
        }
    }

    #[inline]
    pub fn may_sleep(&self) -> bool {
        self.may_sleep.0.load(Relaxed) != 0
    }

    /// Call it after any store that the rank may be waiting for.
    #[inline(always)]
    pub fn ring(&self) {
        if self.may_sleep() {
            self.ring_if_asleep();
        }
    }

    #[cold]
    #[inline(never)]
    fn ring_if_asleep(&self) {
        // The sleeper sees our store, or we see its flag.
        fence(SeqCst);
        if self.asleep.0.load(Relaxed) != 0 && self.asleep.0.swap(0, Relaxed) != 0 {
            futex::wake(&self.asleep.0, i32::MAX);
        }
    }
}
