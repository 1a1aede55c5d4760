//! Every setting, by topic.

pub mod compat;
pub mod core;
pub mod launch;
pub mod network;
pub mod tools;
pub mod upc;

use super::Description;

pub fn all() -> impl Iterator<Item = &'static Description> {
    [core::TOPIC, launch::TOPIC, network::TOPIC, tools::TOPIC, upc::TOPIC, compat::TOPIC]
        .into_iter()
        .flatten()
        .copied()
}
