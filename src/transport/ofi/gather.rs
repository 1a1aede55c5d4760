//! Gathering a burst of small writes to one peer into operations with several destinations.
//!
//! On sockets each operation costs a system call at both ends, whatever its size. Only a write that
//! follows several unfinished ones is held, and only until the next write or poll.
#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::RemoteKey;
use super::abi::RmaIov;
use super::buffers::Buffer;
use super::endpoint::Direction;
use super::engine::{Engine, Transmit};
use super::transfers::Piece;
use crate::transport::{Busy, Ticket};

pub const MOST_GATHERED: usize = 4;
pub const LARGEST_GATHERED: usize = 1024;
/// How many operations in flight make a burst.
const BURST: usize = 4;

pub struct Gathering {
    rank: u32,
    buffer: Buffer,
    len: usize,
    places: SmallVec<[RmaIov; MOST_GATHERED]>,
    tickets: SmallVec<[Ticket; MOST_GATHERED]>,
}

impl Engine {
    /// Copies the write into the gathering, or hands its ticket back for it to go alone.
    pub fn gather(
        &mut self,
        rank: u32,
        [key, addr]: RemoteKey,
        bytes: &[u8],
        done: Ticket,
    ) -> Result<(), Ticket> {
        let room = self.endpoint.limits.destinations.min(MOST_GATHERED);
        if self.gathering.is_none() && room > 1 && self.transmits.occupied() >= BURST {
            let (places, tickets) = Default::default();
            self.gathering =
                self.free_buffers.pop().map(|buffer| Gathering { rank, buffer, len: 0, places, tickets });
        }
        let Some(gathering) = self.gathering.as_mut().filter(|it| it.rank == rank && it.places.len() < room)
        else {
            self.flush_gathering();
            return Err(done);
        };
        gathering.buffer.bytes(gathering.len + bytes.len())[gathering.len..].copy_from_slice(bytes);
        gathering.len += bytes.len();
        gathering.places.push(RmaIov { addr, len: bytes.len(), key });
        gathering.tickets.push(done);
        if gathering.places.len() == room {
            self.flush_gathering();
        }
        Ok(())
    }

    /// Starts the gathered writes if the provider has room. If not, the next poll tries again.
    pub fn flush_gathering(&mut self) {
        let Some(context) = self.transmits.next() else { return };
        let Some(gathering) = self.gathering.take() else { return };
        let (peer, local) = (self.addresses[gathering.rank as usize], gathering.buffer.local(gathering.len));
        // SAFETY: the buffer goes into the table, which gives up neither until completion.
        let outcome =
            unsafe { self.endpoint.transfer(Direction::Write, peer, &gathering.places, local, context) };
        self.liveness.watch(gathering.rank);
        if let Err(Busy) = self.judge(gathering.rank, outcome) {
            self.gathering = Some(gathering);
            return;
        }
        let Gathering { rank, buffer, len, tickets, .. } = gathering;
        self.transfers.bytes_in_flight += len;
        let piece = Some(Piece { len, copy_to: None, tickets });
        self.transmits.occupy(Transmit { rank, buffer: Some(buffer), piece });
    }
}
