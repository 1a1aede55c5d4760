//! The poll: run the handlers of what has arrived, then let unfinished operations take a step.

use super::dispatch::{self, Dispatcher};
use super::hooks;
use super::thread::{self, Thread};
use crate::sys::processor;
use crate::transport::{self, Accept, shm::SharedMemory};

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
    hooks::any_active() || shared_memory.inbound.has_arrivals()
}

#[inline(always)]
pub(super) fn poll_accepting(shared_memory: &SharedMemory, accept: Accept) -> bool {
    may_have_work(shared_memory) && work(shared_memory, accept)
}

#[inline(never)]
pub(super) fn work(shared_memory: &SharedMemory, accept: Accept) -> bool {
    let progressed = shared_memory.inbound.drain::<Dispatcher>(accept);
    progressed | (hooks::any_active() && poll_the_rest(accept))
}

#[inline(never)]
fn poll_the_rest(accept: Accept) -> bool {
    let mut progressed =
        transport::network().is_some_and(|network| network.poll(accept, &mut dispatch::dispatch));
    let in_hook = &thread::current().in_hook;
    if accept == Accept::Everything && !in_hook.replace(true) {
        for hook in hooks::active() {
            progressed |= (hook.advance)();
        }
        in_hook.set(false);
    }
    progressed
}

pub(super) fn install() {
    if transport::network().is_some() {
        hooks::activate_network();
    }
}
