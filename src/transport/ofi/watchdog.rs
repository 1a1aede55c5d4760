//! A thread that ends the job when a peer is lost, and speaks for this rank while the client computes.
//!
//! It runs no handler: what it receives waits in the inbox.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::liveness::{Loss, Patience};
use super::{Network, process};
use crate::config::settings::launch::PEER_TIMEOUT;
use crate::error::fatal;
use crate::sys::exiting;
use crate::{bootstrap, topology, transport};

const LONGEST_TICK: Duration = Duration::from_millis(100);
const SHORTEST_TICK: Duration = Duration::from_millis(1);
const FAILURE_GRACE: Duration = Duration::from_secs(1);
/// Providers do some work, such as accepting a connection or a write, without reporting any.
const QUIET_ROUNDS: u32 = 4;

pub fn start() -> Result<(), String> {
    let timeout = *PEER_TIMEOUT.get();
    exiting::at_exit(stop);
    let builder = thread::Builder::new().name("gasnet-network".to_owned());
    process::without_signals(|| builder.spawn(move || run(timeout)))
        .map(drop)
        .map_err(|error| format!("cannot start the thread that watches the network: {error}"))
}

/// The thread must be out of libfabric before that library's destructor runs.
extern "C" fn stop(_status: c_int, _: *mut c_void) {
    if let Some(network) = transport::network() {
        network.is_leaving.store(true, Relaxed);
        drop(network.engine.try_lock_for(LONGEST_TICK));
    }
}

fn run(timeout: Duration) {
    let tick =
        if timeout.is_zero() { LONGEST_TICK } else { (timeout / 20).clamp(SHORTEST_TICK, LONGEST_TICK) };
    let ticks = |time: Duration| time.div_duration_f64(tick) as u32;
    let with_silence = if timeout.is_zero() { u32::MAX } else { ticks(timeout) };
    let patience = Patience { with_silence, with_failure: ticks(FAILURE_GRACE).min(with_silence) };
    // These ranks form a ring through every neighbourhood, so even an idle job notices a loss.
    let job = topology::get();
    let next = (job.rank + 1) % job.size;
    let sentinel = (job.places[next as usize] != job.my_place()).then_some(next);

    let mut began = Instant::now();
    loop {
        thread::sleep(tick.saturating_sub(began.elapsed()));
        began = Instant::now();
        let Some(network) = transport::network() else { continue };
        stand_in(network, began + tick / 2);
        let mut engine = network.lock();
        if network.is_leaving.load(Relaxed) {
            return;
        }
        let lost = engine.check_peers(patience, sentinel);
        drop(engine);
        if let Some((rank, loss)) = lost.filter(|_| !bootstrap::is_stopping()) {
            report(network, rank, loss, timeout);
        }
    }
}

/// Drives the provider for as long as it has work, the client does not, and `deadline` is ahead.
fn stand_in(network: &Network, deadline: Instant) {
    let mut quiet_rounds = 0;
    while quiet_rounds < QUIET_ROUNDS && Instant::now() < deadline {
        let Some(mut engine) = network.engine.try_lock() else { return };
        if network.is_leaving.load(Relaxed) || std::mem::take(&mut engine.is_attended) {
            return;
        }
        quiet_rounds = if engine.progress(None) { 0 } else { quiet_rounds + 1 };
        engine.inbox.make_room();
    }
}

fn report(network: &Network, rank: u32, loss: Loss, timeout: Duration) -> ! {
    let route = format!("{} on {}", network.provider, network.device);
    match loss {
        Loss::Failed(errno) if rank == bootstrap::rank() => {
            fatal!("the network ({route}) has failed: {errno}")
        }
        Loss::Failed(errno) => fatal!("lost rank {rank}: the network ({route}) reports: {errno}"),
        Loss::Dropped => fatal!("lost rank {rank}: the network ({route}) has dropped messages to it"),
        Loss::Silent => fatal!(
            "lost rank {rank}: no answer over the network ({route}) for {timeout:?} (GASNET_PEER_TIMEOUT); \
             it is dead or stopped, or the link to it is down"
        ),
    }
}
