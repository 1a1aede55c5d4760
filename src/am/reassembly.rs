//! Telling when all the fragments of a message have arrived, in whatever order they come.
//!
//! Each fragment's handler puts its own bytes in place. One fragment, or every one, also brings the
//! *head*: how much there is in all, and what to do once that much has come.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::topology::Rank;

/// A number, never 0, that tells one message's fragments from those of this rank's other messages.
pub fn new_series() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

struct Arrivals<Head> {
    amount: u64,
    head: Option<(u64, Head)>,
}

/// The unfinished messages of one kind, by sender and series.
pub struct Reassembler<Head>(Mutex<BTreeMap<(Rank, u64), Arrivals<Head>>>);

impl<Head> Reassembler<Head> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Counts a fragment that is in place, in the unit of the head's total. Returns the head if the
    /// message is now whole. The lock shows the caller what other threads have put in place.
    pub fn add(&self, source: Rank, series: u64, amount: u64, head: Option<(u64, Head)>) -> Option<Head> {
        let mut unfinished = self.0.lock();
        let arrivals = unfinished.entry((source, series)).or_insert(Arrivals { amount: 0, head: None });
        arrivals.amount += amount;
        arrivals.head = head.or(arrivals.head.take());
        let (_, head) = arrivals.head.take_if(|(total, _)| *total == arrivals.amount)?;
        unfinished.remove(&(source, series));
        Some(head)
    }
}
