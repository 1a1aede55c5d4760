//! The network interface: all that `net` asks of a network, and all that it knows of one.
//!
//! A fabric delivers each frame once and whole, in any order. It moves only while it is called, and
//! its owner makes one call at a time. Dropping it closes it.
#![allow(unsafe_code)]

use std::time::Duration;

use super::{MAX_ARGS, MAX_MEDIUM};
use crate::topology::Rank;

/// Names an operation until its [`Completion`]. It is below [`MOST_OPERATIONS`].
pub type Tag = usize;
pub const MOST_OPERATIONS: usize = 320;
/// Every fabric must carry frames of this many bytes: a message of any size, with its headers.
pub const LARGEST_FRAME: usize = MAX_MEDIUM + 4 * MAX_ARGS + 40;

/// What a peer needs to reach a registered range: the fabric's key, and the address by which it
/// knows the first byte. It travels with the segment's bounds.
pub type RemoteKey = [u64; 2];

/// Ends a sleep in [`Fabric::poll`] from another thread. It is dropped before its fabric.
pub type Waker = Box<dyn Fn() + Send>;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most bytes that the fabric copies during a call.
    pub inject: usize,
    pub largest_transfer: usize,
    /// The most sends, writes and reads at once.
    pub transmits: usize,
    pub receives: usize,
    /// Whether every local buffer must be registered.
    pub needs_descriptors: bool,
    /// Whether an adapter moves the data. It pins memory, serves puts and gets with no help from
    /// their target, and takes a message for far less than a system call.
    pub offloads: bool,
}

/// Local memory as an operation names it.
#[derive(Clone, Copy)]
pub struct Local {
    pub address: usize,
    pub len: usize,
    /// That of the registered range which holds it, or 0.
    pub descriptor: usize,
}

impl Local {
    pub fn contains(&self, address: usize, len: usize) -> bool {
        address >= self.address && address + len <= self.address + self.len
    }
}

/// A range that stays registered until [`Fabric::deregister`].
pub struct Registered {
    /// For the fabric's own use.
    pub handle: usize,
    pub whole: Local,
    pub key: RemoteKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Write,
    Read,
}

/// A failure that trying again will not mend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Whether the cause is in this rank, so that the peer is not to blame.
    pub is_local: bool,
    pub text: String,
}

/// Why an operation was not started.
#[derive(Debug)]
pub enum Refusal {
    /// There is no room, or no connection yet. Poll, then try again.
    Again,
    /// The fabric cannot register the local memory of this write or read.
    LocalMemory,
    Failed(Fault),
}

pub struct Completion {
    /// None if an injected frame has failed, or the fabric as a whole.
    pub tag: Option<Tag>,
    /// For a receive, the length of the frame.
    pub outcome: Result<usize, Fault>,
}

pub trait Fabric: Send {
    /// For reports, such as "tcp on eth0".
    fn name(&self) -> String;

    fn limits(&self) -> Limits;

    /// Registers memory for local use and, if `shared`, for peers that know the key.
    ///
    /// # Safety
    /// The memory stays mapped until it is deregistered. If it is shared, it may change at any time.
    unsafe fn register(&mut self, address: usize, len: usize, shared: bool) -> Result<Registered, String>;

    fn deregister(&mut self, range: Registered);

    /// Sends at most [`Limits::inject`] bytes, with no completion.
    fn inject(&mut self, to: Rank, frame: &[u8]) -> Result<(), Refusal>;

    /// Completes as soon as the frame's memory is free.
    ///
    /// # Safety
    /// The memory and the tag are the fabric's until the completion.
    unsafe fn send(&mut self, to: Rank, frame: Local, tag: Tag) -> Result<(), Refusal>;

    /// Offers a buffer for one frame from any peer.
    ///
    /// # Safety
    /// As for [`Self::send`].
    unsafe fn receive(&mut self, buffer: Local, tag: Tag) -> Result<(), Refusal>;

    /// Writes or reads at `remote`, a key whose address is that of the first byte. It completes when
    /// the data is visible.
    ///
    /// # Safety
    /// As for [`Self::send`], but a write of [`Limits::inject`] bytes or fewer frees its source at once.
    unsafe fn transfer(
        &mut self,
        direction: Direction,
        peer: Rank,
        remote: RemoteKey,
        local: Local,
        tag: Tag,
    ) -> Result<(), Refusal>;

    /// Makes progress and appends what has finished. If nothing has, it may sleep up to `wait`.
    fn poll(&mut self, wait: Option<Duration>, finished: &mut Vec<Completion>);

    /// None if the fabric cannot sleep.
    fn waker(&self) -> Option<Waker>;
}

/// What takes a fabric's place once it is closed. Other threads may still be calling.
pub struct Closed(pub Limits);

impl Fabric for Closed {
    fn name(&self) -> String {
        "closed".to_owned()
    }

    fn limits(&self) -> Limits {
        self.0
    }

    unsafe fn register(&mut self, _: usize, _: usize, _: bool) -> Result<Registered, String> {
        Err("the network is closed".to_owned())
    }

    fn deregister(&mut self, _: Registered) {}

    fn inject(&mut self, _: Rank, _: &[u8]) -> Result<(), Refusal> {
        Err(Refusal::Again)
    }

    unsafe fn send(&mut self, _: Rank, _: Local, _: Tag) -> Result<(), Refusal> {
        Err(Refusal::Again)
    }

    unsafe fn receive(&mut self, _: Local, _: Tag) -> Result<(), Refusal> {
        Err(Refusal::Again)
    }

    unsafe fn transfer(
        &mut self,
        _: Direction,
        _: Rank,
        _: RemoteKey,
        _: Local,
        _: Tag,
    ) -> Result<(), Refusal> {
        Err(Refusal::Again)
    }

    fn poll(&mut self, _: Option<Duration>, _: &mut Vec<Completion>) {}

    fn waker(&self) -> Option<Waker> {
        None
    }
}
