//! Sleeping on a word that another process, thread or signal handler changes.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Sleeps while `word` holds `seen`, for `timeout` at most. May return early.
pub fn wait(word: &AtomicU32, seen: u32, timeout: Option<Duration>) {
    let limit = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs() as _,
        tv_nsec: timeout.subsec_nanos().into(),
    });
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the kernel only reads the word and the timeout, and both outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAIT, seen, limit) };
}

/// Wakes up to `sleepers` threads that wait on `word`.
pub fn wake(word: &AtomicU32, sleepers: i32) {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE, sleepers) };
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
