//! The [`Fabric`](super::fabric::Fabric) on libfabric. `docs/providers.md` describes the choice of provider.

mod abi;
mod census;
mod endpoint;
mod hardware;
mod library;
mod locked_memory;
mod named_device;
mod operations;
mod provider;
mod setup;
mod spread;
mod variables;

pub use locked_memory::CURE as LOCKED_MEMORY_CURE;
pub use provider::describe;
pub use setup::{chosen, connect};
