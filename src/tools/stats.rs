//! `GASNET_STATSFILE`: counts, bytes and waiting time by operation.

use std::collections::BTreeMap;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::output::{self, Output};
use crate::config::settings::tools::{STATSFILE, STATSMASK, STATSNODES};
use crate::config::values::Categories;
use crate::sys::host::monotonic_ns;

static STATS: OnceCell<Mutex<Stats>> = OnceCell::new();
/// Apart from the table, because clients save and restore it beside a trace's mask even if there is none.
static MASK: Mutex<Categories> = Mutex::new(Categories::ALL);

struct Stats {
    output: Output,
    rank: u32,
    since: u64,
    rows: BTreeMap<&'static str, Row>,
}

#[derive(Default)]
struct Row {
    count: u64,
    bytes: u64,
    waits: u64,
    waited_ns: u64,
}

/// Says whether this rank keeps statistics.
pub(super) fn open(rank: u32, size: u32) -> bool {
    set_mask(*STATSMASK.get());
    let Some(output) = Output::open(&STATSFILE, STATSNODES.get(), rank, size) else { return false };
    let stats = Stats { output, rank, since: monotonic_ns(), rows: BTreeMap::new() };
    STATS.set(Mutex::new(stats)).is_ok()
}

pub(super) fn close() {
    if let Some(mut stats) = STATS.get().and_then(output::lock) {
        stats.write_table();
    }
}

fn with_stats(category: char, action: impl FnOnce(&mut Stats)) {
    if wants(category)
        && let Some(mut stats) = STATS.get().and_then(output::lock)
    {
        action(&mut stats);
    }
}

pub(super) fn count(category: char, operation: &'static str, bytes: usize) {
    with_stats(category, |stats| {
        let row = stats.rows.entry(operation).or_default();
        row.count += 1;
        row.bytes += bytes as u64;
    });
}

pub(super) fn count_wait(category: char, operation: &'static str, waited_ns: u64) {
    with_stats(category, |stats| {
        let row = stats.rows.entry(operation).or_default();
        row.waits += 1;
        row.waited_ns += waited_ns;
    });
}

/// Adds a line of the client's.
pub fn message(category: char, text: &str) {
    with_stats(category, |stats| stats.output.add(&format!("# rank {}: {}\n", stats.rank, text.trim_end())));
}

pub(super) fn dump(reset: bool) {
    with_stats('U', |stats| {
        stats.write_table();
        if reset {
            stats.rows.clear();
            stats.since = monotonic_ns();
        }
    });
}

pub fn wants(category: char) -> bool {
    STATS.get().is_some() && output::lock(&MASK).is_some_and(|mask| mask.contains(category))
}

pub(super) fn mask() -> Categories {
    *MASK.lock()
}

pub fn set_mask(mask: Categories) {
    *MASK.lock() = mask;
}

impl Stats {
    fn write_table(&mut self) {
        let seconds = |nanoseconds| format!("{:.6}", nanoseconds as f64 / 1e9);
        let line = |[rank, count, bytes, waits, waited, operation]: [&dyn std::fmt::Display; 6]| {
            format!("{rank:>6} {count:>12} {bytes:>16} {waits:>10} {waited:>12}  {operation}\n")
        };
        let mut table =
            format!("# rank {}: statistics of {} s\n", self.rank, seconds(monotonic_ns() - self.since));
        table += &line([&"# rank", &"count", &"bytes", &"waits", &"waited (s)", &"operation"]);
        for (operation, row) in &self.rows {
            table +=
                &line([&self.rank, &row.count, &row.bytes, &row.waits, &seconds(row.waited_ns), operation]);
        }
        self.output.add(&table);
        self.output.flush();
    }
}
