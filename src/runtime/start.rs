//! Joining the job and opening the transports.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use super::{exit, records, segments};
use crate::bootstrap::{self, Arguments};
use crate::config::settings::core::SUPERNODE_MAXSIZE;
use crate::endpoint::Client;
use crate::error::{self, fatal};
use crate::sys::memory::SharedFile;
use crate::sys::{cpus, float, placement};
use crate::tools;
use crate::topology::Topology;
use crate::transport::ofi::Network;
use crate::transport::shm::{MAX_NEIGHBOURS, SharedMemory};
use crate::{am, am2, atomics, coll, rma, tagged, team, transport, upc, vis};

/// The names under which clients know the library, where the name changes what they are promised.
#[derive(Clone, Copy)]
pub enum Conduit {
    /// Every rank's segment is mapped in every other.
    Smp = 1,
    /// The program may be its own launcher, with the number of ranks as its first argument.
    Udp = 2,
}

static CONDUITS: AtomicU32 = AtomicU32::new(0);

/// Records that some part of the program was compiled for `conduit`.
pub fn declare_conduit(conduit: Conduit) {
    CONDUITS.fetch_or(conduit as u32, Relaxed);
}

fn is_declared(conduit: Conduit) -> bool {
    CONDUITS.load(Relaxed) & conduit as u32 != 0
}

/// Clients infer what further endpoints can do from the conduit's name, and these two have none.
pub fn allows_further_endpoints() -> bool {
    !is_declared(Conduit::Smp) && !is_declared(Conduit::Udp)
}

static STARTS: AtomicU32 = AtomicU32::new(0);

/// Starts the library, or ends the job saying why not. Later calls get the same client, so that
/// the parts of a program share one runtime. The first `name` that is not empty is kept.
pub fn start(name: &CStr, flags: u32, arguments: &mut Arguments) -> &'static Client {
    static STARTED: OnceCell<&'static Client> = OnceCell::new();
    STARTS.fetch_add(1, Relaxed);
    let client = STARTED.get_or_init(|| {
        float::preserving_flags(|| try_start(flags, arguments))
            .unwrap_or_else(|why| fatal!("cannot start: {why}"))
    });
    if !name.is_empty() {
        client.name.get_or_init(|| name.to_owned());
    }
    client
}

/// Whether several parts of the program have started the library.
pub fn is_shared() -> bool {
    STARTS.load(Relaxed) > 1
}

/// What each rank tells the others first.
struct Introduction<'a> {
    host: u64,
    pid: u32,
    queue_descriptor: i32,
    affinity: &'a [u64],
}

impl<'a> Introduction<'a> {
    fn to_words(&self) -> Vec<u64> {
        [&[self.host, self.pid.into(), self.queue_descriptor as u64], self.affinity].concat()
    }

    fn from_words(words: &'a [u64]) -> Self {
        Self {
            host: words[0],
            pid: words[1] as u32,
            queue_descriptor: words[2] as i32,
            affinity: &words[3..],
        }
    }
}

fn try_start(flags: u32, arguments: &mut Arguments) -> Result<&'static Client, String> {
    error::catch_panics();
    arguments.udp_client |= is_declared(Conduit::Udp);
    bootstrap::start(arguments)?;
    error::set_rank(bootstrap::rank());
    exit::install();
    tools::start(bootstrap::rank(), bootstrap::size());

    // Nobody knows yet who leads a neighbourhood, so every rank offers a file for its queues.
    let offered = SharedFile::create(c"gasnet-queues").map_err(|error| format!("memfd_create: {error}"))?;
    let (host, pid, affinity) = (placement::identity(), std::process::id(), &placement::affinity());
    let mine = Introduction { host, pid, queue_descriptor: offered.descriptor(), affinity };
    let everyone = records::exchange(&mine.to_words(), bootstrap::all_gather);
    let everyone: Vec<_> = everyone.iter().map(|words| Introduction::from_words(words)).collect();
    let topology = place_ranks(&everyone)?;

    let leader = &everyone[topology.neighbourhood.members[0] as usize];
    let shared_memory = SharedFile::open_unless_own(leader.pid, leader.queue_descriptor, &offered)
        .and_then(|file| SharedMemory::open(&file, topology))
        .map_err(|error| format!("cannot map the message queues of process {}: {error}", leader.pid))?;
    let network =
        (topology.neighbourhood.count > 1).then(|| Network::open(topology.host.count > 1)).transpose()?;
    transport::install(shared_memory, network);

    let client = Client::install(flags);
    am::install(is_oversubscribed(topology, &everyone));
    team::install(topology, flags);
    for install in [
        rma::install,
        atomics::install,
        vis::install,
        coll::install,
        upc::install,
        am2::install,
        tagged::install,
    ] {
        install();
    }
    // This exchange also keeps each leader's file open until its neighbours have mapped it.
    segments::agree_on_limits(topology);
    Ok(client)
}

fn place_ranks(everyone: &[Introduction]) -> Result<&'static Topology, String> {
    let most_neighbours = match *SUPERNODE_MAXSIZE.get() as usize {
        limit if limit == 0 || is_declared(Conduit::Smp) => MAX_NEIGHBOURS,
        limit => limit.min(MAX_NEIGHBOURS),
    };
    let hosts: Vec<_> = everyone.iter().map(|rank| rank.host).collect();
    let topology = Topology::new(bootstrap::rank(), &hosts, most_neighbours);
    if is_declared(Conduit::Smp) && topology.host.count > 1 {
        return Err(format!(
            "this program was built for the smp conduit, which needs all ranks on one host, but they are on {}: \
             build it for the ofi conduit",
            topology.host.count
        ));
    }
    Ok(topology.install())
}

/// Launchers may bind each rank to its own core, so it is the union of the masks that counts.
fn is_oversubscribed(topology: &Topology, everyone: &[Introduction]) -> bool {
    let count = |mask: &[u64]| mask.iter().map(|word| word.count_ones() as usize).sum::<usize>();
    let mut union = Vec::new();
    for &rank in &topology.host.members {
        let mask = everyone[rank as usize].affinity;
        union.resize(union.len().max(mask.len()), 0);
        union.iter_mut().zip(mask).for_each(|(all, one)| *all |= one);
    }
    let usable = cpus::usable();
    let bound_by_quota = usable < count(everyone[topology.rank as usize].affinity);
    topology.host.members.len() > if bound_by_quota { usable } else { count(&union) }
}
