//! `GASNET_TRACEFILE`: a record of each operation, as lines of text or as a timeline in the Trace
//! Event Format that Perfetto opens.

use std::cell::Cell;
use std::ffi::CStr;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::output::{self, Output};
use crate::config::settings::tools::{TRACEFILE, TRACEFLUSH, TRACELOCAL, TRACEMASK, TRACENODES};
use crate::config::values::Categories;
use crate::sys::host::monotonic_ns;
use crate::sys::thread;

static TRACE: OnceCell<Mutex<Trace>> = OnceCell::new();

struct Trace {
    output: Output,
    is_timeline: bool,
    rank: u32,
    mask: Categories,
    includes_local: bool,
    closed: bool,
}

/// The place in the client's source that a thread has reached.
#[derive(Clone, Copy)]
pub struct Source {
    pub file: Option<&'static CStr>,
    pub line: u32,
}

thread_local! {
    static SOURCE: Cell<Source> = const { Cell::new(Source { file: None, line: 0 }) };
    static FREEZES: Cell<u32> = const { Cell::new(0) };
    static THREAD: u32 = thread::id();
}

#[derive(Default)]
struct Record<'a> {
    category: char,
    name: &'a str,
    at: u64,
    /// The thread that waited, and for how many nanoseconds.
    wait: Option<(u32, u64)>,
    peer: Option<u32>,
    bytes: usize,
}

pub(super) fn this_thread() -> u32 {
    THREAD.with(|thread| *thread)
}

/// Says whether this rank is traced.
pub(super) fn open(rank: u32, size: u32) -> bool {
    let Some(mut output) = Output::open(&TRACEFILE, TRACENODES.get(), rank, size) else { return false };
    let is_timeline = output.path.to_ascii_lowercase().ends_with(".json");
    if is_timeline {
        // Each event brings the comma before it, so the file is readable wherever it stops.
        let lead = if output.leads { '[' } else { ',' };
        output.add(&format!(r#"{lead}{{"ph":"M","name":"process_name","pid":{},"#, std::process::id()));
        output.add(&format!("\"args\":{{\"name\":\"rank {rank}\"}}}}\n"));
    } else if output.leads {
        output.add("# rank, thread, seconds, category, record\n");
    }
    if output.leads {
        output.flush();
    }
    let (mask, includes_local, _) = (*TRACEMASK.get(), *TRACELOCAL.get(), TRACEFLUSH.get());
    let trace = Trace { output, is_timeline, rank, mask, includes_local, closed: false };
    TRACE.set(Mutex::new(trace)).is_ok()
}

pub(super) fn close() {
    if let Some(mut trace) = TRACE.get().and_then(output::lock) {
        // The format lets a shared file, whose last writer is unknown, go without its bracket.
        if trace.is_timeline && trace.output.exclusive {
            trace.output.add("]\n");
        }
        trace.output.flush();
        trace.closed = true;
    }
}

fn with_trace<T>(action: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    TRACE.get().and_then(output::lock).map(|mut trace| action(&mut trace))
}

pub(super) fn operation(category: char, name: &str, peer: Option<u32>, bytes: usize) {
    with_trace(|trace| {
        if trace.includes_local || peer != Some(trace.rank) || !matches!(category, 'P' | 'G') {
            trace.write(&Record { category, name, at: monotonic_ns(), peer, bytes, wait: None });
        }
    });
}

pub(super) fn wait(category: char, name: &str, thread: u32, at: u64, waited_ns: u64) {
    with_trace(|trace| {
        trace.write(&Record { category, name, at, wait: Some((thread, waited_ns)), ..Record::default() })
    });
}

/// Adds a line that statistics do not count, such as one of the client's.
pub fn message(category: char, text: &str) {
    with_trace(|trace| {
        trace.write(&Record { category, name: text.trim_end(), at: monotonic_ns(), ..Record::default() })
    });
}

#[inline]
pub fn is_open() -> bool {
    TRACE.get().is_some()
}

/// None if this rank is not traced.
#[inline]
pub fn mask() -> Option<Categories> {
    with_trace(|trace| trace.mask)
}

pub fn set_mask(mask: Categories) {
    with_trace(|trace| trace.mask = mask);
}

pub fn includes_local() -> bool {
    with_trace(|trace| trace.includes_local).unwrap_or(false)
}

pub fn set_includes_local(on: bool) {
    with_trace(|trace| trace.includes_local = on);
}

pub fn source() -> Source {
    SOURCE.get()
}

/// `place` is called only if the trace needs it. A place with no file stays in the same file.
#[inline]
pub fn set_source(place: impl FnOnce() -> Source) {
    if is_open() && FREEZES.get() == 0 {
        let Source { file, line } = place();
        SOURCE.set(Source { file: file.or(source().file), line });
    }
}

/// While frozen, which nests, the thread's place does not change.
pub fn freeze_source(freeze: bool) {
    FREEZES.set(FREEZES.get().saturating_add_signed(if freeze { 1 } else { -1 }));
}

impl Trace {
    fn write(&mut self, record: &Record) {
        if self.closed || !self.mask.contains(record.category) {
            return;
        }
        let mut details = Vec::new();
        details.extend(record.peer.map(|peer| ("peer", peer.to_string())));
        details.extend((record.bytes > 0).then(|| ("bytes", record.bytes.to_string())));
        if let Source { file: Some(file), line } = source()
            && self.mask.contains('N')
            && record.wait.is_none()
        {
            details.push(("source", json_string(&format!("{}:{line}", file.to_string_lossy()))));
        }
        let thread = record.wait.map_or_else(this_thread, |(thread, _)| thread);
        let text = if self.is_timeline {
            as_event(record, thread, &details)
        } else {
            self.as_line(record, thread, &details)
        };
        self.output.add(&text);
        if *TRACEFLUSH.get() {
            self.output.flush();
        }
    }

    fn as_line(&self, record: &Record, thread: u32, details: &[(&str, String)]) -> String {
        let seconds = |nanoseconds| nanoseconds as f64 / 1e9;
        let at = seconds(record.at);
        let mut line = format!("{} {thread} {at:.9} ({}) {}", self.rank, record.category, record.name);
        line.extend(record.wait.map(|(_, waited)| format!(" waited={:.9}", seconds(waited))));
        line.extend(details.iter().map(|(key, value)| format!(" {key}={value}")));
        line + "\n"
    }
}

fn as_event(record: &Record, thread: u32, details: &[(&str, String)]) -> String {
    let microseconds = |nanoseconds: u64| format!("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
    let shape = match record.wait {
        Some((_, waited)) => format!(r#""ph":"X","dur":{}"#, microseconds(waited)),
        None => r#""ph":"i","s":"t""#.to_owned(),
    };
    let (name, category, at) = (json_string(record.name), record.category, microseconds(record.at));
    let args: Vec<_> = details.iter().map(|(key, value)| format!(r#""{key}":{value}"#)).collect();
    let (args, process) = (args.join(","), std::process::id());
    format!(
        r#",{{{shape},"name":{name},"cat":"{category}","ts":{at},"pid":{process},"tid":{thread},"args":{{{args}}}}}"#
    ) + "\n"
}

fn json_string(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\0'..' ' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
