//! Posted receives, and the frames that have arrived and await a poll by the client.
//!
//! Requests and replies share the receives. So that replies always get through, frames that cannot
//! be delivered now are copied out once they hold half of the buffers; credits bound those copies.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::buffers::{Buffer, Outstanding};
use super::wire::{HEADER_WORDS, Header, Kind};
use crate::transport::Accept;
use crate::transport::fabric::{Fabric, Fault, LARGEST_FRAME, Refusal, Tag};

/// Receives are used in turn, so with few posted the next one is still in the cache.
const SHALLOWEST: usize = 4;
/// After this many frames that left a receive posted, half as many are posted.
const CALM_FRAMES: u32 = 256;

enum Storage {
    /// With the length of the frame in words.
    Receive(Buffer, usize),
    Copy(Box<[u64]>),
}

/// A frame that has passed every check.
pub struct Arrival {
    pub header: Header,
    /// The credits that its sender has spent on it.
    pub cost: u32,
    storage: Storage,
}

impl Arrival {
    pub fn body(&mut self) -> &mut [u64] {
        match &mut self.storage {
            Storage::Receive(buffer, words) => &mut buffer.words(*words)[HEADER_WORDS..],
            Storage::Copy(body) => body,
        }
    }

    fn holds_buffer(&self) -> bool {
        matches!(self.storage, Storage::Receive(..))
    }

    /// Moves the body to the heap, and its receive buffer to `idle`.
    fn copy_out(&mut self, idle: &mut Vec<Buffer>) {
        if self.holds_buffer() {
            let copy = Storage::Copy((&*self.body()).into());
            if let Storage::Receive(buffer, _) = std::mem::replace(&mut self.storage, copy) {
                idle.push(buffer);
            }
        }
    }
}

pub struct Arrivals {
    posted: Outstanding<Buffer>,
    /// The most recently used is last, and is posted first.
    idle: Vec<Buffer>,
    /// How many receives to keep posted. It doubles whenever they run out.
    depth: usize,
    depths: RangeInclusive<usize>,
    calm_frames: u32,
    /// How many buffers may be neither posted nor idle for longer than one poll.
    spare: usize,
    /// Buffers whose messages are with their handlers.
    lent: usize,
    requests: VecDeque<Arrival>,
    /// Credits queue with the replies: a rank that takes no replies may then ask for no more.
    replies: VecDeque<Arrival>,
}

impl Arrivals {
    /// Uses the lowest tags, one for each buffer. A socket holds frames until there is a receive for them,
    /// but an adapter that `offloads` wants every buffer ahead of time.
    pub fn new(buffers: Vec<Buffer>, offloads: bool) -> Self {
        let depth = if offloads { buffers.len() } else { buffers.len().min(SHALLOWEST) };
        Self {
            depth,
            depths: depth..=buffers.len(),
            calm_frames: 0,
            posted: Outstanding::new(0..buffers.len()),
            spare: buffers.len() / 2,
            idle: buffers,
            lent: 0,
            requests: VecDeque::new(),
            replies: VecDeque::new(),
        }
    }

    /// Posts idle buffers up to the depth, as far as the fabric takes them now.
    pub fn replenish(&mut self, fabric: &mut dyn Fabric) -> Result<(), Fault> {
        while self.posted.occupied() < self.depth
            && let (Some(buffer), Some(tag)) = (self.idle.last(), self.posted.next())
        {
            // SAFETY: the buffer goes into the table, which gives up neither until completion.
            match unsafe { fabric.receive(buffer.local(LARGEST_FRAME), tag) } {
                Ok(()) => self.posted.occupy(self.idle.pop().expect("it was there above")),
                Err(Refusal::Failed(fault)) => return Err(fault),
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// The buffer of a completed receive, if `tag` is that of one.
    pub fn complete(&mut self, tag: Tag) -> Option<Buffer> {
        let buffer = self.posted.release(tag)?;
        self.calm_frames += 1;
        let has_run_out = self.posted.occupied() == 0;
        if has_run_out || self.calm_frames == CALM_FRAMES {
            let depth = if has_run_out { 2 * self.depth } else { self.depth / 2 };
            self.depth = depth.clamp(*self.depths.start(), *self.depths.end());
            self.calm_frames = 0;
        }
        Some(buffer)
    }

    pub fn reuse(&mut self, buffer: Buffer) {
        self.idle.push(buffer);
    }

    pub fn admit(&mut self, header: Header, cost: u32, buffer: Buffer, words: usize) {
        let queue = if header.kind == Kind::Requests { &mut self.requests } else { &mut self.replies };
        queue.push_back(Arrival { header, cost, storage: Storage::Receive(buffer, words) });
    }

    /// The next frame to deliver, which must come back through [`Self::give_back`].
    pub fn take(&mut self, accept: Accept) -> Option<Arrival> {
        let mut arrival = match self.replies.pop_front() {
            None if accept == Accept::Everything => self.requests.pop_front(),
            reply => reply,
        }?;
        // Handlers on many threads, all waiting to reply, must not hold every buffer.
        if self.lent >= self.spare {
            arrival.copy_out(&mut self.idle);
        }
        self.lent += usize::from(arrival.holds_buffer());
        Some(arrival)
    }

    pub fn give_back(&mut self, arrival: Arrival) {
        if let Storage::Receive(buffer, _) = arrival.storage {
            self.lent -= 1;
            self.idle.push(buffer);
        }
    }

    /// Frees the buffers of waiting frames, if too few are left to receive in.
    pub fn make_room(&mut self) {
        if self.posted.occupied() + self.idle.len() >= self.spare {
            return;
        }
        for queue in [&mut self.requests, &mut self.replies] {
            // Earlier calls have dealt with all but the newest.
            let newest = queue.iter_mut().rev().take_while(|arrival| arrival.holds_buffer());
            newest.for_each(|arrival| arrival.copy_out(&mut self.idle));
        }
    }

    #[cfg(test)]
    pub fn posted(&self) -> usize {
        self.posted.occupied()
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.replies.is_empty()
    }
}
