//! Reads the records of `GASNET_TRACEFILE`, and adds them up for each source line and thread.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

/// What one row of a report is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub report: &'static str,
    /// A file and a line.
    pub source: Option<(String, u32)>,
    pub kind: &'static str,
}

/// A summary of sizes in bytes, or of times in seconds.
#[derive(Clone, Copy)]
pub struct Tally {
    pub least: f64,
    pub most: f64,
    pub total: f64,
    pub calls: u64,
}

impl Tally {
    pub const EMPTY: Self = Self { least: f64::INFINITY, most: 0.0, total: 0.0, calls: 0 };

    pub fn merge(self, other: Self) -> Self {
        let (least, most) = (self.least.min(other.least), self.most.max(other.most));
        Self { least, most, total: self.total + other.total, calls: self.calls + other.calls }
    }

    pub fn mean(self) -> f64 {
        self.total / self.calls as f64
    }
}

/// For each site, the tally of each UPC thread.
pub type Totals = BTreeMap<Site, BTreeMap<u32, Tally>>;

/// What a thread's earlier records mean for its next one.
#[derive(Default)]
struct Past {
    barrier_stage_seconds: f64,
    /// Where a non-contiguous copy was just started. The library also records its larger pieces.
    noncontiguous_source: Option<String>,
}

struct Record<'a> {
    thread: u32,
    seconds: f64,
    category: &'a str,
    name: &'a str,
    details: &'a str,
    quoted_source: &'a str,
}

impl<'a> Record<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (line, quoted_source) = line.split_once(" source=").unwrap_or((line, ""));
        let mut fields = line.splitn(6, ' ');
        let (thread, seconds) = (fields.next()?.parse().ok()?, fields.nth(1)?.parse().ok()?);
        let category = fields.next()?.strip_prefix('(')?.strip_suffix(')')?;
        let (name, details) = (fields.next()?, fields.next().unwrap_or(""));
        Some(Self { thread, seconds, category, name, details, quoted_source })
    }

    fn number(&self, key: &str) -> Option<f64> {
        self.details.split(' ').find_map(|detail| detail.strip_prefix(key))?.parse().ok()
    }

    fn source(&self) -> Option<(String, u32)> {
        let source = shlex::split(self.quoted_source)?.pop()?;
        let (file, line) = source.rsplit_once(':')?;
        Some((file.to_owned(), line.parse().ok()?))
    }

    /// The report, kind and amount that this adds to.
    fn measure(&self, past: &mut Past) -> Option<(&'static str, &'static str, f64)> {
        let mut end_stage =
            || self.seconds - std::mem::replace(&mut past.barrier_stage_seconds, self.seconds);
        let report = match (self.category, self.name) {
            ("G", _) => "GET",
            ("P", _) => "PUT",
            ("B", "upc_wait_begins") => return Some(("BARRIER", "NOTIFYWAIT", end_stage())),
            ("B", "upc_wait_ends") => return Some(("BARRIER", "WAIT", end_stage())),
            ("B", "upc_notify_begins") => {
                end_stage();
                return None;
            }
            _ => return None,
        };
        let (peer, bytes) = (self.number("peer=")?, self.number("bytes=")?);
        past.noncontiguous_source.take_if(|source| source != self.quoted_source || source.is_empty());
        if self.name.starts_with("vis_") {
            past.noncontiguous_source = Some(self.quoted_source.to_owned());
        } else if past.noncontiguous_source.is_some() {
            return None;
        }
        Some((report, if peer == f64::from(self.thread) { "LOCAL" } else { "GLOBAL" }, bytes))
    }
}

/// The files that a name stands for, in which `%` is any number.
pub fn files(pattern: &Path) -> Result<Vec<PathBuf>, String> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let Some((start, end)) = name.split_once('%').filter(|_| !pattern.exists()) else {
        return Ok(vec![pattern.to_owned()]);
    };
    let matches = |path: &PathBuf| {
        let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix(start)?.strip_suffix(end));
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let folder = pattern.with_file_name(".");
    let entries = folder.read_dir().map_err(|error| format!("cannot read {}: {error}", pattern.display()))?;
    let found: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(matches).collect();
    if found.is_empty() { Err(format!("no file matches {}", pattern.display())) } else { Ok(found) }
}

pub fn add_file(totals: &mut Totals, path: &Path) -> Result<(), String> {
    let failure = |error| format!("cannot read {}: {error}", path.display());
    let (mut pasts, mut is_trace) = (HashMap::<u32, Past>::new(), false);
    for line in BufReader::new(File::open(path).map_err(failure)?).split(b'\n') {
        let line = line.map_err(failure)?;
        let line = String::from_utf8_lossy(&line);
        is_trace |= line.starts_with("# rank, thread,");
        // A message of the program's own may run over several lines.
        let Some(record) = Record::parse(line.trim_end()) else { continue };
        is_trace = true;
        if let Some((report, kind, amount)) = record.measure(pasts.entry(record.thread).or_default()) {
            let threads = totals.entry(Site { report, source: record.source(), kind }).or_default();
            let tally = threads.entry(record.thread).or_insert(Tally::EMPTY);
            *tally = tally.merge(Tally { least: amount, most: amount, total: amount, calls: 1 });
        }
    }
    is_trace.then_some(()).ok_or(format!("{} is not a text trace that gasnet-rs wrote", path.display()))
}
