//! Receiving from the neighbours.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use parking_lot::Mutex;

use super::memory::{self, LANES, Lanes, Mailbox, QueueMemory};
use super::outbound::Peer;
use super::ring::{LAP_BIT, Reader, Ring};
use super::slot::{self, Header};
use crate::sys;
use crate::transport::{Accept, Category, Class, HandlerId, Incoming};

/// The most messages that one poll takes from one ring or spill list. Every poll visits them all,
/// so none starves.
const BURST: usize = 32;

/// Where arrivals go. A type rather than a closure, so that delivery is compiled into the decoder.
pub trait Recipient {
    /// Whether an answer to this handler's messages tends to follow within one line transfer.
    fn answers_promptly(handler: HandlerId) -> bool;
    fn deliver(message: Incoming);
}

/// By job rank. Nothing for this rank itself, nor for those outside the neighbourhood.
pub type Peers = Box<[Option<Box<Peer>>]>;

/// Arrays of two are indexed by [`Class`].
pub struct Inbound {
    pub mailbox: &'static Mailbox,
    lanes: &'static Lanes,
    inbox_readers: [Reader; 2],
    lane_readers: [[Reader; 2]; LANES],
    /// Spilled buffers that were taken off the shared list and await their turn, oldest first.
    backlog: [Mutex<VecDeque<u32>>; 2],
    memory: QueueMemory,
    neighbours: &'static [u32],
    pub(super) peers: Peers,
}

#[inline(always)]
fn readiness<const SLOTS: usize>(readers: &[Reader; 2], rings: &[Ring<SLOTS>; 2]) -> u64 {
    readers[0].readiness(&rings[0]) | readers[1].readiness(&rings[1])
}

impl Inbound {
    pub fn new(memory: QueueMemory, my_index: usize, neighbours: &'static [u32], peers: Peers) -> Self {
        Self {
            mailbox: memory.mailbox(my_index),
            lanes: memory.lanes(my_index),
            inbox_readers: Default::default(),
            lane_readers: Default::default(),
            backlog: Default::default(),
            memory,
            neighbours,
            peers,
        }
    }

    /// A hint that a poll for everything would deliver something. It writes nothing.
    #[inline(always)]
    pub fn has_arrivals(&self) -> bool {
        let status = self.mailbox.status.load(Relaxed) as usize;
        if status > LANES {
            return true;
        }
        let mut ready = readiness(&self.inbox_readers, &self.mailbox.inbox);
        for lane in 0..status {
            ready |= readiness(&self.lane_readers[lane], &self.lanes[lane]);
        }
        ready & LAP_BIT != 0
    }

    /// Delivers a bounded number of messages, and says whether there were any.
    #[inline(always)]
    pub fn drain<To: Recipient>(&self, accept: Accept) -> bool {
        let status = self.mailbox.status.load(Relaxed);
        let mut any = false;
        for (readers, rings) in self.lane_readers.iter().zip(self.lanes).take(memory::lanes_granted(status)) {
            any |= self.drain_pair::<To, _>(readers, rings, accept);
        }
        any |= self.drain_pair::<To, _>(&self.inbox_readers, &self.mailbox.inbox, accept);
        if status as usize > LANES {
            any |= self.drain_spill::<To>(Class::Reply);
            any |= accept == Accept::Everything && self.drain_spill::<To>(Class::Request);
        }
        any
    }

    #[inline(always)]
    fn drain_pair<To: Recipient, const SLOTS: usize>(
        &self,
        readers: &[Reader; 2],
        rings: &[Ring<SLOTS>; 2],
        accept: Accept,
    ) -> bool {
        let mut any = false;
        for class in [Class::Reply, Class::Request] {
            let (reader, ring) = (&readers[class as usize], &rings[class as usize]);
            if reader.readiness(ring) & LAP_BIT != 0
                && (class == Class::Reply || accept == Accept::Everything)
            {
                self.drain_ring::<To, _>(reader, ring, class);
                any = true;
            }
        }
        any
    }

    #[inline(never)]
    fn drain_ring<To: Recipient, const SLOTS: usize>(
        &self,
        reader: &Reader,
        ring: &Ring<SLOTS>,
        class: Class,
    ) {
        for count in 0..BURST {
            let Some(mut words) = reader.pop(ring, sys::threaded()) else { return };
            let header = Header(words[0]);
            let source = self.neighbours[header.sender()];
            if count == 0
                && let Some(Some(peer)) = self.peers.get(source as usize)
            {
                peer.note_arrival(To::answers_promptly(header.handler()));
            }
            // An arm for each category, so that each is compiled with its layout known.
            match header.category() {
                _ if header.is_pooled() => self.open_pooled::<To>(header, words[1] as u32, class),
                Category::Short => To::deliver(slot::decode(&mut words, Category::Short, class, source)),
                Category::Medium => To::deliver(slot::decode(&mut words, Category::Medium, class, source)),
                Category::Long => To::deliver(slot::decode(&mut words, Category::Long, class, source)),
                Category::PlacedLong => {
                    To::deliver(slot::decode(&mut words, Category::PlacedLong, class, source))
                }
            }
        }
    }

    #[cold]
    fn drain_spill<To: Recipient>(&self, class: Class) -> bool {
        let spilled = std::iter::from_fn(|| self.pop_spilled(class)).take(BURST);
        spilled.map(|id| self.open_pooled::<To>(self.memory.buffer(id).header(), id, class)).count() > 0
    }

    /// The flag stays up while there is a backlog. It is lowered before the list is looked at, so a
    /// sender that then finds the list empty raises it again.
    fn pop_spilled(&self, class: Class) -> Option<u32> {
        let (status, flag) = (&self.mailbox.status, memory::spill_flag(class));
        let mut backlog = self.backlog[class as usize].lock();
        if backlog.is_empty() && status.load(Relaxed) & flag != 0 {
            status.fetch_and(!flag, Acquire);
            let listed =
                self.mailbox.spill[class as usize].take_all(|id| self.memory.buffer(id).spill_link());
            listed.for_each(|id| backlog.push_front(id));
            if !backlog.is_empty() {
                status.fetch_or(flag, Relaxed);
            }
        }
        backlog.pop_front()
    }

    #[inline(never)]
    fn open_pooled<To: Recipient>(&self, header: Header, id: u32, class: Class) {
        let mut buffer = self.memory.buffer(id);
        To::deliver(buffer.open(header, class, self.neighbours[header.sender()]));
        buffer.free();
    }
}
