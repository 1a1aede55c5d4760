//! What works with no job: timers, tracing, statistics and the rest of `gasnet_tools.h`.

pub mod backtrace;
pub mod environment;
pub mod numbers;
pub mod observe;
mod output;
pub mod stats;
pub mod timer;
pub mod trace;
