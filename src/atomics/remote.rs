//! Atomic operations that the target carries out. Those of a burst travel in the network's batches,
//! and the rest in Active Messages, whose request fits in one cache line.

use super::{Access, Op, Scalar, Update};
use crate::am::{self, Awaited, Family, SystemHandler, Token, WhenBusy};
use crate::event::{Kind, Operation};
use crate::rma::{self, Route};
use crate::segment::Range;
use crate::topology::Call;
use crate::transport::{Busy, Incoming, Ticket};
use crate::{segment, topology};

const CALL: Call = "an atomic operation";
static APPLY: SystemHandler = SystemHandler::new(Family::Atomics, 0, CALL, on_apply);
static APPLIED: SystemHandler = SystemHandler::new(Family::Atomics, 1, CALL, on_applied);

/// Registers this layer's system handlers. Start-up calls it before any message can arrive.
pub fn install() {
    am::register(&[&APPLY, &APPLIED]);
}

/// # Safety
/// As for [`Access::start`].
#[inline(never)]
pub unsafe fn start(
    access: Access,
    range: Range,
    result: *mut u8,
    when_busy: WhenBusy,
    operation: &mut Operation,
) -> Result<(), Busy> {
    let Access { call, target, address, update: Update { scalar, op, operand, replacement }, .. } = access;
    let kind = match op {
        Op::Set => Kind::Put,
        Op::Get => Kind::Get,
        _ => Kind::Update,
    };
    if let Some(Route { network, key, offset }) = Route::to(target.rank, range) {
        let (sender, place) = (&am::thread::current().sender, (target.rank, key, offset));
        let mut is_batched = false;
        let offer = || {
            let done = || operation.ticket(kind, Some(target.rank));
            // SAFETY: the caller vouches for the result until the operation is done.
            let outcome = unsafe { network.try_batch_update(sender, place, access.update, result, done) };
            is_batched = outcome == Ok(true);
            outcome.is_ok()
        };
        rma::until_accepted(Awaited::rank(call, target.rank), when_busy, offer)?;
        if is_batched {
            return Ok(());
        }
    }
    let ticket = operation.ticket(kind, Some(target.rank)).into_bits();
    let header = bytemuck::cast([target.endpoint, scalar as u16, op as u16, 0]);
    let words = [header, address as u64, operand, replacement, result as u64, ticket];
    APPLY
        .request_with(when_busy, target.rank, &words, &[])
        // SAFETY: the bits were made above, and went nowhere.
        .inspect_err(|Busy| unsafe { Ticket::from_bits(ticket) }.complete())?;
    // A rank that spins on a word of its own never waits, yet must let in the update that it awaits.
    if target.rank == topology::get().rank {
        am::poll();
    }
    Ok(())
}

fn on_apply(token: &Token, message: Incoming) {
    let [header, address, operand, replacement, result, ticket] = message.words();
    let [endpoint, scalar, op, _]: [u16; 4] = bytemuck::cast(header);
    let (scalar, op) = (Scalar::ALL[usize::from(scalar)], Op::ALL[usize::from(op)]);
    let place = segment::own(CALL, endpoint, address as usize, scalar.size());
    super::check_alignment(CALL, address as usize, scalar);
    // SAFETY: the place is aligned, and was checked against our own segment.
    let old = unsafe { Update { scalar, op, operand, replacement }.apply(place) };
    APPLIED.reply(token, &[scalar as u64, old, result, ticket], &[]);
}

fn on_applied(_: &Token, message: Incoming) {
    let [scalar, old, result, ticket] = message.words();
    // SAFETY: all but `old` is what `start` sent, and a request is answered once.
    unsafe {
        Scalar::ALL[scalar as usize].store(old, result as *mut u8);
        Ticket::from_bits(ticket).complete();
    }
}
