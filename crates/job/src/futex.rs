//! Sleeping on a word that another process, thread or signal handler changes.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::thread::futex::{self, Flags};

/// Sleeps while `word` holds `seen`, for `timeout` at most. May return early.
pub fn wait(word: &AtomicU32, seen: u32, timeout: Option<Duration>) {
    let limit = timeout.and_then(|timeout| timeout.try_into().ok());
    // Every error means that the caller should look at the word again.
    let _ = futex::wait(word, Flags::empty(), seen, limit.as_ref());
}

/// Wakes up to `sleepers` threads that wait on `word`.
pub fn wake(word: &AtomicU32, sleepers: i32) {
    // It cannot fail for a valid word.
    let _ = futex::wake(word, Flags::empty(), sleepers as u32);
}

/// Adds one to `word` and wakes all who sleep on it. Safe in a signal handler.
pub fn advance(word: &AtomicU32) {
    word.fetch_add(1, Ordering::SeqCst);
    wake(word, i32::MAX);
}

/// Returns once `word` has moved on from `seen`, calling `poll` now and then if there is one.
pub fn await_change(word: &AtomicU32, seen: u32, mut poll: Option<&mut dyn FnMut()>) {
    // Peers may need this rank's progress at once, but hundreds of idle ranks must not eat the cores.
    const FIRST_NAP: Duration = Duration::from_micros(100);
    const LONGEST_NAP: Duration = Duration::from_millis(20);
    let mut nap = FIRST_NAP;
    while word.load(Ordering::SeqCst) == seen {
        if let Some(poll) = &mut poll {
            poll();
        }
        wait(word, seen, poll.is_some().then_some(nap));
        nap = LONGEST_NAP.min(nap * 3 / 2);
    }
}

/// Returns once `word` has moved on from `seen`, or after `limit`.
pub fn await_change_for(word: &AtomicU32, seen: u32, limit: Duration) {
    let start = Instant::now();
    while word.load(Ordering::SeqCst) == seen
        && let Some(left) = limit.checked_sub(start.elapsed())
    {
        wait(word, seen, Some(left));
    }
}
