//! Where messages go when a ring is full: a list threaded through the senders' own buffers. The
//! receiver finds them with no further help from the sender.

use std::collections::VecDeque;

use super::atomic::AtomicU32;
use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Buffers are known by numbers other than this.
const END: u32 = 0;

/// A word that every poll reads, and the bit in it that is set while there may be spilled messages.
pub type Flag<'a> = (&'a AtomicU32, u32);

/// All zeros is an empty list.
#[derive(Default)]
pub struct Spill(AtomicU32);

impl Spill {
    /// Adds buffer `id`, whose link word is `link`.
    pub fn push(&self, id: u32, link: &AtomicU32, (status, flag): Flag) {
        let link_to = |newest| {
            link.store(newest, Relaxed);
            Some(id)
        };
        // Release "spilled": pairs with `pop`. Acquire "taken": the receiver lowered the flag before
        // it emptied the list, so that cannot undo our raising it.
        if self.0.fetch_update(AcqRel, Relaxed, link_to) == Ok(END) {
            status.fetch_or(flag, Release);
        }
    }

    /// The oldest buffer. The list is taken whole into the receiver's private `backlog`, which leaves
    /// no room for the ABA problem. The flag stays up while there is a backlog.
    pub fn pop<'a>(
        &self,
        backlog: &mut VecDeque<u32>,
        link_of: impl Fn(u32) -> &'a AtomicU32,
        (status, flag): Flag,
    ) -> Option<u32> {
        if backlog.is_empty() && status.load(Relaxed) & flag != 0 {
            status.fetch_and(!flag, Acquire);
            // Acquire "spilled", release "taken".
            let mut id = self.0.swap(END, AcqRel);
            while id != END {
                backlog.push_front(id);
                id = link_of(id).load(Relaxed);
            }
            if !backlog.is_empty() {
                status.fetch_or(flag, Relaxed);
            }
        }
        backlog.pop_front()
    }
}
