//! Where messages go when a ring is full: a list threaded through the senders' own buffers. The
//! receiver finds them with no further help from the sender.

use super::atomic::AtomicU32;
use super::atomic::Ordering::{Acquire, Relaxed, Release};

/// Buffers are known by numbers other than this.
const END: u32 = 0;

/// All zeros is an empty list.
#[derive(Default)]
pub struct Spill(AtomicU32);

impl Spill {
    /// Adds buffer `id`, whose link word is `link`.
    pub fn push(&self, id: u32, link: &AtomicU32) {
        let mut newest = self.0.load(Relaxed);
        loop {
            link.store(newest, Relaxed);
            // Release "spilled": pairs with `take_all`.
            match self.0.compare_exchange(newest, id, Release, Relaxed) {
                Ok(_) => return,
                Err(current) => newest = current,
            }
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.load(Relaxed) == END
    }

    /// Empties the list, newest first. Taking it whole leaves no room for the ABA problem.
    pub fn take_all<'a>(&self, link_of: impl Fn(u32) -> &'a AtomicU32) -> impl Iterator<Item = u32> {
        let listed = |id| Some(id).filter(|&id| id != END);
        // Acquire "spilled".
        std::iter::successors(listed(self.0.swap(END, Acquire)), move |&id| listed(link_of(id).load(Relaxed)))
    }
}
