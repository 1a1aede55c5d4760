//! Transports move bytes. They never wait and never call the client: they report [`Busy`], and hand
//! what arrives to a callback.

mod counter;
mod message;
pub mod ofi;

use once_cell::sync::OnceCell;

pub use counter::{Counter, Ticket};
pub use message::*;

static NETWORK: OnceCell<ofi::Network> = OnceCell::new();

/// The network, if any peer is outside this rank's neighbourhood.
#[inline(always)]
pub fn network() -> Option<&'static ofi::Network> {
    NETWORK.get()
}
