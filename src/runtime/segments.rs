//! Attaching the primordial segments, and telling other ranks where a segment lies.
#![allow(unsafe_code)]

use once_cell::sync::OnceCell;

use super::records;
use crate::endpoint::{self, Endpoint, Segment};
use crate::error::{Error, fatal};
use crate::segment::everything::{self, Mode};
use crate::segment::limit::{self, Limit};
use crate::segment::{self, Target, View};
use crate::sys::memory::{self, Mapping, SharedFile};
use crate::team::{self, Team};
use crate::tools::observe;
use crate::topology::{self, Call, Rank, Topology};
use crate::{am, bootstrap, coll};

/// How large a segment may be attached.
pub struct Limits {
    pub local: Limit,
    /// The smallest of all ranks' limits.
    pub global: usize,
}

static LIMITS: OnceCell<Limits> = OnceCell::new();
/// Empty until the neighbourhood's segments are attached.
static FILE: OnceCell<SharedFile> = OnceCell::new();

/// Agrees on the limits and the segment mode. Collective over the job.
pub(super) fn prepare(topology: &Topology, file: SharedFile) {
    FILE.get_or_init(|| file);
    let local = limit::per_rank(topology.host.members.len(), topology.neighbourhood.members.len());
    let everyone =
        records::exchange(&[local.bytes as u64, everything::declared() as u64], bootstrap::all_gather);
    let global = everyone.iter().map(|limit| limit[0] as usize).min().unwrap_or(local.bytes);
    LIMITS.get_or_init(|| Limits { local, global });
    agree_on_mode(topology, everyone.iter().map(|record| record[1]));
}

/// Turns "segment everything" on if the program asks for it. `modes` has what each rank asks for.
fn agree_on_mode(topology: &Topology, mut modes: impl Iterator<Item = u64>) {
    let mode = everything::declared();
    if let Some(other) = modes.position(|theirs| theirs != mode as u64) {
        fatal!(
            "ranks {} and {other} were compiled for different segment modes: \
             define GASNET_SEGMENT_EVERYTHING in both or in neither",
            topology.rank
        );
    }
    if mode != Mode::Off {
        let everyone = records::exchange(&everything::identify(), bootstrap::all_gather);
        let identity = |rank: Rank| std::array::from_fn(|word| everyone[rank as usize][word]);
        everything::open(mode, topology.neighbourhood.members.iter().map(|&rank| (rank, identity(rank))));
    }
}

pub fn limits(call: Call) -> &'static Limits {
    LIMITS.get().unwrap_or_else(|| topology::not_started(call))
}

fn exchange(call: Call, team: &'static Team, mine: &[u64]) -> Vec<Vec<u64>> {
    records::exchange(mine, |bytes| coll::all_gather_bytes(call, team, bytes))
}

fn check_attachable(call: Call, size: usize) -> Result<(), Error> {
    let (Limit { bytes, source }, page) = (&limits(call).local, memory::page_size());
    if endpoint::client(call).primordial_endpoint().segment().is_some() {
        Err(Error::WrongPhase("this rank has a primordial segment already".to_owned()))
    } else if size > *bytes {
        Err(Error::BadArgument(format!(
            "a segment of {size} bytes is over the limit of {bytes}, set by {source}"
        )))
    } else if !size.is_multiple_of(page) {
        Err(Error::BadArgument(format!(
            "a segment of {size} bytes is not a whole number of {page}-byte pages"
        )))
    } else {
        Ok(())
    }
}

/// An all-gather after a step that may have failed in any rank. All ranks fail together, so that
/// none is left waiting.
fn exchange_or_fail<T>(
    call: Call,
    step: Result<T, Error>,
    describe: impl FnOnce(&T) -> Vec<u64>,
) -> Result<(T, Vec<Vec<u64>>), Error> {
    let everyone = exchange(call, team::world(call), &step.as_ref().map(describe).unwrap_or_default());
    let outcome = step?;
    match everyone.iter().position(Vec::is_empty) {
        Some(rank) => Err(Error::Resource(format!("rank {rank} could not attach its segment"))),
        None => Ok((outcome, everyone)),
    }
}

/// Most systems give huge pages to private memory only, so that is what a rank with no neighbours
/// gets. Where a limit refuses so much at once, the file still serves: it is charged page by page.
fn map_segments(file: &SharedFile, len: usize, ranks: usize) -> std::io::Result<Mapping> {
    let private = if ranks == 1 { Mapping::private(len).ok() } else { None };
    private.map_or_else(|| file.map(len), Ok).map(Mapping::with_huge_pages)
}

/// Gives each rank a segment of the `size` that it asks, bound to its primordial endpoint and
/// mapped in all its neighbours. A size of 0 gets one page. Collective over the job. `prepare` sees
/// the memory before any other rank can.
pub fn attach(
    call: Call,
    size: usize,
    prepare: impl FnOnce(usize, usize),
) -> Result<&'static Segment, Error> {
    let topology = topology::job(call);
    let size = if size == 0 { memory::page_size() } else { size };
    let cannot_map = |error| Error::Resource(format!("cannot map the segments of this host: {error}"));

    let ((), requests) = exchange_or_fail(call, check_attachable(call, size), |()| vec![size as u64])?;

    // One file and one mapping hold the whole neighbourhood's segments, in rank order.
    let neighbours = &topology.neighbourhood.members;
    let mut offsets = vec![0];
    for &rank in neighbours {
        offsets.push(offsets[offsets.len() - 1] + requests[rank as usize][0] as usize);
    }
    let file = FILE.get().expect("it is set with the limits, which were checked above");
    let mapped =
        map_segments(file, offsets[neighbours.len()], neighbours.len()).map_err(cannot_map).map(|mapping| {
            let address = mapping.address() + offsets[topology.neighbourhood.my_index as usize];
            prepare(address, size);
            // SAFETY: the mapping goes with the segment, and is kept for good if the attach succeeds.
            (unsafe { Segment::over(address, size) }, mapping)
        });
    let ((segment, mapping), listings) =
        exchange_or_fail(call, mapped, |(segment, _)| listing(topology.rank, 0, segment).to_vec())
            .inspect_err(|_| file.empty())?;
    let start = mapping.leak();

    let segment = Box::leak(Box::new(segment));
    endpoint::client(call).primordial_endpoint().bind(segment)?;
    for listing in &listings {
        record(listing, |rank| neighbours.binary_search(&rank).map_or(0, |index| start + offsets[index]));
    }
    finish_attach(call);
    Ok(segment)
}

/// The end of an attach, and all there is to one under "segment everything". Collective over the job.
pub fn finish_attach(call: Call) {
    if !am::checking() && !observe::enabled() {
        segment::open_windows();
    }
    // A rank that returned now could send a Long to one that has not bound its segment yet.
    exchange(call, team::world(call), &[]);
}

/// Tells the members of `team` about the segments that are bound to `endpoints`. Collective.
pub fn publish(call: Call, team: &'static Team, endpoints: &[&Endpoint]) {
    let rank = topology::job(call).rank;
    let bound =
        endpoints.iter().filter_map(|endpoint| Some(listing(rank, endpoint.index, endpoint.segment()?)));
    let everyone = exchange(call, team, &bound.flatten().collect::<Vec<_>>());
    for listing in everyone.iter().flat_map(|listings| listings.chunks_exact(LISTING_WORDS)) {
        record(listing, |_| 0);
    }
    // A handler may answer with a Long as soon as any rank has returned.
    exchange(call, team, &[]);
}

const LISTING_WORDS: usize = 7;

fn listing(rank: Rank, endpoint: u16, segment: &Segment) -> [u64; LISTING_WORDS] {
    let (registered, [key, more]) = segment.key().map_or((0, [0; 2]), |key| (1, key));
    [rank.into(), endpoint.into(), segment.address as u64, segment.size as u64, registered, key, more]
}

/// `local` gives the address at which a rank's segment is mapped here, or 0.
fn record(listing: &[u64], local: impl Fn(Rank) -> usize) {
    let &[rank, endpoint, base, size, registered, key, more] = listing else {
        unreachable!("made by `listing`")
    };
    let target = Target { rank: rank as Rank, endpoint: endpoint as u16 };
    View::new(base as usize, size as usize, local(target.rank), (registered != 0).then_some([key, more]))
        .record(target);
}
