//! The rows whose ranks talk over the network.

use super::{beside_peer, probe, row};
use crate::model::{Baseline, Probe, Program, Reading, Row, Target};

const SHORT_ROUND_TRIP: (&str, &str, f64) = ("Short request and reply", "short_round_trip", 1.0);
const SHORT_STREAM: (&str, &str, f64) = ("Stream of Shorts", "short_stream", 0.03);

const OPERATIONS: &[(&str, &str, f64)] = &[
    SHORT_ROUND_TRIP,
    ("Medium 8 B, both ways", "medium_round_trip:8", 1.0),
    ("Medium 1 KiB, both ways", "medium_round_trip:1024", 1.0),
    ("Long 8 B, both ways", "long_round_trip:8", 1.0),
    ("Long 65,000 B, both ways", "long_round_trip:65000", 1.0),
    SHORT_STREAM,
    ("Stream of 32 B Mediums", "medium_stream:32", 0.03),
    ("Stream of 4 KiB Mediums", "medium_stream:4096", 0.3),
    ("Answered streams, both ways", "answered_streams", 0.03),
    ("Put 8 B, blocking", "put:8", 1.0),
    ("Get 8 B, blocking", "get:8", 1.0),
    ("Implicit 8 B puts, to one place", "put_implicit:8", 0.03),
    ("Implicit 8 B puts, scattered", "scattered_puts:8", 0.03),
    ("Implicit 8 B gets, scattered", "scattered_gets:8", 0.05),
    ("Implicit atomic additions, scattered", "scattered_adds", 0.03),
    ("Put 1 MiB", "put:1048576", 1.05),
    ("Fetch-and-add", "fetch_add", 1.0),
    ("Barrier", "barriers", 0.65),
    ("Reduce-to-all 8 B", "reduce_to_all:8", 0.5),
    ("Broadcast 8 B, alternating root", "broadcast:8", 0.7),
    ("Poll with nothing to do", "empty_poll", 1.0),
];

/// The baseline is what a user with Ethernet would pick.
fn beside_faster_conduit(title: &str, probe: Probe, target: Target) -> Row {
    let conduits = [Program::Peer, Program::PeerUdp].map(|program| Probe { program, ..probe.clone() });
    row(title, probe, Baseline::Faster(conduits), target)
}

pub fn loopback() -> Vec<Row> {
    let ours = |case| probe(Program::Ours, case);
    let judged = |&(title, case, ratio)| beside_faster_conduit(title, ours(case), Target::Ratio(ratio));
    let bare = Baseline::Other(ours("socket_round_trip:32"));
    let over_sockets =
        row("Short round trip over bare sockets", ours(SHORT_ROUND_TRIP.1), bare, Target::None);
    OPERATIONS.iter().map(judged).chain([over_sockets]).collect()
}

pub fn same_provider() -> Vec<Row> {
    let shown =
        |&(title, case, _)| beside_peer(title, probe(Program::OursOnPeersProvider, case), Target::None);
    OPERATIONS.iter().map(shown).collect()
}

pub fn senders() -> Vec<Row> {
    let stream = |threads| probe(Program::Ours, &format!("threaded_stream:{threads}"));
    let over_one = |threads| {
        let title = format!("Stream of Shorts, {threads} threads over one");
        row(&title, stream(threads), Baseline::Other(stream(1)), Target::Ratio(2.0))
    };
    [4, 64].map(over_one).into()
}

pub fn kernels() -> Vec<Row> {
    let mut rows = Vec::new();
    for (link, reading) in [("loopback", Reading::Batches), ("delayed link", Reading::BatchesOverDelay)] {
        let mut add = |name, case, ranks| {
            let probe = Probe { ranks, reading, ..probe(Program::Ours, case) };
            rows.push(beside_faster_conduit(&format!("{name}, {ranks} ranks, {link}"), probe, Target::None));
        };
        for ranks in [2, 4] {
            add("Random updates", "random_updates", ranks);
            add("Index gather", "index_gather", ranks);
        }
        if reading == Reading::BatchesOverDelay {
            [SHORT_ROUND_TRIP, SHORT_STREAM].into_iter().for_each(|(title, case, _)| add(title, case, 2));
        }
    }
    rows
}
