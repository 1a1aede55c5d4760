//! The poll: run the handlers of what has arrived, then let unfinished operations take a step.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use once_cell::sync::OnceCell;

use super::Family;
use super::dispatch::{self, Dispatcher};
use super::thread::{self, Thread};
use crate::sys::processor;
use crate::transport::{self, Accept, shm::SharedMemory};

/// Work that a layer does from polls, outside any handler, so that it may send requests.
pub struct Hook {
    pub family: Family,
    /// Takes a step and says whether it got anywhere. Threads may run it at once; one thread never
    /// runs it recursively.
    pub advance: fn() -> bool,
    /// What the layer's unfinished work is waiting for, for the report on a stalled wait.
    pub describe: fn() -> Option<String>,
}

static HOOKS: [OnceCell<&'static Hook>; 8] = [const { OnceCell::new() }; 8];
/// One bit for each family's hook and one for the network, so that what is idle costs nothing.
static ACTIVE: AtomicU32 = AtomicU32::new(0);
const NETWORK_BIT: u32 = 1 << 31;

impl Hook {
    /// Says whether polls are to run this hook. Decide it under the lock that guards the work.
    #[inline]
    pub fn set_active(&'static self, active: bool) {
        let bit = 1 << self.family as u32;
        if (ACTIVE.load(Relaxed) & bit != 0) == active {
            return;
        }
        if active {
            HOOKS[self.family as usize].get_or_init(|| self);
            ACTIVE.fetch_or(bit, AcqRel);
        } else {
            ACTIVE.fetch_and(!bit, AcqRel);
        }
    }
}

pub(super) fn active_hooks() -> impl Iterator<Item = &'static Hook> {
    let without_lowest = |bits: &u32| Some(bits & bits.wrapping_sub(1));
    let remaining = std::iter::successors(Some(ACTIVE.load(Relaxed) & !NETWORK_BIT), without_lowest)
        .take_while(|&bits| bits != 0);
    remaining.filter_map(|bits| HOOKS[bits.trailing_zeros() as usize].get().copied())
}

/// Polls once, and says whether anything happened. The thread must be free to communicate.
#[inline(always)]
pub fn poll() -> bool {
    poll_accepting(transport::shared_memory("a poll"), Accept::Everything)
}

/// The poll that a request makes. Within a microsecond or two of one that found messages it is left
/// out: a reader on the heels of a writer makes every line of the ring change hands twice.
#[inline(never)]
pub(super) fn poll_after_request(thread: &Thread) {
    const RESPITE_CYCLES: u64 = 4096;
    if let Some(last) = thread.last_fruitful_poll.get() {
        if processor::cycles().wrapping_sub(last) < RESPITE_CYCLES {
            return;
        }
        thread.last_fruitful_poll.set(None);
    }
    if poll() && transport::network().is_none() {
        thread.last_fruitful_poll.set(Some(processor::cycles()));
    }
}

/// For calls that are legal in a handler, but make progress when they are not in one.
#[inline]
pub fn poll_if_allowed() -> bool {
    thread::current().is_free() && poll()
}

/// Whether a poll might find something to do. On one host this is a few loads and no call.
#[inline(always)]
pub(super) fn may_have_work(shared_memory: &SharedMemory) -> bool {
    ACTIVE.load(Relaxed) != 0 || shared_memory.inbound.has_arrivals()
}

#[inline(always)]
pub(super) fn poll_accepting(shared_memory: &SharedMemory, accept: Accept) -> bool {
    may_have_work(shared_memory) && work(shared_memory, accept)
}

#[inline(never)]
pub(super) fn work(shared_memory: &SharedMemory, accept: Accept) -> bool {
    let progressed = shared_memory.inbound.drain::<Dispatcher>(accept);
    progressed | (ACTIVE.load(Relaxed) != 0 && poll_the_rest(accept))
}

#[inline(never)]
fn poll_the_rest(accept: Accept) -> bool {
    let mut progressed =
        transport::network().is_some_and(|network| network.poll(accept, &mut dispatch::dispatch));
    let in_hook = &thread::current().in_hook;
    if accept == Accept::Everything && !in_hook.replace(true) {
        for hook in active_hooks() {
            progressed |= (hook.advance)();
        }
        in_hook.set(false);
    }
    progressed
}

pub(super) fn install() {
    if transport::network().is_some() {
        ACTIVE.fetch_or(NETWORK_BIT, Relaxed);
    }
}
