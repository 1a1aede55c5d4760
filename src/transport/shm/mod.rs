//! The transport between the ranks of a neighbourhood.
//!
//! Each rank has, for requests and again for replies, an inbox that any neighbour may write, a few
//! single-writer lanes for its busiest senders, and a spill list for when a ring is full.

mod inbound;
mod outbound;
mod pool;
mod region;
mod ring;
mod slot;
mod spill;

use std::io;
// `ring` and `spill` take their atomics from here, so that the models can give them loom's.
use std::sync::atomic;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::{Accept, Class, Incoming};
use crate::sys::{futex, memory::SharedFile};
use crate::topology::{Rank, Topology};
use inbound::Inbound;
pub use outbound::Peer;
pub use pool::Buffer;
use pool::Pool;
use region::{Mailbox, Region};
pub use slot::{MAX_NEIGHBOURS, fits as fits_in_slot};

pub struct SharedMemory {
    requests: Inbound,
    replies: Inbound,
    /// By job rank. Nothing for this rank itself, nor for those outside the neighbourhood.
    peers: Box<[Option<Box<Peer>>]>,
    mailbox: &'static Mailbox,
}

impl SharedMemory {
    /// Every neighbour passes the same new `file`. Messages may be sent at once.
    pub fn open(file: &SharedFile, topology: &'static Topology) -> io::Result<Self> {
        let (neighbours, my_index) = (&*topology.neighbourhood.members, topology.neighbourhood.my_index);
        let me = my_index as usize;
        let region = Region::map(file, neighbours.len())?;
        let pools =
            Box::leak(Box::new([Class::Request, Class::Reply].map(|class| Pool::new(region, me, class))));

        let mut peers: Box<[_]> = (0..topology.size).map(|_| None).collect();
        for (index, &rank) in neighbours.iter().enumerate().filter(|&(index, _)| index != me) {
            peers[rank as usize] = Some(Box::new(Peer::new(region, index, my_index, pools)));
        }
        Ok(Self {
            requests: Inbound::new(region, me, Class::Request, neighbours),
            replies: Inbound::new(region, me, Class::Reply, neighbours),
            peers,
            mailbox: region.mailbox(me),
        })
    }

    #[inline(always)]
    pub fn peer(&self, rank: Rank) -> Option<&Peer> {
        self.peers.get(rank as usize)?.as_deref()
    }

    /// A hint that `poll` would deliver something. It writes nothing.
    #[inline(always)]
    pub fn has_arrivals(&self, accept: Accept) -> bool {
        self.replies.has_arrivals() || accept == Accept::Everything && self.requests.has_arrivals()
    }

    /// Delivers a bounded number of messages, and says whether there were any.
    #[inline(always)]
    pub fn poll(&self, accept: Accept, deliver: impl Fn(Incoming) + Copy) -> bool {
        self.replies.drain(deliver) | (accept == Accept::Everything && self.requests.drain(deliver))
    }

    /// Sleeps until a neighbour calls [`Peer::wake`], for `timeout` at most. `has_work` has the
    /// last look, once no wake-up can be missed.
    pub fn sleep(&self, timeout: Duration, has_work: impl FnOnce() -> bool) {
        let Mailbox { may_sleep, asleep, .. } = self.mailbox;
        // A sender that has yet to see this flag costs us one timeout, once.
        if may_sleep.load(Relaxed) == 0 {
            may_sleep.store(1, Relaxed);
        }
        asleep.0.store(1, Relaxed);
        // Pairs with the fence in `Peer::wake`.
        atomic::fence(SeqCst);
        if !has_work() {
            futex::wait(&asleep.0, 1, Some(timeout));
        }
    }
}
