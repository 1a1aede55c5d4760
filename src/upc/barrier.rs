//! UPC's barrier, and the ways in which a thread ends.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Instant;

use super::{job, relaxed};
use crate::am::{self, Awaited, Family, SystemHandler, Token, WhenBusy};
use crate::coll::named::{self, Name};
use crate::config::settings::launch::EXIT_TIMEOUT;
use crate::error::{self, fatal};
use crate::tools::trace;
use crate::topology::Call;
use crate::transport::Incoming;
use crate::{ending, team};

/// `upc_trace` times barriers by these records.
#[inline(always)]
fn mark(stage: &str) {
    if trace::is_open() {
        trace::message('B', stage);
    }
}

pub fn notify(call: Call, value: Option<i32>) {
    mark("upc_notify_begins");
    relaxed::settle(call);
    fence(SeqCst);
    named::notify(call, team::world(call), value.map_or(Name::Anonymous, Name::Value));
}

pub fn wait(call: Call, value: Option<i32>) {
    mark("upc_wait_begins");
    relaxed::settle(call);
    match (named::wait(call, team::world(call), Name::Anonymous), value) {
        (Name::Mismatch, _) => {
            let mine = value.map_or("no value".to_owned(), |value| format!("the value {value}"));
            fatal!(
                "{call} with {mine}: barrier mismatch: the threads gave different values, or one has exited"
            )
        }
        (Name::Value(agreed), Some(value)) if agreed != value => {
            fatal!("{call} with the value {value}: barrier mismatch: it was notified with {agreed}")
        }
        _ => fence(SeqCst),
    }
    mark("upc_wait_ends");
}

pub fn anonymous(call: Call) {
    notify(call, None);
    wait(call, None);
}

/// The barrier at the end of the program. It matches none that the program can write.
pub fn at_termination(status: i32) {
    const CALL: Call = "the barrier at exit";
    let (world, since) = (team::world(CALL), Instant::now());
    relaxed::stop_at_exit(CALL, true);
    named::notify(CALL, world, Name::Mismatch);
    if status != 0 {
        // The others may never come, and then this is the only clue.
        let mut is_over = false;
        am::wait_until(Awaited::anyone(CALL), || {
            is_over = named::try_wait(CALL, world, Name::Anonymous).is_some();
            is_over || since.elapsed() > *EXIT_TIMEOUT.get()
        });
        if is_over {
            return;
        }
        error::report(format_args!(
            "this thread is exiting with status {status}, and waits for the others; upc_global_exit would not"
        ));
    }
    named::wait(CALL, world, Name::Anonymous);
}

pub static QUIT: SystemHandler = SystemHandler::new(Family::Upc, 4, "upc_global_exit", on_quit);

fn on_quit(_: &Token, _: Incoming) {
    ending::exit(0)
}

/// A job that ends with status 0 gives its ranks a period of grace. This tells them not to use it.
pub fn dismiss_others(call: Call) {
    let job = job::get(call);
    for thread in (0..job.threads).filter(|thread| *thread != job.me) {
        // One that cannot be told is stopped when the period ends.
        let _ = QUIT.request_with(WhenBusy::GiveUp, thread, &[], &[]);
    }
}
