//! The library's own messages. They use no index of the client's, and their arguments are 64-bit.

use once_cell::sync::OnceCell;

use super::Token;
use super::send::{self, Message, WhenBusy};
use super::thread;
use crate::error::fatal;
use crate::topology::Rank;
use crate::transport::{Busy, Class, HANDLER_LIMIT, HandlerId, Incoming, Ticket};

pub(super) const FIRST_ID: HandlerId = 256;
const IDS_PER_FAMILY: HandlerId = 24;

/// The layers that have messages. Each numbers its handlers from 0.
#[derive(Clone, Copy)]
pub enum Family {
    Core,
    Rma,
    Atomics,
    Vis,
    Coll,
    Upc,
    Am2,
    Tagged,
}

pub struct SystemHandler {
    id: HandlerId,
    /// What the message is for, in reports.
    name: &'static str,
    run: fn(&Token, Incoming),
}

static HANDLERS: [OnceCell<&'static SystemHandler>; HANDLER_LIMIT - FIRST_ID as usize] =
    [const { OnceCell::new() }; HANDLER_LIMIT - FIRST_ID as usize];

/// Each layer calls this during start-up, before any message can arrive.
pub fn register(handlers: &[&'static SystemHandler]) {
    for &handler in handlers {
        let fresh = HANDLERS[usize::from(handler.id - FIRST_ID)].set(handler).is_ok();
        assert!(fresh, "{} shares its number with another handler", handler.name);
    }
}

#[inline(always)]
pub(super) fn run(token: &Token, message: Incoming) {
    match HANDLERS.get(usize::from(token.handler - FIRST_ID)).and_then(OnceCell::get) {
        Some(handler) => (handler.run)(token, message),
        None => fatal!(
            "rank {} sent unknown system message {}: is it the same release?",
            token.source,
            token.handler
        ),
    }
}

/// A message has up to 8 words, and a payload of up to `MAX_MEDIUM` bytes. With 56 bytes or fewer in
/// all, it travels in one cache line. One to this rank runs before the call returns.
impl SystemHandler {
    pub const fn new(
        family: Family,
        number: HandlerId,
        name: &'static str,
        run: fn(&Token, Incoming),
    ) -> Self {
        assert!(number < IDS_PER_FAMILY);
        Self { id: FIRST_ID + family as HandlerId * IDS_PER_FAMILY + number, name, run }
    }

    #[inline(always)]
    fn message<'a>(&self, class: Class, words: &'a [u64], payload: &'a [u8]) -> Message<'a> {
        Message::medium(self.name, self.id, bytemuck::cast_slice(words), payload).of_class(class)
    }

    /// Sends a request. It polls only while it waits for room.
    #[inline]
    pub fn request(&self, to: Rank, words: &[u64], payload: &[u8]) {
        self.request_with(WhenBusy::Wait, to, words, payload).expect("a send that waits is never busy");
    }

    /// With [`WhenBusy::GiveUp`] this never polls, so the caller may hold a lock, unless `to` is itself.
    pub fn request_with(
        &self,
        when_busy: WhenBusy,
        to: Rank,
        words: &[u64],
        payload: &[u8],
    ) -> Result<(), Busy> {
        thread::current().check_free(self.name);
        send::transmit(to, &self.message(Class::Request, words, payload), when_busy)
    }

    pub fn reply(&self, token: &Token, words: &[u64], payload: &[u8]) {
        token.check_may_reply(self.name);
        self.send_piece(Class::Reply, token.source, words, payload);
        token.note_reply();
    }

    /// Sends one of the several messages that stand for a single request or reply.
    pub(super) fn send_piece(&self, class: Class, to: Rank, words: &[u64], payload: &[u8]) {
        send::transmit(to, &self.message(class, words, payload), WhenBusy::Wait)
            .expect("a send that waits is never busy");
    }
}

impl Incoming<'_> {
    /// The words that a system message was sent with.
    #[inline(always)]
    pub fn words<const COUNT: usize>(&self) -> [u64; COUNT] {
        if self.args.len() != 2 * COUNT {
            fatal!("rank {} sent a malformed system message {}", self.source, self.envelope.handler);
        }
        std::array::from_fn(|index| bytemuck::cast([self.args[2 * index], self.args[2 * index + 1]]))
    }
}

static COMPLETE: SystemHandler = SystemHandler::new(Family::Core, 0, "an acknowledgement", on_complete);

/// Replies by completing the ticket whose bits came in the request.
pub fn complete_remotely(token: &Token, ticket: u64) {
    COMPLETE.reply(token, &[ticket], &[]);
}

#[allow(unsafe_code)]
fn on_complete(_: &Token, message: Incoming) {
    let [ticket] = message.words();
    // SAFETY: our request carried these bits, and a request is answered once.
    unsafe { Ticket::from_bits(ticket) }.complete();
}

pub(super) fn install() {
    register(&[&COMPLETE]);
}
