//! Posted receives, and the messages that have arrived and await their handlers.
//!
//! Requests and replies share the receives. So that replies always get through, messages that cannot
//! be delivered now are copied out once they hold half of the buffers; credits bound those copies.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::time::Duration;

use super::buffers::{Buffer, Contexts};
use super::delay::Delay;
use super::endpoint::Endpoint;
use super::library::Errno;
use super::wire::{Header, LARGEST_FRAME};
use crate::transport::{Accept, Incoming};

enum Storage {
    Receive(Buffer),
    Copy(Box<[u64]>),
}

pub struct Arrival {
    pub header: Header,
    pub frame_len: usize,
    storage: Storage,
}

impl Arrival {
    /// Nothing, if the frame only returns credits.
    pub fn message(&mut self) -> Option<Incoming<'_>> {
        self.header.message(match &mut self.storage {
            Storage::Receive(buffer) => buffer.bytes(self.frame_len),
            Storage::Copy(words) => &mut bytemuck::cast_slice_mut(words)[..self.frame_len],
        })
    }

    /// Moves the frame to the heap, and its receive buffer to `idle`.
    fn copy_out(&mut self, idle: &mut Vec<Buffer>) {
        let Storage::Receive(buffer) = &mut self.storage else { return };
        let copy =
            Storage::Copy(bytemuck::cast_slice(buffer.bytes(self.frame_len.next_multiple_of(8))).into());
        if let Storage::Receive(buffer) = std::mem::replace(&mut self.storage, copy) {
            idle.push(buffer);
        }
    }
}

pub struct Inbox {
    posted: Contexts<Buffer>,
    idle: Vec<Buffer>,
    /// How many buffers may be neither posted nor idle for longer than one poll.
    spare: usize,
    /// Buffers whose messages are with their handlers.
    lent: usize,
    requests: VecDeque<Arrival>,
    /// Credits queue with the replies: a rank that takes no replies may then ask for no more.
    replies: VecDeque<Arrival>,
    delay: Option<Delay<Arrival>>,
}

impl Inbox {
    pub fn new(buffers: Vec<Buffer>, delay: Duration) -> Result<Self, String> {
        Ok(Self {
            posted: Contexts::new(buffers.len())?,
            spare: buffers.len() / 2,
            idle: buffers,
            lent: 0,
            requests: VecDeque::new(),
            replies: VecDeque::new(),
            delay: Delay::new(delay),
        })
    }

    /// Posts the idle buffers, as far as the provider takes them now.
    pub fn replenish(&mut self, endpoint: &mut Endpoint) -> Result<(), Errno> {
        while let (Some(buffer), Some(context)) = (self.idle.last(), self.posted.next()) {
            // SAFETY: the buffer goes into the table, which gives up neither until completion.
            match unsafe { endpoint.receive(buffer.local(LARGEST_FRAME), context) } {
                Ok(()) => self.posted.occupy(self.idle.pop().expect("it was there above")),
                Err(Errno::AGAIN) => break,
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    /// The buffer of a completed receive, if `context` is that of one.
    pub fn complete(&mut self, context: usize) -> Option<Buffer> {
        self.posted.release(context)
    }

    pub fn reuse(&mut self, buffer: Buffer) {
        self.idle.push(buffer);
    }

    pub fn admit(&mut self, header: Header, buffer: Buffer, frame_len: usize) {
        let mut arrival = Arrival { header, frame_len, storage: Storage::Receive(buffer) };
        match &mut self.delay {
            None => self.enqueue(arrival),
            Some(delay) => {
                arrival.copy_out(&mut self.idle);
                delay.hold(arrival);
            }
        }
    }

    fn enqueue(&mut self, arrival: Arrival) {
        if arrival.header.is_request() { &mut self.requests } else { &mut self.replies }.push_back(arrival);
    }

    /// The next frame to deliver, which must come back through [`Self::give_back`].
    pub fn take(&mut self, accept: Accept) -> Option<Arrival> {
        while let Some(arrival) = self.delay.as_mut().and_then(Delay::take_due) {
            self.enqueue(arrival);
        }
        let mut arrival = match self.replies.pop_front() {
            None if accept == Accept::Everything => self.requests.pop_front(),
            reply => reply,
        }?;
        // Handlers on many threads, all waiting to reply, must not hold every buffer.
        if self.lent >= self.spare {
            arrival.copy_out(&mut self.idle);
        }
        self.lent += usize::from(matches!(arrival.storage, Storage::Receive(_)));
        Some(arrival)
    }

    pub fn give_back(&mut self, arrival: Arrival) {
        if let Storage::Receive(buffer) = arrival.storage {
            self.lent -= 1;
            self.idle.push(buffer);
        }
    }

    /// Frees the buffers of waiting messages, if too few are left to receive in.
    pub fn make_room(&mut self) {
        if self.posted.occupied() + self.idle.len() >= self.spare {
            return;
        }
        for queue in [&mut self.requests, &mut self.replies] {
            // Earlier calls have dealt with all but the newest.
            let newest =
                queue.iter_mut().rev().take_while(|arrival| matches!(arrival.storage, Storage::Receive(_)));
            newest.for_each(|arrival| arrival.copy_out(&mut self.idle));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
            && self.replies.is_empty()
            && self.delay.as_ref().is_none_or(|held| held.len() == 0)
    }
}
