//! The client's requests and replies: who may send one, and what follows it.

use super::send::{Message, WhenBusy, transmit};
use super::token::Token;
use super::{long, progress, thread};
use crate::tools::observe;
use crate::topology::Rank;
use crate::transport::{Busy, Category, Class};

/// Sends a client's request to `to`, a rank of the job.
#[inline(always)]
pub fn request(to: Rank, message: Message, when_busy: WhenBusy) -> Result<(), Busy> {
    let thread = thread::current();
    thread.check_free(message.call);
    send(to, &message, when_busy)?;
    observe::record("am_request", Some(to), message.outgoing.payload.len());
    // After rather than before, so that the poll overlaps the message's flight.
    if when_busy == WhenBusy::Wait {
        progress::poll_after_request(thread);
    }
    Ok(())
}

#[inline(always)]
pub fn reply(token: &Token, message: Message, when_busy: WhenBusy) -> Result<(), Busy> {
    token.check_may_reply(message.call);
    send(token.source, &message.of_class(Class::Reply), when_busy)?;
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
