//! The one owner of the fabric: it sends frames, and sorts out what finishes. One lock covers it.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Once};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Resources;
use super::arrivals::{Arrival, Arrivals};
use super::batch::Batch;
use super::buffers::{self, Buffer, Outstanding};
use super::liveness::{Liveness, Loss, Timeouts};
use super::rdma::{Piece, Transfers};
use super::wire::{self, Codec, HEADER_WORDS, Header, Kind};
use crate::error;
use crate::sys::processor::cycles;
use crate::tools::observe;
use crate::topology::Rank;
use crate::transport::fabric::{Completion, Fabric, Fault, LARGEST_FRAME, Limits, MOST_OPERATIONS, Refusal};
use crate::transport::{Accept, Busy};

const RECEIVE_BUFFERS: usize = 64;
const TRANSMIT_BUFFERS: usize = 64;
/// Longer frames are not worth building on the stack for the fabric to copy again.
const MOST_INJECTED_WORDS: usize = 32;
/// A rank whose fabric has not been driven for this many cycles is computing.
const ABSENCE: u64 = 1_000_000;

/// A send, write or read that the fabric has.
pub struct Transmit {
    pub peer: Rank,
    pub buffer: Option<Buffer>,
    pub piece: Option<Piece>,
}

pub struct Engine {
    pub fabric: Box<dyn Fabric>,
    pub limits: Limits,
    pub resources: Arc<Resources>,
    codec: Codec,
    /// The credits that each peer is due. Pages for peers that send nothing are never touched.
    owed: Box<[u32]>,
    pub liveness: Liveness,
    pub arrivals: Arrivals,
    pub transmits: Outstanding<Transmit>,
    pub free_buffers: Vec<Buffer>,
    pub transfers: Transfers,
    /// Batches that the fabric had no room for, by peer and in order.
    backlog: FxHashMap<Rank, VecDeque<Box<Batch>>>,
    /// The peers in the backlog, whose turn comes first at the front.
    turns: VecDeque<Rank>,
    /// Batches of puts and gets that have been sent, by their numbers.
    pub unanswered: FxHashMap<u32, Box<Batch>>,
    last_number: u32,
    /// Frames with no body that the fabric had no room for.
    unsent: FxHashSet<(Rank, Kind)>,
    finished: Vec<Completion>,
    last_progress: u64,
    /// Whether peers would have been served sooner by the adapter than by this round of progress.
    pub was_away: bool,
    /// Whether a client's thread has driven the fabric since the watchdog last looked.
    pub is_attended: bool,
    pub rejected_frames: u64,
}

impl Engine {
    pub fn new(mut fabric: Box<dyn Fabric>, codec: Codec, resources: Arc<Resources>) -> Result<Self, String> {
        let limits = fabric.limits();
        let receives = limits.receives.min(RECEIVE_BUFFERS);
        let transmits = limits.transmits.min(MOST_OPERATIONS - RECEIVE_BUFFERS);
        let mut free_buffers = buffers::allocate(&mut *fabric, receives + transmits.min(TRANSMIT_BUFFERS))?;
        let mut arrivals = Arrivals::new(free_buffers.drain(..receives).collect(), limits.offloads);
        arrivals.replenish(&mut *fabric).map_err(|fault| fault.text)?;
        Ok(Self {
            fabric,
            limits,
            resources,
            codec,
            owed: bytemuck::zeroed_slice_box(codec.size as usize),
            liveness: Liveness::default(),
            arrivals,
            transmits: Outstanding::new(receives..receives + transmits),
            free_buffers,
            transfers: Transfers::default(),
            backlog: FxHashMap::default(),
            turns: VecDeque::new(),
            unanswered: FxHashMap::default(),
            last_number: 0,
            unsent: FxHashSet::default(),
            finished: Vec::new(),
            last_progress: 0,
            was_away: false,
            is_attended: false,
            rejected_frames: 0,
        })
    }

    /// Sends a frame whose body `fill` writes, unless batches for `to` are waiting.
    pub fn send_next(
        &mut self,
        to: Rank,
        kind: Kind,
        words: usize,
        fill: impl FnOnce(&mut [u64]),
    ) -> Result<(), Busy> {
        if self.backlog.contains_key(&to) { Err(Busy) } else { self.send(to, kind, 0, words, fill) }
    }

    fn send(
        &mut self,
        to: Rank,
        kind: Kind,
        value: u32,
        words: usize,
        fill: impl FnOnce(&mut [u64]),
    ) -> Result<(), Busy> {
        if kind.is_counted() {
            self.liveness.watch(to);
        }
        let repaid = if kind.awaits_client() { self.owed[to as usize] } else { 0 };
        let (header, words) = (self.codec.encode(kind, value, repaid), HEADER_WORDS + words);
        let encode = |frame: &mut [u64]| {
            frame[..HEADER_WORDS].copy_from_slice(&header);
            fill(&mut frame[HEADER_WORDS..]);
        };
        if words <= MOST_INJECTED_WORDS.min(self.limits.inject / 8) {
            let frame = &mut [0; MOST_INJECTED_WORDS][..words];
            encode(frame);
            let outcome = self.fabric.inject(to, bytemuck::cast_slice(frame));
            self.judge(to, outcome)?;
        } else {
            let (tag, buffer) = self.transmits.next().zip(self.free_buffers.last_mut()).ok_or(Busy)?;
            encode(buffer.words(words));
            // SAFETY: the buffer goes into the table, which gives up neither until completion.
            let outcome = unsafe { self.fabric.send(to, buffer.local(8 * words), tag) };
            self.judge(to, outcome)?;
            self.transmits.occupy(Transmit { peer: to, buffer: self.free_buffers.pop(), piece: None });
        }
        observe::record("network_frame", Some(to), 8 * words);
        if repaid > 0 {
            self.owed[to as usize] = 0;
        }
        if kind.is_counted() {
            self.liveness.count_sent(to);
        }
        Ok(())
    }

    /// Sends a batch now, or as soon as the fabric takes it.
    pub fn enqueue(&mut self, batch: Box<Batch>) {
        let to = batch.to;
        if let Some(queue) = self.backlog.get_mut(&to) {
            queue.push_back(batch);
        } else if let Err(batch) = self.send_batch(batch) {
            self.backlog.insert(to, [batch].into());
            self.turns.push_back(to);
        }
    }

    fn send_batch(&mut self, mut batch: Box<Batch>) -> Result<(), Box<Batch>> {
        if batch.kind == Kind::Accesses {
            self.last_number = self.last_number.wrapping_add(1);
            batch.value = self.last_number;
        }
        let body = batch.body();
        if self
            .send(batch.to, batch.kind, batch.value, body.len(), |room| room.copy_from_slice(body))
            .is_err()
        {
            return Err(batch);
        }
        if batch.kind == Kind::Accesses {
            self.unanswered.insert(batch.value, batch);
        } else {
            self.resources.stock.give_back(batch);
        }
        Ok(())
    }

    /// Gives a bounded number of peers a turn, so that a poll is short however many are slow.
    fn resume_backlog(&mut self) {
        for _ in 0..self.turns.len().min(TRANSMIT_BUFFERS) {
            let to = self.turns.pop_front().expect("the loop is no longer than the queue");
            let mut queue = self.backlog.remove(&to).expect("a peer with a turn has a backlog");
            while let Some(batch) = queue.pop_front() {
                if let Err(batch) = self.send_batch(batch) {
                    queue.push_front(batch);
                    self.backlog.insert(to, queue);
                    self.turns.push_back(to);
                    break;
                }
            }
        }
    }

    /// A peer that cannot be reached looks busy until the watchdog ends the job.
    pub fn judge(&mut self, peer: Rank, outcome: Result<(), Refusal>) -> Result<(), Busy> {
        outcome.map_err(|refusal| {
            match refusal {
                Refusal::Again => {}
                Refusal::LocalMemory => {
                    self.fail(None, Fault { is_local: true, text: "cannot register a buffer".into() })
                }
                Refusal::Failed(fault) => self.fail(Some(peer), fault),
            }
            Busy
        })
    }

    #[cold]
    fn fail(&mut self, peer: Option<Rank>, Fault { is_local, text }: Fault) {
        self.liveness.fail(peer.filter(|_| !is_local).unwrap_or(self.codec.rank), text);
    }

    /// Drives the fabric for a thread that will deliver nothing.
    pub fn progress_without_delivery(&mut self) -> bool {
        let progressed = self.progress(None);
        self.arrivals.make_room();
        progressed
    }

    /// Whether finished sends must be collected before there can be another.
    pub fn is_out_of_room(&self) -> bool {
        self.free_buffers.is_empty() || self.transmits.next().is_none()
    }

    fn signal(&mut self, to: Rank, kind: Kind) {
        if kind == Kind::Credit && self.owed[to as usize] < self.resources.credits.throttle.instalment() {
            return;
        }
        let value = if kind == Kind::Alive { self.liveness.received_from(to) } else { 0 };
        if self.send(to, kind, value, 0, |_| {}).is_err() {
            self.unsent.insert((to, kind));
        }
    }

    /// Drives the fabric once, sleeping up to `wait`, and says whether anything finished.
    pub fn progress(&mut self, wait: Option<Duration>) -> bool {
        if self.limits.offloads {
            let now = cycles();
            self.was_away = now.wrapping_sub(mem::replace(&mut self.last_progress, now)) > ABSENCE;
        }
        if let Err(fault) = self.arrivals.replenish(&mut *self.fabric) {
            self.fail(None, fault);
        }
        self.fabric.poll(wait, &mut self.finished);
        let progressed = !self.finished.is_empty();
        if progressed {
            let mut finished = mem::take(&mut self.finished);
            finished.drain(..).for_each(|completion| self.complete(completion));
            self.finished = finished;
            if self.limits.offloads {
                self.last_progress = cycles();
            }
        }
        if !self.unsent.is_empty() {
            mem::take(&mut self.unsent).into_iter().for_each(|(to, kind)| self.signal(to, kind));
        }
        self.resume_backlog();
        self.resume_transfers();
        progressed
    }

    fn complete(&mut self, Completion { tag, outcome }: Completion) {
        if let Some(buffer) = tag.and_then(|tag| self.arrivals.complete(tag)) {
            match outcome {
                Ok(len) => self.receive(buffer, len.min(LARGEST_FRAME)),
                // The frame was too long, or its sender has gone. Whoever sent it is the one to complain.
                Err(_) => self.arrivals.reuse(buffer),
            }
        } else if let Some(Transmit { peer, buffer, piece }) = tag.and_then(|tag| self.transmits.release(tag))
        {
            match (outcome, piece) {
                (Ok(_), Some(piece)) => {
                    self.liveness.heard_from(peer);
                    self.transfers.finish(piece, buffer.as_ref());
                }
                (Ok(_), None) => {}
                (Err(fault), _) => self.fail(Some(peer), fault),
            }
            self.free_buffers.extend(buffer);
        } else if let Err(fault) = outcome {
            // An injected frame names no peer, but it has been lost all the same.
            self.fail(None, fault);
        }
    }

    fn receive(&mut self, mut buffer: Buffer, len: usize) {
        let frame = self.codec.decode(buffer.words(len / 8)).filter(|_| len.is_multiple_of(8));
        match frame.and_then(|(header, body)| Some((header, self.examine(header, body)?))) {
            Some((header, cost)) if header.kind.awaits_client() => {
                return self.arrivals.admit(header, cost, buffer, len / 8);
            }
            Some(_) => {}
            None => {
                static REPORT: Once = Once::new();
                REPORT.call_once(|| {
                    error::report(format_args!(
                        "ignoring network messages that are malformed or not from this job"
                    ))
                });
                self.rejected_frames += 1;
            }
        }
        self.arrivals.reuse(buffer);
    }

    /// Checks a whole frame, and acts on it if that needs no handler. Returns its cost in credits.
    fn examine(&mut self, header: Header, body: &[u64]) -> Option<u32> {
        let (Header { source, kind, value, .. }, throttle) = (header, self.resources.credits.throttle);
        let mut cost = 0;
        match kind {
            Kind::Requests => cost = wire::check_messages(body, |request| throttle.cost(request))?,
            Kind::Replies => cost = wire::check_messages(body, |_| 0)?,
            Kind::Accesses => self.serve(header, body)?,
            Kind::Answer | Kind::LateAnswer => self.land(header, body)?,
            Kind::Credit => {}
            Kind::Probe => self.signal(source, Kind::Alive),
            Kind::Alive => self.liveness.answered(source, value),
        }
        self.liveness.count_received(source, kind.is_counted());
        Some(cost)
    }

    /// The next frame to deliver, with its credits settled. It must come back through [`Self::retire`].
    pub fn take(&mut self, accept: Accept) -> Option<Arrival> {
        let arrival = self.arrivals.take(accept)?;
        let Header { source, repaid, .. } = arrival.header;
        self.resources.credits.regain(source, repaid);
        self.owed[source as usize] = self.owed[source as usize].saturating_add(arrival.cost);
        Some(arrival)
    }

    /// After the handlers, whose replies may have carried the credits already.
    pub fn retire(&mut self, arrival: Arrival) {
        let source = arrival.header.source;
        self.arrivals.give_back(arrival);
        self.signal(source, Kind::Credit);
    }

    /// One tick of the watchdog. `sentinel` is watched whether or not we talk to it.
    pub fn check_peers(&mut self, timeouts: Timeouts, sentinel: Option<Rank>) -> Option<(Rank, Loss)> {
        let mut quiet = Vec::new();
        sentinel.into_iter().for_each(|rank| self.liveness.watch(rank));
        let lost = self.liveness.tick(timeouts, |rank| quiet.push(rank));
        quiet.into_iter().for_each(|rank| self.signal(rank, Kind::Probe));
        lost
    }

    /// Whether something can move on without any news from the fabric.
    pub fn has_work(&self) -> bool {
        !self.arrivals.is_empty() || !self.unsent.is_empty() || !self.turns.is_empty()
    }

    /// Whether every frame has left, and every put and get has completed.
    pub fn is_flushed(&self) -> bool {
        self.transmits.occupied() == 0 && !self.transfers.has_waiting() && self.resources.stock.in_use() == 0
    }
}
