//! The fabric's own writes and reads: cutting them into pieces that it takes, and registering memory.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ptr;

use super::buffers::Buffer;
use super::engine::{Engine, Transmit};
use crate::topology::Rank;
use crate::transport::fabric::{Direction, Local, Refusal, Registered, RemoteKey};
use crate::transport::{Busy, MAX_MEDIUM, Ticket};

const MOST_WAITING: usize = 64;
/// Messages queue behind writes in a socket, and a probe must get through in good time.
const MOST_BYTES_IN_SOCKETS: usize = 16 << 20;
const LARGEST_SOCKET_PIECE: usize = 4 << 20;
/// Copying this much is quicker than pinning it.
const LARGEST_UNPINNED: usize = 32 << 10;

/// A write or a read of one or more bytes, at `offset` in a peer's registered range.
#[derive(Clone, Copy)]
pub struct Rdma {
    pub direction: Direction,
    pub peer: Rank,
    pub key: RemoteKey,
    pub offset: usize,
    pub local: usize,
    pub len: usize,
    /// Whether the local bytes are good only during the call that starts it, and not until it is
    /// done. Only a write of [`MAX_MEDIUM`] bytes at most may be so.
    pub is_fleeting: bool,
}

/// What is left to start of a write or a read.
struct Unstarted {
    rest: Rdma,
    is_unpinnable: bool,
    done: Ticket,
}

/// A part of a write or a read that the fabric has.
pub struct Piece {
    len: usize,
    /// For a read through one of our buffers, where the bytes belong.
    copy_to: Option<usize>,
    done: Ticket,
}

#[derive(Default)]
pub struct Transfers {
    waiting: VecDeque<Unstarted>,
    bytes_in_flight: usize,
    segments: Vec<Registered>,
}

impl Transfers {
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn registered(&self, key: RemoteKey) -> Option<Local> {
        self.segments.iter().find(|segment| segment.key == key).map(|segment| segment.whole)
    }

    pub fn registered_bytes(&self) -> usize {
        self.segments.iter().map(|segment| segment.whole.len).sum()
    }

    pub fn finish(&mut self, Piece { len, copy_to, done }: Piece, buffer: Option<&Buffer>) {
        if let (Some(dest), Some(buffer)) = (copy_to, buffer) {
            // SAFETY: the destination is valid until the ticket completes, and is not one of our buffers.
            unsafe { ptr::copy_nonoverlapping(buffer.local(len).address as *const u8, dest as *mut u8, len) };
        }
        self.bytes_in_flight -= len;
        done.complete();
    }
}

impl Engine {
    /// # Safety
    /// The memory stays mapped until it is deregistered, and peers may change it at any time.
    pub unsafe fn register(&mut self, address: usize, len: usize) -> Result<RemoteKey, String> {
        // SAFETY: the caller's promise is passed on.
        let segment = unsafe { self.fabric.register(address, len, true) }?;
        let key = segment.key;
        self.transfers.segments.push(segment);
        Ok(key)
    }

    pub fn deregister(&mut self, key: RemoteKey) {
        if let Some(index) = self.transfers.segments.iter().position(|segment| segment.key == key) {
            self.fabric.deregister(self.transfers.segments.swap_remove(index));
        }
    }

    /// Starts the first piece at least, or hands the ticket back.
    ///
    /// # Safety
    /// The local bytes are valid for as long as [`Rdma::is_fleeting`] says.
    pub unsafe fn start(&mut self, rdma: Rdma, done: Ticket) -> Result<(), Ticket> {
        assert!(!rdma.is_fleeting || rdma.len <= MAX_MEDIUM.min(self.limits.largest_transfer));
        self.liveness.watch(rdma.peer);
        let mut transfer = Unstarted { rest: rdma, is_unpinnable: false, done };
        if self.transfers.waiting.len() >= MOST_WAITING || self.start_piece(&mut transfer).is_err() {
            return Err(transfer.done);
        }
        self.continue_transfer(transfer);
        Ok(())
    }

    /// Gives each waiting transfer a turn, so that one slow peer holds up no other.
    #[inline]
    pub(super) fn resume_transfers(&mut self) {
        for _ in 0..self.transfers.waiting.len() {
            let Some(transfer) = self.transfers.waiting.pop_front() else { break };
            self.liveness.watch(transfer.rest.peer);
            self.continue_transfer(transfer);
        }
    }

    fn continue_transfer(&mut self, mut transfer: Unstarted) {
        while transfer.rest.len > 0 {
            if self.start_piece(&mut transfer).is_err() {
                return self.transfers.waiting.push_back(transfer);
            }
        }
        transfer.done.complete();
    }

    fn start_piece(&mut self, transfer: &mut Unstarted) -> Result<(), Busy> {
        let Rdma { direction, peer, key: [key, base], offset, local: address, len, is_fleeting } =
            transfer.rest;
        let (limits, is_write) = (self.limits, direction == Direction::Write);
        let tag = self.transmits.next().ok_or(Busy)?;
        let mut len = len.min(limits.largest_transfer);
        if !limits.offloads {
            if self.transfers.bytes_in_flight >= MOST_BYTES_IN_SOCKETS {
                return Err(Busy);
            }
            len = len.min(LARGEST_SOCKET_PIECE);
        }
        let segment = self.transfers.segments.iter().find(|segment| segment.whole.contains(address, len));
        let mut local = Local { address, len, descriptor: segment.map_or(0, |it| it.whole.descriptor) };

        let is_injected = is_write && len <= limits.inject;
        let avoids_pinning = limits.needs_descriptors || limits.offloads && len <= LARGEST_UNPINNED;
        let is_bounced =
            is_fleeting && !is_injected || transfer.is_unpinnable || segment.is_none() && avoids_pinning;
        if is_bounced {
            local = self.free_buffers.last().ok_or(Busy)?.local(len.min(MAX_MEDIUM));
            if is_write {
                // SAFETY: the transfer's bytes are valid, and the buffer is ours and long enough.
                unsafe { ptr::copy_nonoverlapping(address as *const u8, local.address as _, local.len) };
            }
        }
        // SAFETY: the memory is injected, or is a buffer that goes into the table, or is valid until
        // the piece's ticket completes. The table keeps the tag until then.
        match unsafe { self.fabric.transfer(direction, peer, [key, base + offset as u64], local, tag) } {
            Err(Refusal::LocalMemory) if !is_bounced => {
                transfer.is_unpinnable = true;
                return self.start_piece(transfer);
            }
            outcome => self.judge(peer, outcome)?,
        }

        let copy_to = (is_bounced && !is_write).then_some(address);
        let piece = Some(Piece { len: local.len, copy_to, done: transfer.done.split() });
        let buffer = if is_bounced { self.free_buffers.pop() } else { None };
        self.transmits.occupy(Transmit { peer, buffer, piece });
        self.transfers.bytes_in_flight += local.len;
        transfer.rest.offset += local.len;
        transfer.rest.local += local.len;
        transfer.rest.len -= local.len;
        Ok(())
    }
}
