//! Waiting: poll, and between empty polls spin, yield or sleep as the wait mode and the host allow.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use super::stall::{self, Awaited};
use super::{progress, thread};
use crate::error::fatal;
use crate::event::{Handle, Mask};
use crate::tools::observe;
use crate::topology::Call;
use crate::transport::shm::{self, SharedMemory};
use crate::transport::{self, Accept};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitMode {
    Spin,
    Block,
    SpinThenBlock,
}

static OVERSUBSCRIBED: AtomicBool = AtomicBool::new(false);
static CAREFUL_POLLS: AtomicBool = AtomicBool::new(false);
static MODE: AtomicU32 = AtomicU32::new(WaitMode::Spin as u32);
/// Empty polls between two breaks. At a break the thread yields or sleeps, and looks at the clock.
static POLLS_PER_BREAK: AtomicU32 = AtomicU32::new(1);
/// The same for a client that calls `gasnet_AMPoll` in a loop of its own.
static CLIENT_POLLS_PER_YIELD: AtomicU32 = AtomicU32::new(1);

/// Nothing rouses a sleeper when a put changes what it waits for, so sleeps are short: a fraction
/// of the time waited so far, within these bounds.
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
/// Neighbours cannot rouse a rank that sleeps on the network.
const LONGEST_NETWORK_SLEEP: Duration = Duration::from_millis(2);

pub(super) fn install(oversubscribed: bool) {
    OVERSUBSCRIBED.store(oversubscribed, Relaxed);
    if oversubscribed || super::checking() {
        poll_carefully();
    }
    choose_pace();
}

pub fn set_wait_mode(mode: WaitMode) {
    MODE.store(mode as u32, Relaxed);
    choose_pace();
}

/// Even a spinning thread yields now and then: the client may run more threads than there are cores.
fn choose_pace() {
    // A poll of the network costs about as much as this many of shared memory.
    let weight = if transport::network().is_some() { 16 } else { 1 };
    let crowded = OVERSUBSCRIBED.load(Relaxed);
    let polite = crowded || MODE.load(Relaxed) == WaitMode::Block as u32;
    POLLS_PER_BREAK.store(if polite { 1 } else { 512 / weight }, Relaxed);
    CLIENT_POLLS_PER_YIELD.store(if crowded { 512 } else { 8192 } / weight, Relaxed);
}

/// How long a thread waits before it starts to sleep, if it ever does.
fn patience_before_sleep() -> Option<Duration> {
    let mode = MODE.load(Relaxed);
    if mode == WaitMode::Block as u32 {
        Some(Duration::from_micros(20))
    } else if mode == WaitMode::SpinThenBlock as u32 || OVERSUBSCRIBED.load(Relaxed) {
        Some(Duration::from_micros(500))
    } else {
        None
    }
}

/// How long one thread has gone without progress.
#[derive(Default)]
pub struct Idleness {
    empty_polls: Cell<u32>,
    empty_client_polls: Cell<u32>,
    /// The first break since anything happened.
    since: Cell<Option<Instant>>,
    pub(super) reports: stall::Reports,
}

impl Idleness {
    #[inline(always)]
    fn reset(&self) {
        self.empty_polls.set(0);
        self.since.set(None);
    }

    /// The poll of a wait. A line that is taken for an answer too soon is taken back by its reader,
    /// so only a peer that was slow to answer, and thus is probably far, gets the earliest start.
    #[inline(always)]
    fn poll(&self, shared_memory: &SharedMemory, accept: Accept) -> bool {
        const SLOW_ANSWER_POLLS: u32 = 16;
        if !progress::may_have_work(shared_memory) {
            return false;
        }
        if self.empty_polls.get() >= SLOW_ANSWER_POLLS {
            shm::expect_to_answer_as_last_time();
        }
        progress::work(shared_memory, accept)
    }

    /// Counts one round of a wait that `progressed` or not, and says whether a break is due.
    #[inline(always)]
    fn is_break_due(&self, progressed: bool) -> bool {
        if progressed {
            self.reset();
            return false;
        }
        // A pause is kind to a sibling thread but blind meanwhile, so a prompt answer gets none.
        const EAGER_POLLS: u32 = 64;
        if self.empty_polls.get() >= EAGER_POLLS {
            std::hint::spin_loop();
        }
        self.empty_polls.set(self.empty_polls.get() + 1);
        self.empty_polls.get() >= POLLS_PER_BREAK.load(Relaxed)
    }

    /// `is_done` gets a last look before a sleep. Returns what it said, if it was asked.
    #[cold]
    #[inline(never)]
    fn take_break(&self, accept: Accept, awaited: Awaited, is_done: &mut dyn FnMut() -> bool) -> bool {
        self.empty_polls.set(0);
        let now = Instant::now();
        let since = self.since.get().unwrap_or(now);
        self.since.set(Some(since));
        self.reports.consider(awaited, since, now);

        let waited = now - since;
        if patience_before_sleep().is_none_or(|patience| waited < patience) {
            std::thread::yield_now();
            return false;
        }
        let timeout = (waited / 4).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
        if let Some(network) = transport::network() {
            network.sleep(timeout.min(LONGEST_NETWORK_SLEEP));
            return false;
        }
        let shared_memory = transport::shared_memory(awaited.call);
        let mut done = false;
        shared_memory.sleep(timeout, || {
            if progress::poll_accepting(shared_memory, accept) {
                self.reset();
                return true;
            }
            done = is_done();
            done
        });
        done
    }
}

/// The wait behind all others. `is_done` is not asked again once it has said yes.
#[inline(always)]
pub(super) fn poll_until(accept: Accept, awaited: Awaited, mut is_done: impl FnMut() -> bool) {
    let (idleness, shared_memory) = (&thread::current().idleness, transport::shared_memory(awaited.call));
    let _waiting = observe::waiting(awaited.call);
    idleness.reset();
    loop {
        let progressed = idleness.poll(shared_memory, accept);
        if is_done()
            || idleness.is_break_due(progressed) && idleness.take_break(accept, awaited, &mut is_done)
        {
            return;
        }
    }
}

/// Polls until `is_done`. If a neighbour's plain store decides that, it calls `Peer::wake` after.
#[inline(always)]
pub fn wait_until(awaited: Awaited, mut is_done: impl FnMut() -> bool) {
    if !is_done() {
        thread::current().check_free(awaited.call);
        poll_until(Accept::Everything, awaited, is_done);
    }
}

/// Waits for an explicit event and retires it.
#[inline(always)]
pub fn wait_for(call: Call, handle: Handle) {
    #[inline(never)]
    fn wait_for_pending(call: Call, handle: Handle) {
        let Some(event) = handle.event() else { fatal!("{call}: GEX_EVENT_NO_OP is not an event") };
        wait_until(Awaited::maybe_rank(call, event.latest_peer()), || handle.try_retire());
    }
    if handle != Handle::DONE {
        wait_for_pending(call, handle);
    }
}

/// Waits for this thread's implicit operations of the kinds in `mask`.
#[inline(always)]
pub fn wait_for_implicit(call: Call, mask: Mask) {
    let event = thread::current().implicit.event();
    wait_until(Awaited::maybe_rank(call, event.latest_peer()), || event.is_done(mask));
}

/// One round of a wait whose condition only the client can test. `first` starts a new wait.
#[inline(always)]
pub fn wait_step(call: Call, first: bool) {
    let thread = thread::current();
    thread.check_free(call);
    let progressed = thread.idleness.poll(transport::shared_memory(call), Accept::Everything);
    observe::client_waits(call, first);
    if thread.idleness.is_break_due(progressed || first) {
        thread.idleness.take_break(Accept::Everything, Awaited::anyone(call), &mut || false);
    }
}

/// A poll that the client asks for. It never sleeps, since the client may have work of its own.
#[inline(always)]
pub fn client_poll(call: Call) {
    #[inline(never)]
    fn poll_with_care(call: Call) {
        let thread = thread::current();
        thread.check_free(call);
        let empty = &thread.idleness.empty_client_polls;
        if progress::poll_accepting(transport::shared_memory(call), Accept::Everything) {
            empty.set(0);
        } else if empty.replace(empty.get() + 1) >= CLIENT_POLLS_PER_YIELD.load(Relaxed) {
            empty.set(0);
            std::thread::yield_now();
        }
    }
    // The usual outcome needs no call, no stack frame and no thread state.
    match transport::shared_memory_if_started() {
        Some(shared_memory) if !CAREFUL_POLLS.load(Relaxed) && !progress::may_have_work(shared_memory) => {}
        _ => poll_with_care(call),
    }
}

/// Has even an empty `gasnet_AMPoll` check its caller, and yield now and then.
pub(super) fn poll_carefully() {
    CAREFUL_POLLS.store(true, Relaxed);
}
