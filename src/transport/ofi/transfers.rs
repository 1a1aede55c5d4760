//! Native writes and reads: cutting them into pieces that the provider takes, and registering memory.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::time::Duration;
use std::{ptr, slice};

use smallvec::{SmallVec, smallvec};

use super::abi::RmaIov;
use super::buffers::Buffer;
use super::delay::Delay;
use super::endpoint::{Direction, Local, Region};
use super::engine::{Engine, Transmit};
use super::gather::{LARGEST_GATHERED, MOST_GATHERED};
use super::{RemoteKey, provider};
use crate::transport::{Busy, MAX_MEDIUM, Ticket};

const MOST_WAITING: usize = 64;
/// Messages queue behind writes in a socket, and a probe must get through in good time.
const MOST_BYTES_IN_SOCKETS: usize = 16 << 20;
const LARGEST_SOCKET_PIECE: usize = 4 << 20;

/// What is left to start of a write or a read.
pub struct Transfer {
    direction: Direction,
    rank: u32,
    remote: RemoteKey,
    local: usize,
    len: usize,
    /// Whether the local bytes are good only until the call that starts the transfer returns.
    is_fleeting: bool,
    /// Where such bytes are kept if the transfer is delayed.
    copy: Option<Box<[u8]>>,
    done: Ticket,
}

impl Transfer {
    /// # Safety
    /// The `len` bytes at `local` are valid for the transfer until `done` completes.
    pub unsafe fn new(
        direction: Direction,
        rank: u32,
        remote: RemoteKey,
        local: usize,
        len: usize,
        done: Ticket,
    ) -> Self {
        Self { direction, rank, remote, local, len, is_fleeting: false, copy: None, done }
    }

    /// A write of at most [`MAX_MEDIUM`] bytes.
    ///
    /// # Safety
    /// `source` outlives the call to [`Engine::start`].
    pub unsafe fn fleeting_write(rank: u32, remote: RemoteKey, source: &[u8], done: Ticket) -> Self {
        assert!(source.len() <= MAX_MEDIUM);
        let (local, len) = (source.as_ptr() as usize, source.len());
        Self { direction: Direction::Write, rank, remote, local, len, is_fleeting: true, copy: None, done }
    }
}

/// A part of a transfer that the provider has.
pub struct Piece {
    pub len: usize,
    /// For a read through one of our buffers, where the bytes belong.
    pub copy_to: Option<usize>,
    pub tickets: SmallVec<[Ticket; MOST_GATHERED]>,
}

pub struct Transfers {
    waiting: VecDeque<Transfer>,
    delay: Option<Delay<Transfer>>,
    pub bytes_in_flight: usize,
    uses_sockets: bool,
    regions: Vec<Region>,
}

impl Transfers {
    pub fn new(provider: &str, delay: Duration) -> Self {
        Self {
            waiting: VecDeque::new(),
            delay: Delay::new(delay),
            bytes_in_flight: 0,
            uses_sockets: provider::uses_sockets(provider),
            regions: Vec::new(),
        }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len() + self.delay.as_ref().map_or(0, Delay::len)
    }

    pub fn is_delaying(&self) -> bool {
        self.delay.as_ref().is_some_and(|held| held.len() > 0)
    }

    pub fn registered_bytes(&self) -> usize {
        self.regions.iter().map(|region| region.whole.len).sum()
    }

    pub fn finish(&mut self, Piece { len, copy_to, tickets }: Piece, buffer: Option<&mut Buffer>) {
        if let (Some(dest), Some(buffer)) = (copy_to, buffer) {
            // SAFETY: the destination is valid until the ticket completes, and is not one of our buffers.
            unsafe { ptr::copy_nonoverlapping(buffer.bytes(len).as_ptr(), dest as *mut u8, len) };
        }
        self.bytes_in_flight -= len;
        tickets.into_iter().for_each(Ticket::complete);
    }
}

impl Engine {
    pub fn register(&mut self, address: usize, len: usize) -> Result<RemoteKey, String> {
        let region = self.endpoint.register(address, len, true)?;
        let key = region.key;
        self.transfers.regions.push(region);
        Ok(key)
    }

    pub fn deregister(&mut self, key: RemoteKey) {
        if let Some(index) = self.transfers.regions.iter().position(|region| region.key == key) {
            self.endpoint.deregister(self.transfers.regions.swap_remove(index));
        }
    }

    /// Starts the first piece at least, or hands the ticket back.
    pub fn start(&mut self, mut transfer: Transfer) -> Result<(), Ticket> {
        self.liveness.watch(transfer.rank);
        if self.transfers.waiting() >= MOST_WAITING {
            return Err(transfer.done);
        }
        if let Some(delay) = &mut self.transfers.delay {
            if transfer.is_fleeting {
                // SAFETY: the bytes are good during this call.
                let copy: Box<[u8]> =
                    unsafe { slice::from_raw_parts(transfer.local as _, transfer.len) }.into();
                transfer.local = transfer.copy.insert(copy).as_ptr() as usize;
            }
            delay.hold(transfer);
            return Ok(());
        }
        if self.transfers.uses_sockets
            && transfer.direction == Direction::Write
            && transfer.len <= LARGEST_GATHERED
        {
            // SAFETY: the bytes are good during this call.
            let bytes = unsafe { slice::from_raw_parts(transfer.local as *const u8, transfer.len) };
            let Err(done) = self.gather(transfer.rank, transfer.remote, bytes, transfer.done) else {
                return Ok(());
            };
            transfer.done = done;
        }
        if self.start_piece(&mut transfer).is_err() {
            return Err(transfer.done);
        }
        self.continue_transfer(transfer);
        Ok(())
    }

    /// Gives each waiting transfer a turn, so that one slow peer holds up no other.
    #[inline]
    pub fn resume_transfers(&mut self) {
        while let Some(transfer) = self.transfers.delay.as_mut().and_then(Delay::take_due) {
            self.transfers.waiting.push_back(transfer);
        }
        for _ in 0..self.transfers.waiting.len() {
            let Some(transfer) = self.transfers.waiting.pop_front() else { break };
            self.liveness.watch(transfer.rank);
            self.continue_transfer(transfer);
        }
    }

    fn continue_transfer(&mut self, mut transfer: Transfer) {
        while transfer.len > 0 {
            if self.start_piece(&mut transfer).is_err() {
                return self.transfers.waiting.push_back(transfer);
            }
        }
        transfer.done.complete();
    }

    fn start_piece(&mut self, transfer: &mut Transfer) -> Result<(), Busy> {
        let (limits, is_write) = (self.endpoint.limits, transfer.direction == Direction::Write);
        let context = self.transmits.next().ok_or(Busy)?;
        let mut len = transfer.len.min(limits.largest_transfer);
        if self.transfers.uses_sockets {
            if self.transfers.bytes_in_flight >= MOST_BYTES_IN_SOCKETS {
                return Err(Busy);
            }
            len = len.min(LARGEST_SOCKET_PIECE);
        }
        let region = self.transfers.regions.iter().find(|region| region.whole.contains(transfer.local, len));
        let descriptor = region.map_or(0, |region| region.whole.descriptor);
        let mut local = Local { address: transfer.local, len, descriptor };

        let is_injected = is_write && len <= limits.inject;
        let is_bounced = transfer.is_fleeting && !is_injected || limits.needs_descriptors && region.is_none();
        if is_bounced {
            local = self.free_buffers.last().ok_or(Busy)?.local(len.min(MAX_MEDIUM));
            if is_write {
                // SAFETY: the transfer's bytes are valid, and the buffer is ours and long enough.
                unsafe {
                    ptr::copy_nonoverlapping(transfer.local as *const u8, local.address as _, local.len)
                };
            }
        }
        let (peer, [key, addr]) = (self.addresses[transfer.rank as usize], transfer.remote);
        let remote = [RmaIov { addr, len: local.len, key }];
        // SAFETY: the memory is injected, or is a buffer that goes into the table, or is valid until
        // the piece's ticket completes. The table keeps the context until then.
        let outcome = unsafe { self.endpoint.transfer(transfer.direction, peer, &remote, local, context) };
        self.judge(transfer.rank, outcome)?;

        let copy_to = (is_bounced && !is_write).then_some(transfer.local);
        let piece = Some(Piece { len: local.len, copy_to, tickets: smallvec![transfer.done.split()] });
        let buffer = if is_bounced { self.free_buffers.pop() } else { None };
        self.transmits.occupy(Transmit { rank: transfer.rank, buffer, piece });
        self.transfers.bytes_in_flight += local.len;
        transfer.remote[1] += local.len as u64;
        transfer.local += local.len;
        transfer.len -= local.len;
        Ok(())
    }
}
