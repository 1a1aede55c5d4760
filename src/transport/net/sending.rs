//! Starting an operation: alone and at once, or in a batch if it is part of a burst.
#![allow(unsafe_code)]

use std::slice;

use super::batch::{Batch, Landing};
use super::outbox::{Addition, Room};
use super::rdma::Rdma;
use super::wire::{self, Access, Action, Kind, Layout};
use super::{Network, Sender};
use crate::topology::Rank;
use crate::transport::fabric::{Direction, Limits, RemoteKey};
use crate::transport::update::Update;
use crate::transport::{Busy, Outgoing, Ticket};

/// When batching pays, which depends on what one operation costs the fabric.
#[derive(Clone, Copy)]
pub struct Batching {
    /// The fewest cycles that the fabric can take for a lone operation.
    pub least_cost: u64,
    /// The longest payload, put or get that is worth the copies, in bytes.
    pub largest_operation: usize,
    pub largest_batch: usize,
}

impl Batching {
    pub fn suiting(limits: Limits) -> Self {
        if limits.offloads {
            // Batches stay below the size at which providers switch to a rendezvous.
            Self { least_cost: 600, largest_operation: 256, largest_batch: 8000 }
        } else {
            // A batch with its headers fits in the largest TCP segment.
            Self { least_cost: 3000, largest_operation: 16 << 10, largest_batch: 64_000 }
        }
    }
}

#[inline(always)]
fn addition_of(action: Action, to: Rank, key: RemoteKey) -> Addition {
    let (words, answer_words) = (1 + action.data_words(), action.answer_len().div_ceil(8));
    Addition { to, kind: Kind::Accesses, words, answer_words, cost: 0, key: Some(key) }
}

/// Appends the record, and returns the room for its data. What comes back will go to `dest`.
#[inline(always)]
fn add_access(batch: &mut Batch, access: Access, dest: usize, done: Ticket) -> &mut [u64] {
    let len = access.action.answer_len();
    batch.answer_words += len.div_ceil(8);
    batch.landings.push(Landing { done, dest, len });
    let record = batch.append(1 + access.action.data_words());
    record[0] = access.to_word();
    &mut record[1..]
}

impl Network {
    /// The message has been copied on return.
    #[inline]
    pub fn try_send(&self, sender: &Sender, to: Rank, message: &Outgoing) -> Result<(), Busy> {
        let (kind, layout) = (Kind::of(message.envelope.class), Layout::of(message));
        let cost = if kind == Kind::Requests { self.resources.credits.throttle.cost(layout) } else { 0 };
        let addition = Addition { to, kind, words: layout.words(), answer_words: 0, cost, key: None };
        let is_small = self.is_small(layout.carried());
        let Some(mut batch) = self.batch_for(sender, &addition, is_small)? else {
            return self.send_alone(sender, &addition, message, is_small);
        };
        wire::encode_message(message, batch.append(addition.words));
        batch.cost += cost;
        Ok(())
    }

    #[inline(never)]
    fn send_alone(
        &self,
        sender: &Sender,
        addition: &Addition,
        message: &Outgoing,
        is_small: bool,
    ) -> Result<(), Busy> {
        let (Addition { to, kind, words, cost, .. }, credits) = (*addition, &self.resources.credits);
        if cost > 0 {
            credits.spend(to, cost, cost).inspect_err(|Busy| sender.note_refusal())?;
        }
        let mut engine = self.lock_for_sending();
        let outcome = engine.send_next(to, kind, words, |record| wire::encode_message(message, record));
        self.unload(&mut engine);
        drop(engine);
        match outcome {
            Ok(()) if is_small && kind == Kind::Requests => self.note_single(sender),
            Ok(()) => {}
            Err(Busy) => credits.regain(to, cost),
        }
        outcome
    }

    /// Starts a write or a read. `done` completes once the data is visible at its destination. A busy
    /// network hands it back.
    ///
    /// # Safety
    /// The local bytes are valid for as long as [`Rdma::is_fleeting`] says.
    #[inline]
    pub unsafe fn try_transfer(&self, sender: &Sender, rdma: Rdma, done: Ticket) -> Result<(), Ticket> {
        let Rdma { direction, peer, key, offset, local, len, .. } = rdma;
        let action = if direction == Direction::Write { Action::Write(len) } else { Action::Read(len) };
        let is_small = self.is_small(len) && self.resources.targets_are_attentive();
        let mut batch = match self.batch_for(sender, &addition_of(action, peer, key), is_small) {
            Ok(Some(batch)) => batch,
            // SAFETY: the caller's promise is passed on.
            Ok(None) => return unsafe { self.transfer_alone(sender, rdma, done, is_small) },
            Err(Busy) => return Err(done),
        };
        let data = add_access(&mut batch, Access { offset, action }, local, done);
        if direction == Direction::Write {
            // SAFETY: the caller vouches for the source.
            wire::pack(unsafe { slice::from_raw_parts(local as *const u8, len) }, data);
        }
        Ok(())
    }

    /// Adds an update of an aligned value to a batch, and says so. A lone one is left to the caller,
    /// since a message carries it sooner.
    ///
    /// # Safety
    /// `result` is null, or has room for the value that was replaced until the ticket completes.
    #[inline]
    pub unsafe fn try_batch_update(
        &self,
        sender: &Sender,
        (peer, key, offset): (Rank, RemoteKey, usize),
        Update { scalar, op, operand, replacement }: Update,
        result: *mut u8,
        done: impl FnOnce() -> Ticket,
    ) -> Result<bool, Busy> {
        let (action, pace) = (Action::Update { scalar, op, fetches: !result.is_null() }, sender.pace.get());
        let Some(mut batch) =
            self.batch_for(sender, &addition_of(action, peer, key), self.batching.is_some())?
        else {
            // That message must not seem to follow this very operation.
            sender.pace.set(pace);
            return Ok(false);
        };
        let operands = add_access(&mut batch, Access { offset, action }, result as usize, done());
        operands[operands.len() - 1] = replacement;
        operands[0] = operand;
        Ok(true)
    }

    /// # Safety
    /// As for [`Self::try_transfer`].
    #[inline(never)]
    unsafe fn transfer_alone(
        &self,
        sender: &Sender,
        rdma: Rdma,
        done: Ticket,
        is_small: bool,
    ) -> Result<(), Ticket> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.lock_for_sending().start(rdma, done) }?;
        if is_small {
            self.note_single(sender);
        }
        Ok(())
    }

    #[inline(always)]
    fn is_small(&self, len: usize) -> bool {
        self.batching.is_some_and(|batching| len <= batching.largest_operation)
    }

    fn least_cost(&self) -> u64 {
        self.batching.map_or(0, |batching| batching.least_cost)
    }

    fn note_single(&self, sender: &Sender) {
        sender.note_single(self.least_cost());
    }

    /// The batch that the operation goes into, or none if it goes alone.
    #[inline(always)]
    fn batch_for(
        &self,
        sender: &Sender,
        addition: &Addition,
        is_small: bool,
    ) -> Result<Option<Room<'_>>, Busy> {
        if is_small
            && sender.has_batches.get()
            && let Some(batch) = self.outboxes.join(sender.outbox, addition)
        {
            sender.note_held();
            return Ok(Some(batch));
        }
        self.open_batch(sender, *addition, is_small)
    }

    #[inline(never)]
    fn open_batch(
        &self,
        sender: &Sender,
        addition: Addition,
        is_small: bool,
    ) -> Result<Option<Room<'_>>, Busy> {
        let Addition { to, kind, .. } = addition;
        if !is_small {
            // GASNet promises no order, but there is no reason to overtake.
            self.flush_one(sender, to, kind);
            return Ok(None);
        }
        let continues = sender.has_batches.get() && self.outboxes.close_if_full(sender.outbox, &addition);
        self.dispatch();
        let has_company = match kind {
            Kind::Replies => sender.expects_replies.get(),
            _ => sender.is_in_burst(to, self.least_cost()),
        };
        if !continues && !has_company {
            return Ok(None);
        }
        let batch =
            self.outboxes.make_room(sender.outbox, &addition).inspect_err(|Busy| sender.note_refusal())?;
        sender.has_batches.set(true);
        sender.note_held();
        Ok(Some(batch))
    }

    /// Sends this thread's batches, since it is about to wait for something that may depend on them.
    #[inline(always)]
    pub fn flush(&self, sender: &Sender) {
        sender.end_burst();
        if sender.has_batches.take() {
            self.outboxes.close_all(sender.outbox);
            self.dispatch();
        }
    }

    pub(super) fn flush_one(&self, sender: &Sender, to: Rank, kind: Kind) {
        if sender.has_batches.get() {
            self.outboxes.close(sender.outbox, to, kind);
            self.dispatch();
        }
    }
}
