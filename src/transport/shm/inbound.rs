//! Receiving one class of messages from the neighbours.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::Mutex;

use super::region::{INBOX_SLOTS, LANE_SLOTS, LANES, Region};
use super::ring::{Reader, Words};
use super::slot::{self, Header};
use super::spill::Spill;
use crate::sys;
use crate::transport::{Class, Incoming};

/// The most messages that one poll takes from one lane, from the inbox or from the spill. Every
/// poll visits them all, so none starves.
const BURST: usize = 32;

pub struct Inbound {
    lanes_granted: &'static AtomicU32,
    spill: &'static Spill,
    has_backlog: AtomicBool,
    inbox: Reader<'static, INBOX_SLOTS>,
    lanes: [Reader<'static, LANE_SLOTS>; LANES],
    /// Spilled buffers that were taken off the shared list and await their turn, oldest first.
    backlog: Mutex<VecDeque<u32>>,
    class: Class,
    region: Region,
    neighbours: &'static [u32],
}

impl Inbound {
    pub fn new(region: Region, my_index: usize, class: Class, neighbours: &'static [u32]) -> Self {
        let mailbox = region.mailbox(my_index);
        Self {
            lanes_granted: &mailbox.lanes_granted[class as usize],
            spill: &mailbox.spill[class as usize],
            has_backlog: AtomicBool::new(false),
            inbox: Reader::new(&mailbox.inbox[class as usize]),
            lanes: region.lanes(my_index)[class as usize].each_ref().map(Reader::new),
            backlog: Mutex::default(),
            class,
            region,
            neighbours,
        }
    }

    #[inline(always)]
    fn open_lanes(&self) -> impl Iterator<Item = &Reader<'static, LANE_SLOTS>> {
        self.lanes.iter().take(self.lanes_granted.load(Relaxed) as usize)
    }

    #[inline(always)]
    fn has_spilled(&self) -> bool {
        !self.spill.is_empty() || self.has_backlog.load(Relaxed)
    }

    #[inline(always)]
    pub fn has_arrivals(&self) -> bool {
        self.open_lanes().any(Reader::is_ready) || self.inbox.is_ready() || self.has_spilled()
    }

    /// Delivers a bounded number of messages, and says whether there were any.
    #[inline(always)]
    pub fn drain(&self, deliver: impl Fn(Incoming) + Copy) -> bool {
        let mut any = false;
        for lane in self.open_lanes() {
            any |= self.burst(|| lane.pop(sys::threaded()), deliver);
        }
        if self.inbox.is_ready() || self.has_spilled() {
            any |= self.drain_shared(deliver);
        }
        any
    }

    #[inline(never)]
    fn drain_shared(&self, deliver: impl Fn(Incoming) + Copy) -> bool {
        self.burst(|| self.inbox.pop(sys::threaded()), deliver) | self.burst(|| self.pop_spilled(), deliver)
    }

    #[inline(always)]
    fn burst(&self, next: impl Fn() -> Option<Words>, deliver: impl Fn(Incoming)) -> bool {
        for count in 0..BURST {
            let Some(mut words) = next() else { return count > 0 };
            let header = Header(words[0]);
            let source = self.neighbours[header.sender()];
            let mut buffer = header.is_pooled().then(|| self.region.buffer(words[1] as u32));
            deliver(match &mut buffer {
                Some(buffer) => buffer.open(header, self.class, source),
                None => slot::decode(&mut words, self.class, source),
            });
            if let Some(buffer) = buffer {
                buffer.free();
            }
        }
        true
    }

    /// The oldest spilled message, as the slot that it would have had.
    fn pop_spilled(&self) -> Option<Words> {
        if !self.has_spilled() {
            return None;
        }
        let mut backlog = self.backlog.lock();
        if backlog.is_empty() {
            self.spill
                .take_all(|id| self.region.buffer(id).spill_link())
                .for_each(|id| backlog.push_front(id));
        }
        let id = backlog.pop_front()?;
        self.has_backlog.store(!backlog.is_empty(), Relaxed);
        Some([self.region.buffer(id).header().0, id.into(), 0, 0, 0, 0, 0, 0])
    }
}
