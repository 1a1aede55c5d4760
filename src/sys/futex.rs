//! Sleeping on a word of memory. These are shared futexes, so they work between processes.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;

pub use gasnet_job::futex::wait;

/// Wakes up to `sleepers` threads that wait on `word`.
pub fn wake(word: &AtomicU32, sleepers: i32) {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, sleepers) };
}
