//! How a rank ends: by `gasnet_exit`, by `exit`, by a fatal error, by a signal, or by shutting down.
//! `docs/architecture.md` traces each of them.
//!
//! Every way out goes through [`leave`], which may run in a handler, in a signal handler or in many
//! threads at once. So it takes no lock, and whatever it waits for has a limit or a supervisor.

mod failure;
pub mod spmd;

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use gasnet_job::process::exit_now;
use gasnet_job::signals::{self, Disposition};
use gasnet_job::{Cause, How};
use libc::{SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, c_int, c_void, siginfo_t};

use crate::bootstrap::Parting;
use crate::config::settings::launch::{CATCH_EXIT, FS_SYNC, NO_CATCH_SIGNAL};
use crate::sys::{self, exiting};
use crate::tools::observe;
use crate::topology::Call;
use crate::{am, bootstrap, endpoint, transport};
pub use failure::catch_fatal_errors;

/// The signals that end a rank in good order, unless the client has its own use for them.
const STOP_SIGNALS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// How long one call may spend on messages that have not left this rank yet.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);
/// How long saving files and draining may take before the rank is taken to be stuck.
const STUCK_SECONDS: u32 = 30;
/// The same for a rank that was stopped at an arbitrary point, where being stuck is far more likely.
const STUCK_SECONDS_IF_INTERRUPTED: u32 = 1;

/// The process that is the rank, as opposed to a child that it forked. 0 when there is none.
static RANK_PROCESS: AtomicU32 = AtomicU32::new(0);
/// The thread that is ending the rank, or 0.
static LEAVING_THREAD: AtomicU32 = AtomicU32::new(0);
static STATUS: AtomicU8 = AtomicU8::new(0);
static SHUT_DOWN: AtomicBool = AtomicBool::new(false);

/// Called once, straight after `bootstrap::start`.
pub fn install() {
    RANK_PROCESS.store(std::process::id(), SeqCst);
    exiting::stay_loaded();
    exiting::at_exit(on_exit);
    if bootstrap::size() > 1 {
        exiting::buffer_output_by_line();
    }
    // Read now, because the way out may not allocate.
    let (_, _, left_alone) = (CATCH_EXIT.get(), FS_SYNC.get(), NO_CATCH_SIGNAL.get());
    for signal in STOP_SIGNALS.into_iter().filter(|signal| !left_alone.contains(*signal)) {
        let found = Disposition::of(signal);
        // A shell has its background commands ignore SIGQUIT, but that is how ranks are stopped.
        if found.is_default() || (signal == SIGQUIT && found.is_ignored()) {
            Disposition::call(on_stop_signal).install(signal);
        }
    }
}

/// Ends the job with `code` as its status. The client's exit hooks do not run.
pub fn exit(code: i32) -> ! {
    let status = leave(How::Exit(code as u8));
    sign_off(Parting::Final);
    exit_now(status)
}

/// Leaves the job together with every other rank, and hands the process back to its owner.
pub fn shut_down(call: Call) {
    endpoint::client(call);
    am::thread::current().check_free(call);
    bootstrap::barrier(&|word, seen| {
        gasnet_job::futex::await_change(word, seen, Some(&mut || _ = am::poll_if_allowed()));
    });
    am::receiver::stop();
    am::shut_down();
    observe::finish();
    // From here on a silent peer is not a lost one. No rank is released before all have come this far.
    drain(DRAIN_LIMIT);
    if let Some(job) = bootstrap::membership() {
        job.finish();
        job.await_release(None);
    }
    close_network();
    hand_back_process();
}

fn hand_back_process() {
    SHUT_DOWN.store(true, SeqCst);
    for signal in STOP_SIGNALS.into_iter().filter(|signal| Disposition::of(*signal).calls(on_stop_signal)) {
        Disposition::default().install(signal);
    }
}

fn is_rank() -> bool {
    RANK_PROCESS.load(SeqCst) == std::process::id()
}

fn sign_off(parting: Parting) {
    if let Some(job) = bootstrap::membership().filter(|_| is_rank()) {
        job.sign_off(parting);
    }
}

/// Only after the release: a frame that has been sent can be lost if its sender closes first.
fn close_network() {
    if let Some(network) = transport::network() {
        network.close();
    }
}

fn drain(limit: Duration) {
    if let Some(network) = transport::network() {
        network.drain(limit);
    }
}

/// Starts the end of the job, saves this rank's output and waits for the other ranks, who may still
/// need its memory or its messages. Returns the status to exit with, and only in one thread.
fn leave(how: How) -> u8 {
    let status = Cause { rank: 0, how }.status();
    if !is_rank() {
        exiting::flush_standard_streams();
        return status;
    }
    am::receiver::forbid();
    // A closed pipe must not turn this exit into a different one.
    signals::block(STOP_SIGNALS.into_iter().chain([SIGPIPE]));
    let job = bootstrap::membership();
    let thread = sys::thread::id();
    match LEAVING_THREAD.compare_exchange(0, thread, SeqCst, SeqCst) {
        Ok(_) => STATUS.store(status, SeqCst),
        // A later exit hook has called gasnet_exit, or the way out has failed.
        Err(leaving) if leaving == thread => {
            exiting::flush_standard_streams();
            job.inspect(|job| job.finish());
            return if status == 0 { STATUS.load(SeqCst) } else { status };
        }
        Err(_) => loop {
            std::thread::sleep(Duration::MAX);
        },
    }
    let interrupted = matches!(how, How::Signal(_)) || bootstrap::is_stopping();
    job.filter(|_| how != How::Return(0) || *CATCH_EXIT.get()).inspect(|job| job.announce(how));
    exiting::flush_standard_streams();

    // What follows can block for ever on a lock that a stopped thread or interrupted call holds.
    let clients_alarm = Disposition::of(SIGALRM);
    Disposition::call(on_stuck).install(SIGALRM);
    signals::unblock([SIGALRM]);
    exiting::set_alarm(if interrupted { STUCK_SECONDS_IF_INTERRUPTED } else { STUCK_SECONDS });
    observe::finish();
    exiting::flush_all_streams();
    if *FS_SYNC.get() {
        rustix::fs::sync();
    }
    let agreed = job.and_then(|job| {
        job.finish();
        let serves_peers = status == 0 && transport::network().is_some() && !SHUT_DOWN.load(SeqCst);
        if serves_peers && !job.is_stopping() {
            drain(DRAIN_LIMIT);
            // Each round gets the whole limit, since the wait itself may rightly be long.
            job.await_release(Some(&mut || {
                exiting::set_alarm(STUCK_SECONDS);
                drain(Duration::ZERO);
            }))
        } else {
            if !interrupted {
                drain(Duration::ZERO);
            }
            exiting::set_alarm(0);
            job.await_release(None)
        }
    });
    exiting::set_alarm(if interrupted { STUCK_SECONDS_IF_INTERRUPTED } else { STUCK_SECONDS });
    close_network();
    exiting::set_alarm(0);
    clients_alarm.install(SIGALRM);
    // What a process does after the job has ended is its own affair.
    agreed.filter(|_| !SHUT_DOWN.load(SeqCst)).unwrap_or(status)
}

/// Runs after the exit hooks that the client registered since start-up, which may still communicate.
extern "C" fn on_exit(code: c_int, _: *mut c_void) {
    if is_rank() && !SHUT_DOWN.load(SeqCst) {
        let mask = signals::block([]);
        let status = leave(How::Return(code as u8));
        if status != code as u8 {
            sign_off(Parting::Final);
            exit_now(status);
        }
        // The remaining hooks and destructors may wait for threads, or take long enough to be interrupted.
        hand_back_process();
        LEAVING_THREAD.store(0, SeqCst);
        mask.restore();
    }
    sign_off(Parting::BeforeExitHooks);
}

extern "C" fn on_stop_signal(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    if !is_rank() {
        signals::die_of(signal);
    }
    // The specification promises the client SIGQUIT in place of the other signals that end a job.
    if signal != SIGQUIT
        && !Disposition::of(SIGQUIT).calls(on_stop_signal)
        && !Disposition::of(SIGQUIT).is_default()
    {
        signals::raise(SIGQUIT);
    }
    let told_to_quit = signal == SIGQUIT && bootstrap::is_stopping();
    let status = leave(How::Signal(signal as u8));
    sign_off(Parting::Final);
    if told_to_quit { exit_now(status) } else { signals::die_of(signal) }
}

/// Skips whatever `leave` is stuck in, and does the rest.
extern "C" fn on_stuck(_: c_int, _: *mut siginfo_t, _: *mut c_void) {
    let agreed = bootstrap::membership().and_then(|job| {
        job.finish();
        job.await_release(None)
    });
    sign_off(Parting::Final);
    exit_now(agreed.unwrap_or(STATUS.load(SeqCst)));
}
