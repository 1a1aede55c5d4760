//! The [`Fabric`](super::fabric::Fabric) on libfabric. `docs/providers.md` describes the choice of provider.

mod abi;
mod endpoint;
mod library;
mod operations;
mod provider;
mod setup;

pub use provider::describe;
pub use setup::connect;
