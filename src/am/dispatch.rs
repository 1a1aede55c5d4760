//! From a message that has arrived to its handler.
#![allow(unsafe_code)]

use std::cell::Cell;

use super::thread::{self, Context};
use super::{client, system};
use crate::error::fatal;
use crate::segment;
use crate::tools::observe;
use crate::topology::{self, Call, Rank};
use crate::transport::{Category, Class, Envelope, HandlerId, Incoming, Outgoing};

/// What a handler knows of its message, and its right to reply.
pub struct Token {
    pub source: Rank,
    pub class: Class,
    pub category: Category,
    pub handler: HandlerId,
    replied: Cell<bool>,
}

impl Token {
    fn new(source: Rank, Envelope { class, category, handler, .. }: Envelope) -> Self {
        Self { source, class, category, handler, replied: Cell::new(false) }
    }

    /// The call that sent this message.
    pub fn call(&self) -> Call {
        match (self.class, self.category) {
            (Class::Request, Category::Short) => "a RequestShort",
            (Class::Request, Category::Medium) => "a RequestMedium",
            (Class::Request, _) => "a RequestLong",
            (Class::Reply, Category::Short) => "a ReplyShort",
            (Class::Reply, Category::Medium) => "a ReplyMedium",
            (Class::Reply, _) => "a ReplyLong",
        }
    }

    /// Ends the job unless the handler may reply now.
    #[inline(always)]
    pub(super) fn check_may_reply(&self, call: Call) {
        let thread = thread::current();
        if thread.context.get() != Context::RequestHandler {
            thread.refuse(call);
        }
        if self.replied.get() {
            self.refuse_second_reply(call);
        }
    }

    #[cold]
    #[inline(never)]
    fn refuse_second_reply(&self, call: Call) -> ! {
        let Self { handler, source, .. } = self;
        fatal!("{call}: a second reply from handler {handler} to rank {source}: a request allows one reply")
    }

    #[inline(always)]
    pub(super) fn note_reply(&self) {
        self.replied.set(true);
    }

    /// From inside a system handler, runs the client's handler `index` as a Medium reply from the same source.
    pub fn run_client_medium(&self, index: u8, args: &[i32], payload: &mut [u8]) {
        let (class, handler) = (Class::Reply, index.into());
        let envelope = Envelope { class, category: Category::Medium, handler, len: payload.len(), dest: 0 };
        let token = Self::new(self.source, envelope);
        let message = Incoming { source: self.source, envelope, args, payload };
        thread::current().in_handler(class, || client::run(&token, message));
    }
}

#[inline(always)]
pub(super) fn dispatch(mut message: Incoming) {
    let Envelope { class, category, handler, len, dest } = message.envelope;
    let token = Token::new(message.source, message.envelope);
    if category.is_long() && len > 0 {
        let place = segment::own(token.call(), 0, dest, len);
        // SAFETY: the range is inside our segment, which the client has given over to this message.
        // A carried payload is in transport memory, and is `len` bytes long.
        message.payload = unsafe {
            if category == Category::Long {
                crate::sys::memory::copy(message.payload.as_ptr(), place, len);
            }
            std::slice::from_raw_parts_mut(place, len)
        };
    }
    thread::current().in_handler(class, || {
        if handler < system::FIRST_ID {
            observe::record("am_handler", Some(token.source), len);
            client::run(&token, message);
        } else {
            system::run(&token, message);
        }
    });
}

/// [`dispatch`] for the paths where a call costs nothing that matters.
#[inline(never)]
pub(super) fn dispatch_out_of_line(message: Incoming) {
    dispatch(message);
}

/// Runs a message to this rank at once. The handler gets a copy, which it may change.
pub(super) fn loop_back(Outgoing { envelope, args, payload }: &Outgoing) {
    let deliver = |copy: &mut [u8]| {
        copy.copy_from_slice(payload);
        dispatch_out_of_line(Incoming {
            source: topology::get().rank,
            envelope: *envelope,
            args,
            payload: copy,
        });
    };
    let mut small = [0u128; 4];
    if payload.len() <= size_of_val(&small) {
        return deliver(&mut bytemuck::cast_slice_mut(&mut small)[..payload.len()]);
    }
    let thread = thread::current();
    let mut large = thread.take_buffer(payload.len());
    deliver(&mut bytemuck::cast_slice_mut(&mut large)[..payload.len()]);
    thread.put_buffer(large);
}
