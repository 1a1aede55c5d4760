//! The errors that calls return, and the path for those that end the job.

use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::sync::OnceCell;

/// A failure that the specification lets a call return. The text says what to change.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    WrongPhase(String),
    #[error("{0}")]
    Resource(String),
    #[error("{0}")]
    BadArgument(String),
}

/// Prints one message that names the rank, then ends the job.
macro_rules! fatal {
    ($($message:tt)*) => { $crate::error::end_job_with(format_args!($($message)*)) };
}
pub(crate) use fatal;

static RANK: OnceCell<u32> = OnceCell::new();
static LAST_WORDS: OnceCell<fn()> = OnceCell::new();
static JOB_ENDER: OnceCell<fn() -> !> = OnceCell::new();

/// Whether a returned [`Error`] is also printed.
pub static VERBOSE: AtomicBool = AtomicBool::new(true);

/// Names the rank in every later message.
pub fn set_rank(rank: u32) {
    RANK.get_or_init(|| rank);
}

/// Says what to do between a fatal message and the end of the job, such as print a backtrace.
pub fn set_last_words(hook: fn()) {
    LAST_WORDS.get_or_init(|| hook);
}

/// Says how to end the job after a fatal message. Until then the process aborts.
pub fn set_job_ender(ender: fn() -> !) {
    JOB_ENDER.get_or_init(|| ender);
}

/// Writes one line to standard error in a single call, so that ranks do not interleave.
pub fn report(message: fmt::Arguments) {
    let line = match RANK.get() {
        Some(rank) => format!("gasnet: rank {rank}: {message}\n"),
        None => format!("gasnet: {message}\n"),
    };
    // There is nowhere left to report a failure to write a report.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

#[cold]
#[inline(never)]
pub fn end_job_with(message: fmt::Arguments) -> ! {
    report(format_args!("fatal: {message}"));
    if let Some(last_words) = LAST_WORDS.get() {
        last_words();
    }
    match JOB_ENDER.get() {
        Some(end_job) => end_job(),
        None => std::process::abort(),
    }
}

/// Turns a panic, which is always a bug of ours, into a fatal message.
pub fn catch_panics() {
    std::panic::set_hook(Box::new(|panic| fatal!("internal error: {panic}")));
}

impl Error {
    /// Prints the error as the outcome of `call`, unless the client has asked for silence.
    pub fn announce(&self, call: &str) {
        if VERBOSE.load(Relaxed) {
            report(format_args!("{call}: {self}"));
        }
    }
}
