//! The short tick that sends the batches of a client that makes no further call. It stops when
//! there have been none for a while, so that an idle rank uses no processor time.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use once_cell::sync::OnceCell;

/// With the kernel's slack and a wake-up, well within the promised millisecond.
pub const TICK: Duration = Duration::from_micros(400);
/// Restarting costs a sender a system call, so the timer outlasts the pauses between bursts.
const TICKS_BEFORE_STOPPING: u32 = 25;

const STOPPED: u8 = 0;
const TICKING: u8 = 1;
/// Started again since the last tick.
const WANTED: u8 = 2;

#[derive(Default)]
pub struct Timer {
    state: AtomicU8,
    sleeper: OnceCell<Thread>,
}

impl Timer {
    pub fn start(&self) {
        if self.state.load(SeqCst) != WANTED && self.state.swap(WANTED, SeqCst) == STOPPED {
            self.sleeper.get().inspect(|sleeper| sleeper.unpark());
        }
    }

    /// Sleeps for one tick or, once the timer has stopped, for `longest` or until a tick after it is
    /// started. `calm_ticks` is the caller's to keep. Only one thread may call this.
    pub fn sleep(&self, longest: Duration, calm_ticks: &mut u32, is_needed: impl FnOnce() -> bool) {
        self.sleeper.get_or_init(thread::current);
        let was_started = self.state.swap(TICKING, SeqCst) == WANTED;
        *calm_ticks = if was_started || is_needed() { 0 } else { calm_ticks.saturating_add(1) };
        if *calm_ticks > TICKS_BEFORE_STOPPING
            && self.state.compare_exchange(TICKING, STOPPED, SeqCst, SeqCst).is_ok()
        {
            thread::park_timeout(longest);
            if self.state.load(SeqCst) == STOPPED {
                return;
            }
        }
        thread::sleep(TICK);
    }
}
