//! The properties of the clock behind `gasnett_ticks_now`.

use std::hint::black_box;

use once_cell::sync::Lazy;

use crate::sys::host::monotonic_ns;

const SAMPLES: u32 = 1000;

/// The smallest step that the clock is seen to take, in microseconds.
pub static GRANULARITY_US: Lazy<f64> = Lazy::new(|| {
    let step = |_| {
        let start = monotonic_ns();
        std::iter::repeat_with(monotonic_ns).find(|&now| now != start).map(|now| now - start)
    };
    (0..SAMPLES).filter_map(step).min().unwrap_or(1) as f64 / 1e3
});

/// The mean time that reading the clock takes, in microseconds.
pub static OVERHEAD_US: Lazy<f64> = Lazy::new(|| {
    let start = monotonic_ns();
    for _ in 0..SAMPLES {
        black_box(monotonic_ns());
    }
    (monotonic_ns() - start).max(1) as f64 / 1e3 / f64::from(SAMPLES)
});
