//! What works with no job: timers, tracing, statistics and the rest of `gasnet_tools.h`.

pub mod observe;
