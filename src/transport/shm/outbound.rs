//! Sending to a neighbour.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use once_cell::sync::OnceCell;

use super::pool::{Buffer, Pool};
use super::region::{INBOX_SLOTS, LANE_SLOTS, LANES, Lanes, Mailbox, Region};
use super::ring::{Full, Words, Writer};
use super::slot::{self, Header};
use crate::sys::{self, futex};
use crate::transport::{Busy, Class, Outgoing};

/// A sender asks for a lane after this many messages. Start-up and a barrier or two send fewer.
const LANE_THRESHOLD: u32 = 32;

/// This rank's way to one neighbour.
pub struct Peer {
    mailbox: &'static Mailbox,
    lanes: &'static Lanes,
    outlets: [Outlet; 2],
    pools: &'static [Pool; 2],
    my_index: u32,
}

struct Outlet {
    lane: OnceCell<Writer<'static, LANE_SLOTS>>,
    inbox: Writer<'static, INBOX_SLOTS>,
    sent_to_inbox: AtomicU32,
}

impl Peer {
    pub fn new(region: Region, index: usize, my_index: u32, pools: &'static [Pool; 2]) -> Self {
        let mailbox = region.mailbox(index);
        let outlets = mailbox.inbox.each_ref().map(|inbox| Outlet {
            lane: OnceCell::new(),
            inbox: Writer::new(inbox),
            sent_to_inbox: AtomicU32::new(0),
        });
        Self { mailbox, lanes: region.lanes(index), outlets, pools, my_index }
    }

    #[inline(always)]
    pub fn try_send(&self, message: &Outgoing) -> Result<(), Busy> {
        if let Some(lane) = self.outlets[message.envelope.class as usize].lane.get()
            && let Some(words) = slot::encode(Header::new(message, self.my_index), message)
        {
            lane.push(&words, sys::threaded()).map_err(|Full| Busy)?;
            self.wake();
            return Ok(());
        }
        self.try_send_otherwise(message)
    }

    #[inline(never)]
    fn try_send_otherwise(&self, message: &Outgoing) -> Result<(), Busy> {
        if !self.try_inline(message) {
            self.post(self.reserve(message.envelope.class, message.payload.len())?, message);
        }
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
        let words = slot::encode(Header::new(message, self.my_index), message);
        let sent = words.is_some_and(|words| self.push(message.envelope.class, &words).is_ok());
        if sent {
            self.wake();
        }
        sent
    }

    #[inline(always)]
    fn post(&self, buffer: Buffer, message: &Outgoing) {
        let (class, header) = (message.envelope.class, Header::new(message, self.my_index).pooled());
        buffer.fill(header, message);
        if self.push(class, &[header.0, buffer.id.into(), 0, 0, 0, 0, 0, 0]).is_err() {
            self.mailbox.spill[class as usize].push(buffer.id, buffer.spill_link());
        }
        self.wake();
    }

    #[inline(always)]
    fn push(&self, class: Class, words: &Words) -> Result<(), Full> {
        let outlet = &self.outlets[class as usize];
        if let Some(lane) = outlet.lane.get() {
            return lane.push(words, sys::threaded());
        }
        if outlet.sent_to_inbox.load(Relaxed) <= LANE_THRESHOLD {
            self.count_towards_lane(class);
        }
        outlet.inbox.push(words, true)
    }

    /// Lanes go first come, first served, and are kept.
    #[cold]
    fn count_towards_lane(&self, class: Class) {
        let outlet = &self.outlets[class as usize];
        if outlet.sent_to_inbox.fetch_add(1, Relaxed) != LANE_THRESHOLD {
            return;
        }
        let take_one = |granted| (granted < LANES as u32).then_some(granted + 1);
        if let Ok(lane) = self.mailbox.lanes_granted[class as usize].fetch_update(Relaxed, Relaxed, take_one)
        {
            outlet.lane.get_or_init(|| Writer::new(&self.lanes[class as usize][lane as usize]));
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
