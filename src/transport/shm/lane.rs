//! Getting and giving up one of a neighbour's lanes, so that they go to its busiest senders.
//!
//! The receiver takes no part: to it, a lane's new messages simply follow the old ones.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use parking_lot::Mutex;

use super::memory::{self, LANE_SLOTS, LANE_WANTED, LANES, Lane, QueueMemory};
use super::ring::Ring;
use crate::sys;

/// A sender first looks for a lane after this many messages. Start-up and a barrier or two send fewer.
const FIRST_LOOK: u32 = 32;
/// It looks again after each this many. Looking takes cache lines from the lanes' holders.
const LOOK_INTERVAL: u32 = 256;
/// A lane that carries less than this from one look to the next is asked for.
const QUIET: u64 = LOOK_INTERVAL as u64 / 4;

/// This rank's standing with the lanes of one neighbour.
pub struct Tenancy {
    held: AtomicPtr<Lane>,
    sent_without: AtomicU32,
    /// What each lane had carried at the last look. `held` changes only under this lock.
    carried: Mutex<[u64; LANES]>,
    memory: QueueMemory,
    neighbour: usize,
}

impl Tenancy {
    pub fn new(memory: QueueMemory, neighbour: usize) -> Self {
        let (held, sent_without, carried) = (AtomicPtr::default(), 0.into(), Mutex::default());
        Self { held, sent_without, carried, memory, neighbour }
    }

    /// The lane that this rank holds, by class.
    #[inline]
    pub fn lane(&self) -> Option<&'static Lane> {
        // Acquire "held": passes on to this thread what `try_take` has seen.
        let held = self.held.load(Acquire);
        // SAFETY: it is null, or a lane in memory that is never unmapped.
        unsafe { held.as_ref() }
    }

    /// Counts a message that goes without a lane. Threads may lose each other's counts.
    #[inline(always)]
    pub fn count_message(&self, my_index: u32) {
        let sent = self.sent_without.load(Relaxed);
        self.sent_without.store(sent.wrapping_add(1), Relaxed);
        if sent % LOOK_INTERVAL == FIRST_LOOK {
            self.look_for_lane(my_index, sent == FIRST_LOOK);
        }
    }

    #[cold]
    fn look_for_lane(&self, my_index: u32, is_first_look: bool) {
        let Some(mut carried) = self.carried.try_lock().filter(|_| self.lane().is_none()) else { return };
        let (mailbox, lanes) = (self.memory.mailbox(self.neighbour), self.memory.lanes(self.neighbour));
        // What the last holder has left unread would count against this sender's 512 messages.
        let has_room = |lane: &Lane| lane.iter().all(|ring| ring.unreleased() <= LANE_SLOTS as u64 / 4);
        let take = |&index: &usize| {
            (index >= memory::lanes_in_use(mailbox.status.load(Relaxed)) || has_room(&lanes[index]))
                && mailbox.holders[index].try_take(my_index, sys::threaded())
        };
        if let Some(index) = (0..LANES).find(take) {
            let add = |status| (memory::lanes_in_use(status) <= index).then_some(status + 1);
            while mailbox.status.fetch_update(Relaxed, Relaxed, add).is_ok() {}
            // Release "held".
            return self.held.store(ptr::from_ref(&lanes[index]).cast_mut(), Release);
        }
        for ((lane, holder), carried) in lanes.iter().zip(&mailbox.holders).zip(&mut *carried) {
            let before = std::mem::replace(carried, lane.iter().map(Ring::pushed).sum());
            if !is_first_look
                && *carried - before < QUIET
                && let Some(holder) = holder.ask()
            {
                // Release "asked": pairs with `Inbound::attend_to_flags`.
                self.memory.mailbox(holder).status.fetch_or(LANE_WANTED, Release);
            }
        }
    }

    pub fn give_up_if_wanted(&self) {
        let holders = &self.memory.mailbox(self.neighbour).holders;
        let _alone = self.carried.lock();
        let mut lanes = self.memory.lanes(self.neighbour).iter().zip(holders);
        let held = lanes.find(|&(lane, _)| ptr::eq(lane, self.held.load(Relaxed)));
        if let Some((_, holder)) = held.filter(|(_, holder)| holder.is_wanted()) {
            self.held.store(ptr::null_mut(), Relaxed);
            // A whole interval away, so that the sender that asked looks first.
            self.sent_without.store(FIRST_LOOK + 1, Relaxed);
            holder.give_up(sys::threaded());
        }
    }
}
