//! Transports move bytes. They never wait and never call the client: they report [`Busy`], and hand
//! what arrives to a callback.

mod counter;
pub mod fabric;
mod message;
pub mod net;
pub mod ofi;
pub mod shm;
pub mod update;

use once_cell::sync::OnceCell;

pub use counter::{Counter, Ticket};
pub use message::*;

use crate::segment::limit::Sharers;
use crate::topology::{self, Call, Rank};

static SHARED_MEMORY: OnceCell<shm::SharedMemory> = OnceCell::new();
static NETWORK: OnceCell<net::Network> = OnceCell::new();

/// Collective over the job.
pub fn open_network(spans_hosts: bool, sharers: Sharers) -> Result<net::Network, String> {
    let mut network = net::open(sharers, |job_name, adopt| ofi::connect(spans_hosts, job_name, adopt))?;
    if let Some(limit) = ofi::chosen().and_then(|chosen| chosen.lockable.clone()) {
        network.register_at_most(limit);
    }
    Ok(network)
}

pub fn install(shared_memory: shm::SharedMemory, network: Option<net::Network>) {
    if let Some(network) = network {
        NETWORK.get_or_init(|| network);
    }
    SHARED_MEMORY.get_or_init(|| shared_memory);
}

/// Shared memory, for a `call` that is an error before start-up.
#[inline]
pub fn shared_memory(call: Call) -> &'static shm::SharedMemory {
    SHARED_MEMORY.get().unwrap_or_else(|| topology::not_started(call))
}

#[inline]
pub fn shared_memory_if_started() -> Option<&'static shm::SharedMemory> {
    SHARED_MEMORY.get()
}

/// The way to `rank`, if it is another rank of this neighbourhood.
#[inline]
pub fn neighbour(rank: Rank) -> Option<&'static shm::Peer> {
    SHARED_MEMORY.get()?.peers().get(rank as usize)?.as_deref()
}

/// The network, if any peer is outside this rank's neighbourhood.
#[inline]
pub fn network() -> Option<&'static net::Network> {
    NETWORK.get()
}

/// For a thread that the network starts before it is installed.
fn await_network() -> &'static net::Network {
    NETWORK.wait()
}
