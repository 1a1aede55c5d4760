//! The network transport, on libfabric.

use std::time::Duration;

use super::{Accept, Busy, Incoming, Outgoing, Ticket};

/// What a peer needs to reach a registered range natively. It travels with the segment's bounds.
pub type RemoteKey = [u64; 2];

/// Keeps a range registered until it is dropped.
pub struct Registration {
    pub key: RemoteKey,
}

pub enum Network {}

impl Network {
    /// Collective over the job, through `bootstrap`.
    pub fn open(_job_spans_hosts: bool) -> Result<Self, String> {
        Err("this build has no network transport".to_owned())
    }

    pub fn try_send(&self, _to: u32, _message: &Outgoing) -> Result<(), Busy> {
        match *self {}
    }

    /// Makes progress, delivers a bounded number of messages, and says whether anything happened.
    pub fn poll(&self, _accept: Accept, _deliver: &mut dyn FnMut(Incoming)) -> bool {
        match *self {}
    }

    /// Opens a range to native RMA, or declines, which leaves it to Active Messages.
    pub fn register(&self, _address: usize, _len: usize) -> Option<Registration> {
        match *self {}
    }

    /// Starts a write at `offset` in a registered range. `done` completes once the data is visible
    /// there; until then the `len` bytes at `source` stay as they are. A busy transport hands it back.
    pub fn try_write(
        &self,
        _to: u32,
        _key: RemoteKey,
        _offset: usize,
        _source: *const u8,
        _len: usize,
        _done: Ticket,
    ) -> Result<(), Ticket> {
        match *self {}
    }

    pub fn try_read(
        &self,
        _from: u32,
        _key: RemoteKey,
        _offset: usize,
        _dest: *mut u8,
        _len: usize,
        _done: Ticket,
    ) -> Result<(), Ticket> {
        match *self {}
    }

    /// Sleeps until the network may have work, for `timeout` at most.
    pub fn sleep(&self, _timeout: Duration) {
        match *self {}
    }

    /// For the exit path: pushes out what was sent, for `timeout` at most, running no handler and
    /// never blocking on a lock.
    pub fn drain(&self, _timeout: Duration) {
        match *self {}
    }
}

/// The providers on this host, for `gasnetrun --info`. It needs no job.
pub fn describe() -> String {
    "none".to_owned()
}
