//! The thread that stands in for a supervisor under other launchers.
//!
//! They differ in whether one rank's end stops the rest, and none sends SIGQUIT. So each rank has a
//! thread that sleeps on its links of the tree, passes on why the job is ending, and follows the same
//! timeline as `gasnetrun` for its own process. It also carries the agreements.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::process::parent_id;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use gasnet_job::process::{self, say};
use gasnet_job::{Cause, How, Step, Timeline, futex};
use parking_lot::Mutex;

use super::frame::Frame;
use super::relay::Relay;
use super::service::Service;
use super::sockets::{self, Doorbell};
use super::tree::Link;
use crate::bootstrap::Parting;

/// How often to check that the launcher is alive.
const ORPHAN_CHECK: Duration = Duration::from_millis(500);

/// How long a job that has failed anyway waits for a silent host.
const SILENCE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// What the rank's own threads and the watcher share. The rank rings after each change.
#[derive(Default)]
pub struct SharedState {
    /// The rank's step in an agreement, until the watcher takes it.
    pub step: Mutex<Option<Frame>>,
    /// What the rank is to act on next.
    pub task: Mutex<Option<Frame>>,
    /// Advanced when there is a `task`.
    pub tasks: AtomicU32,
    /// The kind of failure that the rank asks to report, or zero.
    pub claim: AtomicU32,
    pub claim_refused: AtomicBool,
    /// Advanced when `claim_refused` holds the answer.
    pub claims_answered: AtomicU32,
    /// The packed cause with which the rank is exiting, or zero.
    pub announced: AtomicU64,
    pub finished: AtomicBool,
    /// The packed cause that decides the job's status, or zero.
    pub ending: AtomicU64,
    pub stopping: AtomicBool,
    /// Advanced when `status` is the job's.
    pub released: AtomicU32,
    pub status: AtomicU8,
    pub sign_off_asked: AtomicBool,
    pub exit_hooks_follow: AtomicBool,
    pub signed_off: AtomicU32,
}

struct Neighbour {
    link: Link,
    /// For a child: whether its subtree has finished.
    done: bool,
}

pub struct Watcher {
    shared: Arc<SharedState>,
    doorbell: Arc<Doorbell>,
    service: Box<dyn Service>,
    rank: u32,
    grace: Duration,
    /// Those still connected. A rank that has lost its parent is the root of what it can reach.
    neighbours: Vec<Neighbour>,
    timeline: Timeline,
    /// For each kind of failure that has been claimed, the rank that reports it, once that is known.
    reporters: BTreeMap<u32, Option<u32>>,
    relay: Relay,
    exiting: bool,
    finished: bool,
    /// The rank did not obey SIGQUIT, so this thread will end the process.
    abandoned: bool,
    reported_done: bool,
    lost_contact: bool,
    /// An agent of `gasnetrun` started the rank, and names any that dies.
    is_attended: bool,
}

impl Watcher {
    pub fn new(
        shared: Arc<SharedState>,
        doorbell: Arc<Doorbell>,
        service: Box<dyn Service>,
        links: Vec<Link>,
        relay: Relay,
        grace: Duration,
    ) -> Self {
        Self {
            shared,
            doorbell,
            rank: service.rank(),
            grace,
            neighbours: links.into_iter().map(|link| Neighbour { link, done: false }).collect(),
            timeline: Timeline::new(service.size()),
            service,
            reporters: BTreeMap::new(),
            relay,
            exiting: false,
            finished: false,
            abandoned: false,
            reported_done: false,
            lost_contact: false,
            is_attended: std::env::var_os("GASNETI_ATTENDED").is_some(),
        }
    }

    /// Watches until the rank has signed off. `launcher` is the process that started it.
    pub fn run(mut self, launcher: u32) {
        loop {
            self.await_news();
            if parent_id() != launcher {
                process::exit_now(1);
            }
            self.read_requests();
            if !self.is_released() {
                self.follow_timeline();
                self.pass_on_progress();
            }
            if self.abandoned && self.is_released() {
                self.sign_off(Parting::Final);
                process::exit_now(self.shared.status.load(SeqCst));
            }
            if self.shared.sign_off_asked.load(SeqCst) {
                let hooks_follow = self.shared.exit_hooks_follow.load(SeqCst);
                self.sign_off(if hooks_follow { Parting::BeforeExitHooks } else { Parting::Final });
                return futex::advance(&self.shared.signed_off);
            }
        }
    }

    fn is_released(&self) -> bool {
        self.shared.released.load(SeqCst) != 0
    }

    fn await_news(&mut self) {
        let deadline = self.timeline.deadline().filter(|_| !self.is_released());
        let until_due = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        let links = self.neighbours.iter().map(|neighbour| neighbour.link.stream.as_fd());
        let sources: Vec<_> = links.chain([self.doorbell.as_fd()]).collect();
        let ready = sockets::readable(&sources, until_due.unwrap_or(ORPHAN_CHECK).min(ORPHAN_CHECK));
        self.doorbell.clear();
        // Backwards, so that removing one leaves the indices of the rest as they are.
        for index in (0..self.neighbours.len()).rev().filter(|index| ready[*index]) {
            if self.is_released() {
                break;
            }
            match Frame::read(&self.neighbours[index].link.stream) {
                Ok(frame) => self.receive(index, frame),
                Err(error) => self.lose(index, &error),
            }
        }
    }

    fn receive(&mut self, index: usize, frame: Frame) {
        let sender = &mut self.neighbours[index];
        match frame {
            Frame::Records(_) | Frame::Answer(_) | Frame::Stored(_) => self.relay(frame),
            Frame::Notice(cause) => drop(self.note(cause)),
            Frame::Claim { kind, rank } if sender.link.rank < self.rank => self.grant(kind, rank),
            Frame::Claim { kind, rank } => self.claim(kind, rank),
            Frame::Done => sender.done = true,
            Frame::Release(status) => self.release(status),
        }
    }

    fn lose(&mut self, index: usize, error: &io::Error) {
        let cause = Cause { rank: self.neighbours.remove(index).link.rank, how: How::Lost };
        // One death gets one report: from its attendant, or else its parent, or for rank 0 from rank 1.
        let has_died = matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
        let is_ours = !has_died || (!self.is_attended && (cause.rank > self.rank || self.rank == 1));
        self.lost_contact = true;
        // A launcher may kill a dead rank's neighbours so fast that one of them is missed first.
        let among_the_first = self.timeline.cause().is_some_and(|first| first.how == How::Lost);
        if (self.note(cause) || (among_the_first && cause.rank > self.rank)) && is_ours {
            say(&format!("gasnet: rank {}", self.rank), cause);
        }
    }

    /// Records a cause, spreads it if it is news, and says whether it was.
    fn note(&mut self, cause: Cause) -> bool {
        if !self.timeline.note(cause, self.grace, Instant::now()) {
            return false;
        }
        self.shared.ending.store(cause.pack(), SeqCst);
        self.shared.stopping.fetch_or(cause.status() != 0, SeqCst);
        if self.rank == 0 && !self.is_attended && matches!(cause.how, How::Signal(_)) {
            say("gasnet", cause);
        }
        self.send(&Frame::Notice(cause), |_| true);
        true
    }

    /// The first claim of each kind to reach the root wins.
    fn claim(&mut self, kind: u32, rank: u32) {
        if self.reporters.contains_key(&kind) {
            return;
        }
        if self.has_parent() {
            self.reporters.insert(kind, None);
            self.send(&Frame::Claim { kind, rank }, |to| to < self.rank);
        } else {
            self.grant(kind, rank);
        }
    }

    fn grant(&mut self, kind: u32, rank: u32) {
        self.reporters.insert(kind, Some(rank));
        self.send(&Frame::Claim { kind, rank }, |to| to > self.rank);
    }

    fn has_parent(&self) -> bool {
        self.neighbours.iter().any(|neighbour| neighbour.link.rank < self.rank)
    }

    fn read_requests(&mut self) {
        if let kind @ 1.. = self.shared.claim.load(SeqCst) {
            self.claim(kind, self.rank);
            if let Some(reporter) = self.reporters[&kind] {
                self.shared.claim.store(0, SeqCst);
                self.shared.claim_refused.store(reporter != self.rank, SeqCst);
                futex::advance(&self.shared.claims_answered);
            }
        }
        // Read first: a rank announces before it finishes, and the notice must travel ahead.
        let finished = self.shared.finished.load(SeqCst);
        if let Some(cause) = Cause::unpack(self.shared.announced.swap(0, SeqCst)) {
            self.exiting = true;
            self.note(cause);
        }
        self.exiting |= finished;
        self.finished = finished;
        let step = self.shared.step.lock().take();
        if let Some(frame) = step {
            self.relay(frame);
        }
    }

    /// With a rank lost an agreement never completes, and SIGQUIT ends the wait for it.
    fn relay(&mut self, frame: Frame) {
        let pass = |to: &[u32], frame: &Frame| send(&self.neighbours, frame, |rank| to.contains(&rank));
        if let Some(task) = self.relay.route(frame, pass) {
            *self.shared.task.lock() = Some(task);
            futex::advance(&self.shared.tasks);
        }
    }

    fn follow_timeline(&mut self) {
        match self.timeline.due(Instant::now()) {
            Some(Step::Quit) => {
                self.shared.stopping.store(true, SeqCst);
                for Neighbour { link, .. } in self.neighbours.iter().filter(|_| self.timeline.status() != 0) {
                    // Failing that, the longer limit still holds.
                    let _ = sockets::break_after_silence(&link.stream, SILENCE_AFTER_FAILURE);
                }
                let began_here = self.timeline.cause().is_some_and(|cause| cause.rank == self.rank);
                if let Some(reason) = self.timeline.reason_to_quit().filter(|_| began_here) {
                    say("gasnet", reason);
                }
                if !self.exiting {
                    process::kill(rustix::process::getpid(), libc::SIGQUIT);
                }
            }
            Some(Step::Kill) => self.abandoned = !self.exiting,
            None => {}
        }
    }

    fn pass_on_progress(&mut self) {
        let rank = self.rank;
        let has_parent = self.has_parent();
        let mut children = self.neighbours.iter().filter(|neighbour| neighbour.link.rank > rank);
        let done = (self.finished || self.abandoned) && children.all(|child| child.done);
        if done && !has_parent {
            self.release(self.timeline.status());
        } else if done && !std::mem::replace(&mut self.reported_done, true) {
            self.send(&Frame::Done, |to| to < rank);
        }
    }

    fn release(&mut self, status: u8) {
        // The others may have been stopped before this thread got to say why.
        self.follow_timeline();
        self.send(&Frame::Release(status), |to| to > self.rank);
        self.neighbours.clear();
        self.shared.status.store(status, SeqCst);
        futex::advance(&self.shared.released);
    }

    fn send(&self, frame: &Frame, chosen: impl Fn(u32) -> bool) {
        send(&self.neighbours, frame, chosen);
    }

    fn sign_off(&mut self, parting: Parting) {
        // A launcher would wait for ever for ranks beyond a cut link.
        if self.is_released() && !self.lost_contact {
            self.service.finalize(parting);
        } else {
            self.service.abort(self.timeline.status());
        }
    }
}

fn send(neighbours: &[Neighbour], frame: &Frame, chosen: impl Fn(u32) -> bool) {
    let bytes = frame.encode();
    for Neighbour { link, .. } in neighbours.iter().filter(|neighbour| chosen(neighbour.link.rank)) {
        // A broken link shows when it is read, after whatever arrived on it before.
        let _ = (&link.stream).write_all(&bytes);
    }
}
