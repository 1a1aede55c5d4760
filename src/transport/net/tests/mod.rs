//! The transport on the simulated fabric.

mod frames;
mod limits;
mod traffic;

use super::simulated::{self, Conditions};
use super::{Network, Rdma, Sender};
use crate::topology::Rank;
use crate::transport::fabric::{Direction, RemoteKey};
use crate::transport::{Accept, Busy, Category, Class, Counter, Envelope, Incoming, Outgoing, Ticket};

/// Sockets that lose no time and refuse nothing.
const IDEAL: Conditions = Conditions {
    seed: 0,
    longest_delay: 0,
    refusals: 0,
    offloads: false,
    receives: 64,
    throttle: None,
    batches: true,
};

/// One thread of a rank.
struct Client<'a> {
    network: &'a Network,
    sender: Sender,
}

impl<'a> Client<'a> {
    fn new(network: &'a Network, thread: usize) -> Self {
        Self { network, sender: Sender::with_outbox(thread % super::outbox::OUTBOXES) }
    }

    fn send(&self, to: Rank, class: Class, args: &[i32], payload: &[u8]) -> Result<(), Busy> {
        let envelope =
            Envelope { class, category: Category::Medium, handler: 200, len: payload.len(), dest: 0 };
        self.network.try_send(&self.sender, to, &Outgoing { envelope, args, payload })
    }

    /// The local bytes must outlive the count.
    fn transfer(
        &self,
        direction: Direction,
        (peer, key, offset): (Rank, RemoteKey, usize),
        local: &mut [u8],
        count: &'static Counter,
    ) -> bool {
        let (local, len) = (local.as_mut_ptr() as usize, local.len());
        let rdma = Rdma { direction, peer, key, offset, local, len, is_fleeting: false };
        // SAFETY: each test keeps its memory until the count is zero, or stops polling.
        unsafe { self.network.try_transfer(&self.sender, rdma, count.ticket()) }
            .map_err(Ticket::complete)
            .is_ok()
    }

    /// As the client's own poll.
    fn poll(&self, accept: Accept, deliver: impl FnMut(Incoming)) -> bool {
        self.network.flush(&self.sender);
        self.network.poll(&self.sender, accept, deliver)
    }

    /// The number of messages that have arrived.
    fn receive_all(&self) -> usize {
        let mut count = 0;
        while self.poll(Accept::Everything, |_| count += 1) {}
        count
    }
}

fn counter() -> &'static Counter {
    Box::leak(Box::default())
}

/// A segment of zeros that stays registered.
fn segment(network: &Network, len: usize) -> (*mut [u8], RemoteKey) {
    let memory = Box::into_raw(vec![0u8; len].into_boxed_slice());
    // SAFETY: the memory is never freed, and is read only through `contents`.
    let registration =
        unsafe { network.register(memory.cast::<u8>() as usize, len) }.expect("no limit is set");
    (memory, std::mem::ManuallyDrop::new(registration).key)
}

fn contents(segment: *mut [u8]) -> Vec<u8> {
    // SAFETY: it came from `segment`, and no thread is in a poll.
    unsafe { &*segment }.to_vec()
}
