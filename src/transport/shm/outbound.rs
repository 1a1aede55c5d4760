//! Sending to a neighbour.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, fence};

use once_cell::sync::OnceCell;

use super::memory::{self, INBOX_SLOTS, LANE_SLOTS, LANES, Lanes, Mailbox, QueueMemory};
use super::pool::{Buffer, Pool};
use super::ring::{Fill, Full, Writer};
use super::slot::{Header, Inline, Pooled};
use crate::sys::{self, futex, processor::prefetch_for_write};
use crate::transport::{Busy, Class, Outgoing};

/// A sender asks for a lane after this many messages. Start-up and a barrier or two send fewer.
const LANE_THRESHOLD: u32 = 32;

const STREAM_LEAD: u64 = 8;
const NO_ANSWER: u8 = u8::MAX;

/// The slot that follows this rank's latest answer to anyone, until it is used as a hint.
static AFTER_LAST_ANSWER: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());

/// Starts to take that slot's line from its reader. It pays about one line transfer before the send.
#[inline(always)]
pub fn expect_to_answer_as_last_time() {
    let line = AFTER_LAST_ANSWER.load(Relaxed);
    if !line.is_null() {
        prefetch_for_write(line);
        AFTER_LAST_ANSWER.store(std::ptr::null_mut(), Relaxed);
    }
}

/// This rank's way to one neighbour. Arrays are indexed by [`Class`].
pub struct Peer {
    lane: OnceCell<[Writer<'static, LANE_SLOTS>; 2]>,
    mailbox: &'static Mailbox,
    my_index: u32,
    /// The class of the last small message sent since this neighbour was last heard from.
    last_answer: AtomicU8,
    sent_to_inbox: AtomicU32,
    inbox: [Writer<'static, INBOX_SLOTS>; 2],
    lanes: &'static Lanes,
    pools: &'static [Pool; 2],
}

impl Peer {
    pub fn new(memory: QueueMemory, index: usize, my_index: u32, pools: &'static [Pool; 2]) -> Self {
        let (mailbox, lanes) = (memory.mailbox(index), memory.lanes(index));
        let inbox = mailbox.inbox.each_ref().map(Writer::new);
        Self {
            lane: OnceCell::new(),
            mailbox,
            my_index,
            last_answer: AtomicU8::new(NO_ANSWER),
            sent_to_inbox: AtomicU32::new(0),
            inbox,
            lanes,
            pools,
        }
    }

    /// Sends a small message down this sender's lane, and says whether it could. This is the part of
    /// [`Peer::try_send`] that is worth having inline.
    #[inline(always)]
    pub fn try_lane(&self, message: Outgoing) -> bool {
        let (Some(lane), Some(inline)) = (self.lane.get(), Inline::new(message)) else { return false };
        let header = Header::new(&message, self.my_index);
        let class = message.envelope.class;
        if lane[class as usize].push(header.0, inline, sys::threaded()).is_err() {
            return false;
        }
        // A store that misses holds up every store behind it, so a stream asks for its lines early.
        // In a ping-pong that would only make the reader miss on its next slot.
        if self.last_answer.load(Relaxed) == class as u8 {
            prefetch_for_write(lane[class as usize].line(STREAM_LEAD));
        } else {
            self.last_answer.store(class as u8, Relaxed);
            AFTER_LAST_ANSWER.store(lane[class as usize].line(0).cast_mut(), Relaxed);
        }
        self.wake();
        true
    }

    /// Called as messages from this neighbour arrive. If its last ones were answered these probably
    /// will be, and getting the line for a prompt answer can overlap the handler.
    #[inline(always)]
    pub(super) fn note_arrival(&self, answer_is_prompt: bool) {
        let class = usize::from(self.last_answer.load(Relaxed));
        if let Some(writer) = self.lane.get().and_then(|lane| lane.get(class)) {
            if answer_is_prompt {
                prefetch_for_write(writer.line(0));
            }
            self.last_answer.store(NO_ANSWER, Relaxed);
        }
    }

    #[inline(always)]
    pub fn try_send(&self, message: &Outgoing) -> Result<(), Busy> {
        if self.try_inline(message) {
            return Ok(());
        }
        // A full lane has its sender's share already, and waiting for it is faster than spilling.
        if self.lane.get().is_some() && Inline::new(*message).is_some() {
            return Err(Busy);
        }
        self.post(self.reserve(message.envelope.class, message.payload.len())?, message);
        Ok(())
    }

    /// Takes a buffer for a payload of `len` bytes. With it, sending cannot fail.
    #[inline(always)]
    pub fn reserve(&self, class: Class, len: usize) -> Result<Buffer, Busy> {
        self.pools[class as usize].acquire(len).ok_or(Busy)
    }

    /// Sends `message`, whose payload may lie in `buffer` already.
    pub fn send_reserved(&self, buffer: Buffer, message: &Outgoing) {
        if self.try_inline(message) { buffer.free() } else { self.post(buffer, message) }
    }

    #[inline(always)]
    fn try_inline(&self, message: &Outgoing) -> bool {
        let Some(inline) = Inline::new(*message) else { return false };
        let sent = self.push(message.envelope.class, Header::new(message, self.my_index), inline).is_ok();
        if sent {
            self.wake();
        }
        sent
    }

    #[inline(always)]
    fn post(&self, buffer: Buffer, message: &Outgoing) {
        let (class, header) = (message.envelope.class, Header::new(message, self.my_index).pooled());
        // The slot's line travels while the payload is copied.
        if let Some(lane) = self.lane.get() {
            prefetch_for_write(lane[class as usize].line(0));
        }
        buffer.fill(header, message);
        if self.push(class, header, Pooled(buffer.id)).is_err()
            && self.mailbox.spill[class as usize].push(buffer.id, buffer.spill_link())
        {
            self.mailbox.status.fetch_or(memory::spill_flag(class), Release);
        }
        self.wake();
        self.pools[class as usize].warm_next(message.payload.len());
    }

    #[inline(always)]
    fn push(&self, class: Class, header: Header, body: impl Fill) -> Result<(), Full> {
        if let Some(lane) = self.lane.get() {
            return lane[class as usize].push(header.0, body, sys::threaded());
        }
        if self.sent_to_inbox.load(Relaxed) <= LANE_THRESHOLD {
            self.count_towards_lane();
        }
        self.inbox[class as usize].push(header.0, body, true)
    }

    /// Lanes go first come, first served, and are kept.
    #[cold]
    fn count_towards_lane(&self) {
        if self.sent_to_inbox.fetch_add(1, Relaxed) != LANE_THRESHOLD {
            return;
        }
        let take_one = |status| (memory::lanes_granted(status) < LANES).then_some(status + 1);
        if let Ok(before) = self.mailbox.status.fetch_update(Relaxed, Relaxed, take_one) {
            self.lane.get_or_init(|| self.lanes[memory::lanes_granted(before)].each_ref().map(Writer::new));
        }
    }

    /// Rouses the neighbour if it sleeps. Call it after any store that the neighbour may be waiting for.
    #[inline(always)]
    pub fn wake(&self) {
        #[cold]
        #[inline(never)]
        fn ring(asleep: &AtomicU32) {
            // Pairs with the fence in `sleep`: it sees our store, or we see its flag.
            fence(SeqCst);
            if asleep.load(Relaxed) != 0 && asleep.swap(0, Relaxed) != 0 {
                futex::wake(asleep, i32::MAX);
            }
        }
        if self.mailbox.may_sleep.load(Relaxed) != 0 {
            ring(&self.mailbox.asleep.0);
        }
    }
}
