//! The hooks through which the library reports what it does, for statistics and traces.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static ENABLED: AtomicBool = AtomicBool::new(false);

/// Called once the rank is known.
pub fn start(_rank: u32, _size: u32) {}

/// Whether anything is recorded. Hot paths may test this once and skip their hooks.
#[inline(always)]
pub fn enabled() -> bool {
    ENABLED.load(Relaxed)
}

/// Counts one `operation`, such as "put", that moves `bytes` to or from `peer`.
#[inline(always)]
pub fn record(_operation: &'static str, _peer: Option<u32>, _bytes: usize) {}

/// Measures the time from here until the result is dropped as waiting in `operation`.
#[inline(always)]
pub fn waiting(_operation: &'static str) -> Waiting {
    Waiting
}

pub struct Waiting;
