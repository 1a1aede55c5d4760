//! The state of the transport, and its progress. One lock covers all of it.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::time::Duration;

use super::buffers::{self, Buffer, Contexts};
use super::credits::{Account, Window};
use super::endpoint::{Endpoint, Failure};
use super::gather::Gathering;
use super::inbox::{Arrival, Inbox};
use super::library::{Errno, Offer};
use super::liveness::{Liveness, Loss, Patience};
use super::transfers::{Piece, Transfers};
use super::wire::{Codec, Content, Kind, LARGEST_FRAME, Signal};
use crate::config::settings::network::{OFI_DELAY, OFI_STRICT};
use crate::error;
use crate::transport::{Accept, Busy, Class};

const RECEIVE_BUFFERS: usize = 64;
const TRANSMIT_BUFFERS: usize = 64;
const MOST_TRANSMITS: usize = 256;
const COMPLETIONS_PER_READ: usize = 32;
/// Longer frames are not worth building on the stack for the provider to copy again.
const LARGEST_INJECTED_FRAME: usize = 256;

/// A send, write or read that the provider has.
pub struct Transmit {
    pub rank: u32,
    pub buffer: Option<Buffer>,
    pub piece: Option<Piece>,
}

pub struct Engine {
    pub endpoint: Endpoint,
    codec: Codec,
    window: Window,
    /// The provider's handle for each rank.
    pub addresses: Vec<u64>,
    accounts: Box<[Account]>,
    pub liveness: Liveness,
    pub inbox: Inbox,
    pub transmits: Contexts<Transmit>,
    pub free_buffers: Vec<Buffer>,
    pub transfers: Transfers,
    pub gathering: Option<Gathering>,
    /// Signals that the provider had no room for.
    unsent: VecDeque<(u32, Signal)>,
    has_reported_stranger: bool,
    /// Whether a client's thread has driven the provider since the watchdog last looked.
    pub is_attended: bool,
}

impl Engine {
    pub fn open(offer: &Offer, codec: Codec, window: Window) -> Result<Self, String> {
        // Some providers cannot tell when the queue overflows, and some put injected sends in it.
        let completions = 4 * (RECEIVE_BUFFERS + MOST_TRANSMITS);
        let mut endpoint = Endpoint::open(offer, codec.size as usize, completions, *OFI_STRICT.get())?;
        let limits = endpoint.limits;
        let (receives, transmits) =
            (limits.receives.min(RECEIVE_BUFFERS), limits.transmits.min(MOST_TRANSMITS));
        let mut free_buffers = buffers::allocate(&mut endpoint, receives + transmits.min(TRANSMIT_BUFFERS))?;
        let mut inbox = Inbox::new(free_buffers.drain(..receives).collect(), *OFI_DELAY.get())?;
        inbox.replenish(&mut endpoint).map_err(|errno| format!("fi_recv: {errno}"))?;
        Ok(Self {
            endpoint,
            codec,
            window,
            addresses: Vec::new(),
            accounts: vec![Account::default(); codec.size as usize].into(),
            liveness: Liveness::new(codec.size),
            inbox,
            transmits: Contexts::new(transmits)?,
            free_buffers,
            transfers: Transfers::new(&offer.provider, *OFI_DELAY.get()),
            gathering: None,
            unsent: VecDeque::new(),
            has_reported_stranger: false,
            is_attended: false,
        })
    }

    pub fn send(&mut self, to: u32, content: Content) -> Result<(), Busy> {
        let (len, account) = (content.frame_len(), self.accounts[to as usize]);
        let is_counted = !matches!(content, Content::Signal(Signal::Probe | Signal::Answer(_)));
        if is_counted {
            self.liveness.watch(to);
        }
        let cost = match content {
            Content::Message(message) if message.envelope.class == Class::Request => self.window.cost(len),
            _ => 0,
        };
        // Credits travel only in counted frames, whose loss would be noticed.
        let repaid = if is_counted { account.owed } else { 0 };
        if !account.can_afford(self.window, cost) {
            return Err(Busy);
        }
        let outcome = if len <= self.endpoint.limits.inject.min(LARGEST_INJECTED_FRAME) {
            let frame = &mut [0; LARGEST_INJECTED_FRAME][..len];
            self.codec.encode(content, repaid, frame);
            self.endpoint.inject(self.addresses[to as usize], frame)
        } else {
            self.send_from_buffer(to, content, repaid)
        };
        self.judge(to, outcome)?;
        self.accounts[to as usize] = Account { spent: account.spent + cost, owed: account.owed - repaid };
        if is_counted {
            self.liveness.count_sent(to);
        }
        Ok(())
    }

    fn send_from_buffer(&mut self, to: u32, content: Content, credits: u16) -> Result<(), Errno> {
        let context = self.transmits.next().ok_or(Errno::AGAIN)?;
        let (buffer, len) = (self.free_buffers.last_mut().ok_or(Errno::AGAIN)?, content.frame_len());
        self.codec.encode(content, credits, buffer.bytes(len));
        // SAFETY: the buffer goes into the table, which gives up neither until completion.
        unsafe { self.endpoint.send(self.addresses[to as usize], buffer.local(len), context) }?;
        self.transmits.occupy(Transmit { rank: to, buffer: self.free_buffers.pop(), piece: None });
        Ok(())
    }

    /// A peer that cannot be reached looks busy until the watchdog ends the job.
    pub fn judge(&mut self, rank: u32, outcome: Result<(), Errno>) -> Result<(), Busy> {
        outcome.map_err(|errno| {
            if errno != Errno::AGAIN {
                self.liveness.fail(rank, errno);
            }
            Busy
        })
    }

    /// Collects finished sends if that is all that stands in the way of another.
    pub fn reclaim(&mut self) {
        if self.free_buffers.is_empty() || self.transmits.next().is_none() {
            self.progress(None);
            self.inbox.make_room();
        }
    }

    fn signal(&mut self, to: u32, signal: Signal) {
        let is_stale = signal == Signal::Credit && !self.accounts[to as usize].must_repay(self.window);
        if !is_stale
            && self.send(to, Content::Signal(signal)).is_err()
            && !self.unsent.contains(&(to, signal))
        {
            self.unsent.push_back((to, signal));
        }
    }

    /// Drives the provider once, sleeping up to `wait`, and says whether anything finished.
    pub fn progress(&mut self, wait: Option<Duration>) -> bool {
        self.flush_gathering();
        if let Err(errno) = self.inbox.replenish(&mut self.endpoint) {
            self.liveness.fail(self.codec.rank, errno);
        }
        let mut space = [const { MaybeUninit::uninit() }; COMPLETIONS_PER_READ];
        let progressed = match self.endpoint.completions(&mut space, wait) {
            Ok(entries) => {
                entries.iter().for_each(|entry| self.complete(entry.op_context, entry.len));
                !entries.is_empty()
            }
            Err(failure) => {
                self.fail(failure);
                true
            }
        };
        if !self.unsent.is_empty() {
            mem::take(&mut self.unsent).into_iter().for_each(|(to, signal)| self.signal(to, signal));
        }
        self.resume_transfers();
        progressed
    }

    fn complete(&mut self, context: usize, len: usize) {
        if let Some(buffer) = self.inbox.complete(context) {
            self.receive(buffer, len.min(LARGEST_FRAME));
        } else if let Some(Transmit { rank, mut buffer, piece }) = self.transmits.release(context) {
            if let Some(piece) = piece {
                self.liveness.heard_from(rank);
                self.transfers.finish(piece, buffer.as_mut());
            }
            self.free_buffers.extend(buffer);
        }
    }

    #[cold]
    fn fail(&mut self, Failure { context, errno }: Failure) {
        if let Some(buffer) = self.inbox.complete(context) {
            // The frame was too long, or its sender has gone. Whoever sent it is the one to complain.
            self.inbox.reuse(buffer);
        } else if let Some(Transmit { rank, buffer, .. }) = self.transmits.release(context) {
            self.free_buffers.extend(buffer);
            self.liveness.fail(rank, errno);
        } else if errno != Errno(libc::ECANCELED) {
            // An injected send names no peer, but a message has been lost all the same.
            self.liveness.fail(self.codec.rank, errno);
        }
    }

    fn receive(&mut self, mut buffer: Buffer, len: usize) {
        let Some(header) = self.codec.decode(buffer.bytes(len)) else {
            if !mem::replace(&mut self.has_reported_stranger, true) {
                error::report(format_args!(
                    "ignoring network messages that are malformed or not from this job"
                ));
            }
            return self.inbox.reuse(buffer);
        };
        let source = header.source;
        self.liveness.heard_from(source);
        match header.kind {
            Kind::Signal(Signal::Probe) => {
                self.signal(source, Signal::Answer(self.liveness.received_from(source)))
            }
            Kind::Signal(Signal::Answer(count)) => self.liveness.answered(source, count),
            Kind::Signal(Signal::Credit) | Kind::Message { .. } => {
                self.liveness.count_received(source);
                return self.inbox.admit(header, buffer, len);
            }
        }
        self.inbox.reuse(buffer);
    }

    /// The next frame to deliver, with its credits settled. It must come back through [`Self::retire`].
    pub fn take(&mut self, accept: Accept) -> Option<Arrival> {
        let arrival = self.inbox.take(accept)?;
        let account = &mut self.accounts[arrival.header.source as usize];
        account.spent = account.spent.saturating_sub(arrival.header.credits);
        if arrival.header.is_request() {
            account.owed = account.owed.saturating_add(self.window.cost(arrival.frame_len));
        }
        Some(arrival)
    }

    /// After the handler, whose reply may have carried the credits already.
    pub fn retire(&mut self, arrival: Arrival) {
        let source = arrival.header.source;
        self.inbox.give_back(arrival);
        self.signal(source, Signal::Credit);
    }

    /// One tick of the watchdog. `sentinel` is watched whether or not we talk to it.
    pub fn check_peers(&mut self, patience: Patience, sentinel: Option<u32>) -> Option<(u32, Loss)> {
        let mut quiet = Vec::new();
        sentinel.into_iter().for_each(|rank| self.liveness.watch(rank));
        let lost = self.liveness.tick(patience, |rank| quiet.push(rank));
        quiet.into_iter().for_each(|rank| self.signal(rank, Signal::Probe));
        lost
    }

    /// Whether something can move on without any news from the provider.
    pub fn has_backlog(&self) -> bool {
        !self.inbox.is_empty() || !self.unsent.is_empty() || self.transfers.is_delaying()
    }

    pub fn is_flushed(&self) -> bool {
        self.transmits.occupied() == 0 && self.transfers.waiting() == 0 && self.gathering.is_none()
    }
}
