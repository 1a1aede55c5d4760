//! Where messages go when a ring is full: a list threaded through the senders' own buffers. The
//! receiver finds them with no further help from the sender.

use super::atomic::AtomicU32;
use super::atomic::Ordering::{AcqRel, Relaxed};

/// Buffers are known by numbers other than this.
const END: u32 = 0;

/// All zeros is an empty list.
#[derive(Default)]
pub struct Spill(AtomicU32);

impl Spill {
    /// Adds buffer `id`, whose link word is `link`, and says whether the list was empty.
    pub fn push(&self, id: u32, link: &AtomicU32) -> bool {
        let mut newest = self.0.load(Relaxed);
        loop {
            link.store(newest, Relaxed);
            // Release "spilled": pairs with `take_all`. Acquire "taken": what the receiver did before
            // it emptied the list, such as lower its flag, precedes what we do about an empty list.
            match self.0.compare_exchange(newest, id, AcqRel, Relaxed) {
                Ok(_) => return newest == END,
                Err(current) => newest = current,
            }
        }
    }

    /// Empties the list, newest first. Taking it whole leaves no room for the ABA problem.
    pub fn take_all<'a>(&self, link_of: impl Fn(u32) -> &'a AtomicU32) -> impl Iterator<Item = u32> {
        let listed = |id| Some(id).filter(|&id| id != END);
        // Acquire "spilled", release "taken".
        std::iter::successors(listed(self.0.swap(END, AcqRel)), move |&id| listed(link_of(id).load(Relaxed)))
    }
}
