//! Batched puts, gets and updates. The target's engine serves them as they arrive, with no handler,
//! so they complete even while its client makes no calls.
#![allow(unsafe_code)]

use std::sync::atomic::{Ordering, fence};

use super::batch::Landing;
use super::engine::Engine;
use super::wire::{self, Access, Action, Header, Kind};
use crate::sys::memory;
use crate::transport::update::Update;

impl Engine {
    /// Carries out a frame of accesses and answers it. If any of them is malformed, none is applied.
    pub(super) fn serve(&mut self, header: Header, body: &[u64]) -> Option<()> {
        let (key, mut records) = wire::split_key(body)?;
        let segment = self.transfers.registered(key)?;
        let answer_words = wire::check_accesses(records, segment)?;
        let kind = if self.was_away { Kind::LateAnswer } else { Kind::Answer };
        let mut answer = self.resources.stock.take(header.source, kind, answer_words);
        answer.value = header.value;
        while let Some((Access { offset, action }, data)) = wire::next_access(&mut records) {
            let place = (segment.address + offset) as *mut u8;
            let room = answer.append(action.answer_len().div_ceil(8));
            if let Some(padded) = room.last_mut() {
                *padded = 0;
            }
            // SAFETY: the place was checked against a segment that is open to peers, and is aligned for
            // an update. The data and the room are as long as the action says.
            unsafe {
                match action {
                    Action::Write(len) => memory::copy(data.as_ptr().cast(), place, len),
                    Action::Read(len) => memory::copy(place, room.as_mut_ptr().cast(), len),
                    Action::Update { scalar, op, fetches } => {
                        let (operand, replacement) = (data[0], data[data.len() - 1]);
                        let old = Update { scalar, op, operand, replacement }.apply(place);
                        if fetches {
                            scalar.store(old, room.as_mut_ptr().cast());
                        }
                    }
                }
            }
        }
        // Neighbours must see the puts before anyone can learn that they have landed.
        fence(Ordering::SeqCst);
        self.enqueue(answer);
        Some(())
    }

    /// Completes the accesses that a frame answers.
    pub(super) fn land(&mut self, header: Header, mut body: &[u64]) -> Option<()> {
        let asked = self.unanswered.get(&header.value)?;
        if (asked.to, asked.answer_words) != (header.source, body.len()) {
            return None;
        }
        let mut asked = self.unanswered.remove(&header.value)?;
        for Landing { done, dest, len } in asked.landings.drain(..) {
            if len > 0 {
                let data = body.split_off(..len.div_ceil(8)).expect("the answer is as long as its gets");
                // SAFETY: a get's destination is valid until its ticket completes, and the data is as long.
                unsafe { memory::copy(data.as_ptr().cast(), dest as *mut u8, len) };
            }
            done.complete();
        }
        self.resources.stock.give_back(asked);
        if header.kind == Kind::LateAnswer {
            self.resources.note_absent_target();
        }
        Some(())
    }
}
