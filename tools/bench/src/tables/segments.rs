//! The rows about "segment everything", and about the memory behind a segment.

use super::{NO_SLOWER, beside_peer, once, probe, row};
use crate::model::{Baseline, Program, Reading, Row, Target};

const LARGE_PUT: &str = "put:1048576";

const OPERATIONS: &[(&str, &str)] = &[
    ("Short request and reply", "short_round_trip"),
    ("The same under GASNET_WAIT_BLOCK", "polite_round_trip"),
    ("Long 65,000 B, both ways", "long_round_trip:65000"),
    ("Put 8 B, blocking", "put:8"),
    ("Get 8 B, blocking", "get:8"),
    ("Implicit 8 B puts, scattered", "scattered_puts:8"),
    ("Implicit 8 B gets, scattered", "scattered_gets:8"),
    ("Put 8 KiB", "put:8192"),
    ("Get 8 KiB", "get:8192"),
    ("Put 1 MiB", LARGE_PUT),
    ("Get 1 MiB", "get:1048576"),
    ("Strided put of 256 KiB, 32 B elements", "strided_put:32"),
    ("Fetch-and-add", "fetch_add"),
];

/// `large_put` is the target of a 1 MiB put. The other rows must not lose.
pub fn everything(large_put: f64) -> Vec<Row> {
    let judged = |&(title, case)| {
        let target = Target::Ratio(if case == LARGE_PUT { large_put } else { 1.0 });
        let peer = Baseline::Other(probe(Program::PeerEverything, case));
        row(title, probe(Program::OursEverything, case), peer, target)
    };
    OPERATIONS.iter().map(judged).collect()
}

pub fn memory() -> Vec<Row> {
    let reads = |(title, ranks)| {
        let probe = once(ranks, Reading::Reported, &format!("random_reads:{}", 4u64 << 30));
        beside_peer(title, probe, Target::Ratio(NO_SLOWER))
    };
    [("Random read of 4 GiB, no neighbours", 1), ("Random read of 4 GiB, one neighbour", 2)].map(reads).into()
}
