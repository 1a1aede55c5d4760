//! The collectives that move blocks. Between two barriers, each thread makes its own copies.

use super::{Shared, barrier, job, memory};
use crate::am;
use crate::error::fatal;
use crate::topology::{Call, Rank};

/// The `UPC_IN_*` and `UPC_OUT_*` flags are each no, my and all synchronization, from the low bit up.
const IN_FLAGS: u32 = 0b000_111;
const OUT_FLAGS: u32 = 0b111_000;
const NO_SYNC: u32 = 0b001_001;

/// Runs `work` with the synchronization that `flags` ask for. A barrier also serves for `MYSYNC`.
pub fn synchronized(call: Call, flags: i32, work: impl FnOnce()) {
    let flags = flags as u32;
    if flags & !(IN_FLAGS | OUT_FLAGS) != 0
        || [IN_FLAGS, OUT_FLAGS].iter().any(|side| (flags & side).count_ones() > 1)
    {
        fatal!("{call}: the flags {flags:#x} are not one UPC_IN_* value and one UPC_OUT_* value");
    }
    if flags & IN_FLAGS & NO_SYNC == 0 {
        barrier::anonymous(call);
    }
    work();
    if flags & OUT_FLAGS & NO_SYNC == 0 {
        barrier::anonymous(call);
    }
}

#[derive(Clone, Copy)]
pub enum Movement {
    Broadcast,
    Scatter,
    Gather,
    GatherAll,
    Exchange,
    /// With a cyclic array of `int` that names each block's new thread.
    Permute(Shared),
}

fn new_thread(call: Call, permutation: Shared) -> Rank {
    let job = job::get(call);
    let position = permutation.thread() + job.me;
    let entry =
        permutation.on(position % job.threads).plus((position / job.threads) as usize * size_of::<i32>());
    let mut bytes = [0; size_of::<i32>()];
    memory::read(call, &mut bytes, entry);
    let thread = i32::from_ne_bytes(bytes);
    Rank::try_from(thread).ok().filter(|thread| *thread < job.threads).unwrap_or_else(|| {
        fatal!("{call}: perm[{}] is {thread}, but the highest thread is {}", job.me, job.threads - 1)
    })
}

impl Movement {
    pub fn run(self, call: Call, dest: Shared, source: Shared, len: usize, flags: i32) {
        let job = job::get(call);
        let (me, slot) = (job.me, |thread: Rank| thread as usize * len);
        // Each starts with its neighbour, so that they do not all read the same thread at once.
        let everyone = (me..job.threads).chain(0..me);
        synchronized(call, flags, || {
            am::blocking(call, |operation| {
                let mut copy = |dest, source| memory::copy(call, dest, source, len, operation);
                match self {
                    Self::Broadcast => copy(dest.on(me), source),
                    Self::Scatter => copy(dest.on(me), source.plus(slot(me))),
                    Self::Gather => copy(dest.plus(slot(me)), source.on(me)),
                    Self::GatherAll => {
                        everyone.for_each(|from| copy(dest.on(me).plus(slot(from)), source.on(from)))
                    }
                    Self::Exchange => {
                        everyone.for_each(|from| {
                            copy(dest.on(me).plus(slot(from)), source.on(from).plus(slot(me)))
                        });
                    }
                    Self::Permute(permutation) => copy(dest.on(new_thread(call, permutation)), source.on(me)),
                }
            });
        });
    }
}
