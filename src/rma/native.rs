//! Puts and gets that the network carries out with no handler.
#![allow(unsafe_code)]

use super::{SourceUse, Transfer};
use crate::am::{self, Awaited, WhenBusy};
use crate::event::{Kind, Operation};
use crate::segment::Range;
use crate::topology::Rank;
use crate::transport::fabric::{Direction, RemoteKey};
use crate::transport::net::{Network, Rdma};
use crate::transport::{self, Busy, MAX_MEDIUM, Ticket};

/// The way to a range of a registered segment.
#[derive(Clone, Copy)]
pub struct Route {
    pub network: &'static Network,
    pub key: RemoteKey,
    pub offset: usize,
}

impl Route {
    /// The way to `range` of `rank`, if that is registered and across the network.
    #[inline(always)]
    pub fn to(rank: Rank, range: Range) -> Option<Self> {
        let key = range.view.key.filter(|_| transport::neighbour(rank).is_none())?;
        Some(Self { network: transport::network()?, key, offset: range.offset })
    }
}

/// Repeats an offer to the network until it is accepted, unless the caller gives up when busy.
#[inline(always)]
pub fn until_accepted(
    awaited: Awaited,
    when_busy: WhenBusy,
    mut offer: impl FnMut() -> bool,
) -> Result<(), Busy> {
    match when_busy {
        _ if offer() => {}
        WhenBusy::Wait => am::wait_until(awaited, offer),
        WhenBusy::GiveUp => return Err(Busy),
    }
    Ok(())
}

/// # Safety
/// The local bytes are valid until the operation is done or, if they are fleeting, during this call.
#[inline(always)]
unsafe fn start(
    Route { network, key, offset }: Route,
    Transfer { call, target, local, len, when_busy, .. }: Transfer,
    kind: Kind,
    is_fleeting: bool,
    operation: &mut Operation,
) -> Result<(), Busy> {
    let direction = if kind == Kind::Get { Direction::Read } else { Direction::Write };
    let (peer, sender) = (target.rank, &am::thread::current().sender);
    let rdma = Rdma { direction, peer, key, offset, local: local as usize, len, is_fleeting };
    until_accepted(Awaited::rank(call, peer), when_busy, || {
        // SAFETY: the caller's promise is passed on.
        let outcome = unsafe { network.try_transfer(sender, rdma, operation.ticket(kind, Some(peer))) };
        outcome.map_err(Ticket::complete).is_ok()
    })
}

/// # Safety
/// As for [`super::put`].
#[inline]
pub unsafe fn put(
    route: Route,
    transfer: Transfer,
    source: SourceUse,
    operation: &mut Operation,
) -> Result<(), Busy> {
    // SAFETY: the caller vouches for the source as `source` says, and one that is too long to copy is waited for.
    unsafe {
        if source == SourceUse::Now && transfer.len > MAX_MEDIUM {
            return am::blocking(transfer.call, |own| start(route, transfer, Kind::Put, false, own));
        }
        start(route, transfer, source.kind(), source == SourceUse::Now, operation)
    }
}

/// # Safety
/// As for [`super::get`].
#[inline]
pub unsafe fn get(route: Route, transfer: Transfer, operation: &mut Operation) -> Result<(), Busy> {
    // SAFETY: the caller vouches for the destination until the operation is done.
    unsafe { start(route, transfer, Kind::Get, false, operation) }
}
