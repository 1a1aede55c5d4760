//! From a message that has arrived to its handler.
#![allow(unsafe_code)]

use std::cell::Cell;

use super::thread::{self, Context};
use super::{client, system};
use crate::error::fatal;
use crate::segment::{self, Target};
use crate::topology::{self, Call, Rank};
use crate::transport::{Category, Class, Envelope, HandlerId, Incoming, Outgoing, shm};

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
        let entered = thread::current().enter_handler(class);
        client::run(&token, message);
        thread::current().leave_handler(entered);
    }
}

pub(super) struct Dispatcher;

impl shm::Recipient for Dispatcher {
    /// The library's own layers do too much between an arrival and its answer.
    #[inline(always)]
    fn answers_promptly(handler: HandlerId) -> bool {
        handler < system::FIRST_ID
    }

    #[inline(always)]
    fn deliver(mut message: Incoming) {
        let token = Token::new(message.source, message.envelope);
        if token.category.is_long() {
            message.payload = place_long(&token, message.envelope, message.payload);
        }
        let thread = thread::current();
        let entered = thread.enter_handler(token.class);
        if token.handler < system::FIRST_ID {
            client::run(&token, message);
        } else {
            let Incoming { source, envelope, args, payload } = message;
            system::run(&token, Incoming { source, envelope: envelope.copied_by_field(), args, payload });
        }
        thread.leave_handler(entered);
    }
}

/// Delivery for the paths where a call costs nothing that matters.
#[inline(never)]
pub(super) fn dispatch(message: Incoming) {
    <Dispatcher as shm::Recipient>::deliver(message);
}

/// A Long's payload in our segment, after copying it there if it was `carried` in the message.
#[inline(always)]
fn place_long<'a>(token: &Token, Envelope { len, dest, .. }: Envelope, carried: &[u8]) -> &'a mut [u8] {
    if len == 0 {
        return &mut [];
    }
    let me = Target::primordial(topology::get().rank);
    if segment::find(me, dest, len).is_none() {
        segment::out_of_bounds(token.call(), me, dest, len);
    }
    // SAFETY: the range is inside our segment, which the client has given over to this message.
    // What is carried is `len` bytes or none.
    unsafe {
        if !carried.is_empty() {
            crate::sys::memory::copy(carried.as_ptr(), dest as *mut u8, carried.len());
        }
        std::slice::from_raw_parts_mut(dest as *mut u8, len)
    }
}

/// Runs a message to this rank at once. The handler gets a copy, which it may change.
pub(super) fn loop_back(Outgoing { envelope, args, payload }: &Outgoing) {
    let deliver = |copy: &mut [u8]| {
        copy.copy_from_slice(payload);
        dispatch(Incoming { source: topology::get().rank, envelope: *envelope, args, payload: copy });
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
