//! The operating system and the processor: the only place with `cfg(target_*)`.

pub mod cpus;
pub mod futex;
pub mod memory;
pub mod thread;

pub use thread::threaded;
