//! Handler-safe locks. Handlers run only inside polls, so a plain lock is one.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::thread::{self, Context, checking};
use crate::error::fatal;
use crate::sys::{self, futex};
use crate::topology::Call;

const FREE: u32 = 0;
const HELD: u32 = 1;
const HELD_WITH_SLEEPERS: u32 = 2;

/// It lives in the client's memory, where zero bytes must mean a free lock.
#[repr(transparent)]
pub struct Lock(AtomicU32);

impl Lock {
    pub fn destroy(&self, call: Call) {
        if self.0.load(Relaxed) != FREE {
            fatal!("{call}: the lock at {self:p} is held");
        }
    }

    #[inline(always)]
    pub fn try_lock(&self, call: Call) -> bool {
        if checking() {
            self.check_not_mine(call);
        }
        let won = if sys::threaded() {
            self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
        } else {
            let free = self.0.load(Relaxed) == FREE;
            self.0.store(HELD, Relaxed);
            free
        };
        if won && checking() {
            self.note_held();
        }
        won
    }

    #[inline(always)]
    pub fn lock(&self, call: Call) {
        if !self.try_lock(call) {
            self.lock_contended(call);
        }
    }

    #[cold]
    fn lock_contended(&self, call: Call) {
        if !sys::threaded() {
            fatal!(
                "{call}: the lock at {self:p} is held already, and a GASNET_SEQ client has no other thread to free it"
            );
        }
        // These locks are held briefly, so a sleep usually costs more than the wait.
        const SPINS: usize = 100;
        for _ in 0..SPINS {
            std::hint::spin_loop();
            if self.0.load(Relaxed) == FREE && self.try_lock(call) {
                return;
            }
        }
        while self.0.swap(HELD_WITH_SLEEPERS, Acquire) != FREE {
            futex::wait(&self.0, HELD_WITH_SLEEPERS, None);
        }
        if checking() {
            self.note_held();
        }
    }

    #[inline(always)]
    pub fn unlock(&self, call: Call) {
        if checking() {
            self.note_released(call);
        }
        if !sys::threaded() {
            self.0.store(FREE, Release);
        } else if self.0.swap(FREE, Release) == HELD_WITH_SLEEPERS {
            futex::wake(&self.0, 1);
        }
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    #[cold]
    fn check_not_mine(&self, call: Call) {
        if thread::current().locks.borrow().iter().any(|&(held, _)| held == self.address()) {
            fatal!("{call}: this thread holds the lock at {self:p} already, and the locks are not recursive");
        }
    }

    #[cold]
    fn note_held(&self) {
        let thread = thread::current();
        thread.locks.borrow_mut().push((self.address(), thread.context.replace(Context::HoldingLock)));
    }

    #[cold]
    fn note_released(&self, call: Call) {
        let thread = thread::current();
        let innermost = thread.locks.borrow_mut().pop();
        match innermost {
            Some((held, outside)) if held == self.address() => thread.context.set(outside),
            Some((held, _)) => {
                fatal!("{call}: the lock at {self:p} is not the one taken last, which is at {held:#x}")
            }
            None => fatal!("{call}: this thread does not hold the lock at {self:p}"),
        }
    }
}
