//! The end of an SPMD job: when one rank exits, each runs its exit callback and follows.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use gasnet_job::signals::Disposition;
use once_cell::sync::OnceCell;

use crate::bootstrap;
use crate::config::settings::launch::EXIT_TIMEOUT;

/// The client's part in an exit. It may be called from a signal handler, so it takes no lock.
pub struct Farewell {
    pub run_callback: fn(c_int),
    pub end_process: fn(c_int) -> !,
}

static FAREWELL: OnceCell<Farewell> = OnceCell::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);

pub(super) fn install(farewell: Farewell) {
    FAREWELL.get_or_init(|| farewell);
}

/// Returns only if there is no SPMD job.
pub fn exit(status: c_int) {
    if let Some(farewell) = FAREWELL.get() {
        if !IS_EXITING.swap(true, SeqCst) {
            (farewell.run_callback)(status);
        }
        (farewell.end_process)(status)
    }
}

/// Exits if another rank has.
pub(super) fn follow() {
    if let Some(status) = bootstrap::ending_status().filter(|_| !IS_EXITING.load(SeqCst)) {
        exit(status.into());
    }
}

/// For a rank in a barrier. One that has exited has most likely just passed it, so this one gets
/// time to pass it too.
pub(super) fn follow_after_grace() {
    static NOTICED: OnceCell<Instant> = OnceCell::new();
    if bootstrap::ending_status().is_some()
        && NOTICED.get_or_init(Instant::now).elapsed() > *EXIT_TIMEOUT.get() / 2
    {
        follow();
    }
}

/// Has a rank that is not polling run its callback too, when the job's end reaches it as SIGQUIT.
pub fn exit_on_quit(farewell: Farewell) {
    extern "C" fn on_quit(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        if !IS_EXITING.load(SeqCst) {
            exit(bootstrap::ending_status().map_or(128 + signal, c_int::from));
        }
    }
    install(farewell);
    Disposition::call(on_quit).install(libc::SIGQUIT);
}
