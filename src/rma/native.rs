//! Puts and gets that the network carries out itself.
#![allow(unsafe_code)]

use super::{SourceUse, Transfer};
use crate::am::{self, Awaited, WhenBusy};
use crate::event::{Kind, Operation};
use crate::transport::ofi::{Network, RemoteKey};
use crate::transport::{Busy, MAX_MEDIUM, Ticket};

/// The way to a range of a registered segment.
#[derive(Clone, Copy)]
pub struct Route {
    pub network: &'static Network,
    pub key: RemoteKey,
    pub offset: usize,
}

/// Repeats `attempt` until the network takes it, if the transfer waits for room.
fn start(
    transfer: Transfer,
    kind: Kind,
    operation: &mut Operation,
    attempt: impl Fn(Ticket) -> Result<(), Ticket>,
) -> Result<(), Busy> {
    let rank = transfer.target.rank;
    let mut accepted = || attempt(operation.ticket(kind, Some(rank))).map_err(Ticket::complete).is_ok();
    match transfer.when_busy {
        WhenBusy::Wait => am::wait_until(Awaited::rank(transfer.call, rank), accepted),
        WhenBusy::GiveUp if accepted() => {}
        WhenBusy::GiveUp => return Err(Busy),
    }
    Ok(())
}

/// # Safety
/// As for [`super::put`].
pub unsafe fn put(
    route: Route,
    transfer: Transfer,
    source: SourceUse,
    operation: &mut Operation,
) -> Result<(), Busy> {
    let Route { network, key, offset } = route;
    // SAFETY: the caller vouches for the source until the ticket completes, or the put is waited for here.
    let write = |ticket| unsafe {
        network.try_write(transfer.target.rank, key, offset, transfer.local, transfer.len, ticket)
    };
    match source {
        SourceUse::Now if transfer.len <= MAX_MEDIUM => {
            // SAFETY: the caller vouches for the source.
            let bytes = unsafe { std::slice::from_raw_parts(transfer.local, transfer.len) };
            start(transfer, Kind::Put, operation, |ticket| {
                network.try_write_copy(transfer.target.rank, key, offset, bytes, ticket)
            })
        }
        SourceUse::Now => am::blocking(transfer.call, |own| start(transfer, Kind::Put, own, write)),
        _ => start(transfer, source.kind(), operation, write),
    }
}

/// # Safety
/// As for [`super::get`].
pub unsafe fn get(route: Route, transfer: Transfer, operation: &mut Operation) -> Result<(), Busy> {
    let Route { network, key, offset } = route;
    // SAFETY: the caller vouches for the destination until the ticket completes.
    let read = |ticket| unsafe {
        network.try_read(transfer.target.rank, key, offset, transfer.local, transfer.len, ticket)
    };
    start(transfer, Kind::Get, operation, read)
}
