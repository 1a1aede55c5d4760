//! The client's requests and replies: who may send one, and what follows it.
//!
//! A small message down a lane is compiled into each export. That path makes no call but as its last
//! step, so it saves no registers. Whatever it cannot do, mistakes included, starts again out of line.

use once_cell::race::OnceRef;

use super::send::{Message, WhenBusy, transmit};
use super::thread::{self, Context, Thread};
use super::token::Token;
use super::{long, progress};
use crate::segment;
use crate::tools::observe;
use crate::topology::{self, Rank};
use crate::transport::shm::{Peer, SharedMemory};
use crate::transport::{self, Busy, Category, Class, Envelope};

/// Empty before start-up, and if messages are counted.
static UNOBSERVED: OnceRef<SharedMemory> = OnceRef::new();

pub(super) fn install() {
    if !observe::enabled() {
        UNOBSERVED.get_or_init(|| transport::shared_memory("start-up"));
    }
}

/// Sends `message` if the thread is in `context` and a lane takes it. The peer has yet to be woken.
#[inline(always)]
fn try_lane(
    context: Context,
    to: Rank,
    message: &Message,
) -> Option<(&'static Thread, &'static SharedMemory, &'static Peer)> {
    let thread = thread::existing().filter(|thread| thread.context.get() == context)?;
    let Envelope { category, dest, len, .. } = message.outgoing.envelope;
    if category == Category::Long {
        segment::plain(to, dest, len)?;
    }
    let shared_memory = UNOBSERVED.get()?;
    let peer = shared_memory.peer(to)?;
    peer.try_lane(message.outgoing).then_some((thread, shared_memory, peer))
}

/// Sends a client's request to `to`. If that is no rank of the job, the job ends.
#[inline(always)]
pub fn request(to: Rank, message: Message, when_busy: WhenBusy) -> Result<(), Busy> {
    let Some((thread, shared_memory, peer)) = try_lane(Context::Free, to, &message) else {
        return request_by_any_route(to, &message.copied_by_field(), when_busy);
    };
    if peer.may_sleep() {
        wake_and_poll(peer, thread, when_busy);
    } else if when_busy == WhenBusy::Wait && progress::may_poll_after_request(thread, shared_memory) {
        progress::poll_after_request(thread);
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn wake_and_poll(peer: &Peer, thread: &Thread, when_busy: WhenBusy) {
    peer.wake();
    if when_busy == WhenBusy::Wait {
        progress::poll_after_request(thread);
    }
}

#[inline(never)]
fn request_by_any_route(to: Rank, message: &Message, when_busy: WhenBusy) -> Result<(), Busy> {
    topology::check_rank(message.call, to, topology::job(message.call).size);
    let thread = thread::current();
    thread.check_free(message.call);
    send(to, message, when_busy)?;
    observe::record("am_request", Some(to), message.outgoing.payload.len());
    // After rather than before, so that the poll overlaps the message's flight.
    if when_busy == WhenBusy::Wait {
        progress::poll_after_request(thread);
    }
    Ok(())
}

#[inline(always)]
pub fn reply(token: &Token, message: Message, when_busy: WhenBusy) -> Result<(), Busy> {
    let message = message.of_class(Class::Reply);
    let Some((thread, _, peer)) = try_lane(Context::RequestHandler, token.source, &message) else {
        return reply_by_any_route(token, &message.copied_by_field(), when_busy);
    };
    thread.context.set(Context::Replied);
    peer.wake();
    Ok(())
}

#[inline(never)]
fn reply_by_any_route(token: &Token, message: &Message, when_busy: WhenBusy) -> Result<(), Busy> {
    token.check_may_reply(message.call);
    send(token.source, message, when_busy)?;
    token.note_reply();
    observe::record("am_reply", Some(token.source), message.outgoing.payload.len());
    Ok(())
}

#[inline(always)]
pub(super) fn send(to: Rank, message: &Message, when_busy: WhenBusy) -> Result<(), Busy> {
    if message.outgoing.envelope.category == Category::Long {
        long::send(to, message, when_busy)
    } else {
        transmit(to, message, when_busy)
    }
}
