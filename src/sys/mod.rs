//! The operating system and the processor: the only place with `cfg(target_*)`.

pub mod cgroup;
pub mod cpus;
pub mod exiting;
pub mod debug;
pub mod futex;
pub mod host;
pub mod memory;
pub mod thread;

pub use thread::threaded;
