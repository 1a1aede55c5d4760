//! Keeping libfabric and our own thread from disturbing the client's process.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::{mem, ptr};

use crate::error::fatal;
pub use crate::sys::environment::suggest as suggest_variable;

/// Runs `work`, then puts back the handlers of the standard signals: libraries that libfabric links
/// install their own as they load.
pub fn keeping_signal_handlers<T>(work: impl FnOnce() -> T) -> T {
    const STANDARD_SIGNALS: std::ops::Range<i32> = 1..32;
    let handler_of = |signal| {
        // SAFETY: all zeros is a valid sigaction, and a null new action only asks.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action
        }
    };
    let before: Vec<_> = STANDARD_SIGNALS.map(handler_of).collect();
    let outcome = work();
    for (signal, action) in STANDARD_SIGNALS.zip(before) {
        if handler_of(signal).sa_sigaction != action.sa_sigaction {
            // SAFETY: this is the action that the process had a moment ago.
            unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
        }
    }
    outcome
}

/// Runs `work` with every signal blocked, so that a thread which it starts takes none of the client's.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid signal set, and both sets outlive the calls.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let outcome = work();
    // SAFETY: the set is the one that the kernel filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    outcome
}

/// A number that nobody outside this process can predict.
pub fn unguessable() -> u64 {
    let mut bytes = [0; 8];
    File::open("/dev/urandom")
        .and_then(|mut source| source.read_exact(&mut bytes))
        .unwrap_or_else(|error| fatal!("cannot read /dev/urandom for the network's keys: {error}"));
    u64::from_ne_bytes(bytes)
}
