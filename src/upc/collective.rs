//! The collectives that move blocks.
//!
//! On one host, and for large blocks, each thread makes its own copies between two barriers. Small
//! blocks cross the network in the world team's collectives, which send once for each host.
#![allow(unsafe_code)]

use super::{Shared, barrier, job, memory, relaxed};
use crate::am;
use crate::coll::{self, Collective};
use crate::error::fatal;
use crate::team::{self, Team};
use crate::topology::{Call, Rank};

/// The `UPC_IN_*` and `UPC_OUT_*` flags are each no, my and all synchronization, from the low bit up.
const IN_FLAGS: u32 = 0b000_111;
const OUT_FLAGS: u32 = 0b111_000;
const NO_SYNC: u32 = 0b001_001;
const MY_SYNC: u32 = 0b010_010;

/// Runs `work` with the synchronization that `flags` ask for. A barrier also serves for `MYSYNC`.
pub fn synchronized(call: Call, flags: i32, work: impl FnOnce()) {
    with_barriers(call, flags, NO_SYNC, work);
}

/// Runs `work` between barriers, but for the sides whose flag is among the `spared`.
fn with_barriers(call: Call, flags: i32, spared: u32, work: impl FnOnce()) {
    let flags = flags as u32;
    if flags & !(IN_FLAGS | OUT_FLAGS) != 0
        || [IN_FLAGS, OUT_FLAGS].iter().any(|side| (flags & side).count_ones() > 1)
    {
        fatal!("{call}: the flags {flags:#x} are not one UPC_IN_* value and one UPC_OUT_* value");
    }
    relaxed::settle(call);
    if flags & IN_FLAGS & spared == 0 {
        barrier::anonymous(call);
    }
    work();
    if flags & OUT_FLAGS & spared == 0 {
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

/// Every thread learns every block and where it is going, and keeps its own.
fn permute_by_gathering(
    call: Call,
    world: &'static Team,
    [dest, source, permutation]: [Shared; 3],
    len: usize,
) {
    let mut mine = new_thread(call, permutation).to_ne_bytes().to_vec();
    mine.resize(size_of::<Rank>() + len, 0);
    memory::read(call, &mut mine[size_of::<Rank>()..], source.on(world.rank));
    let all = coll::all_gather(call, world, &mine);
    let for_me = all.chunks(mine.len()).filter_map(|entry| entry.strip_prefix(&world.rank.to_ne_bytes()));
    for_me.for_each(|block| memory::write(call, dest.on(world.rank), block));
}

impl Movement {
    pub fn run(self, call: Call, dest: Shared, source: Shared, len: usize, flags: i32) {
        const PERMUTED_BY_GATHERING: usize = 4096;
        let (job, world) = (job::get(call), team::world(call));
        let (hosts, all) = (world.layout.group_count(), len.saturating_mul(job.threads as usize));
        // Copies of one block for everyone would all leave the same host, however large it is.
        let is_repeated = matches!(self, Self::Broadcast | Self::GatherAll) && job.threads > 4;
        if hosts == 1 || len == 0 || len >= coll::BULK && !is_repeated {
            return self.copy_directly(call, dest, source, len, flags);
        }
        let only = |root: Rank, len| if root == job.me { len } else { 0 };
        let (collective, dest_len, source_len) = match self {
            Self::Broadcast => {
                (Collective::Broadcast { root: source.thread() }, len, only(source.thread(), len))
            }
            Self::Scatter => (Collective::Scatter { root: source.thread() }, len, only(source.thread(), all)),
            Self::Gather => (Collective::Gather { root: dest.thread() }, only(dest.thread(), all), len),
            Self::GatherAll => (Collective::GatherAll, all, len),
            Self::Exchange => (Collective::Exchange, all, all),
            Self::Permute(permutation) if hosts < job.threads && all <= PERMUTED_BY_GATHERING => {
                return synchronized(call, flags, || {
                    permute_by_gathering(call, world, [dest, source, permutation], len)
                });
            }
            Self::Permute(_) => return self.copy_directly(call, dest, source, len, flags),
        };
        let (dest, source) = (job.own(call, dest, dest_len), job.own(call, source, source_len));
        // A thread touches only its own data, and only while it is in the call: that is `MYSYNC`.
        with_barriers(call, flags, NO_SYNC | MY_SYNC, || {
            // SAFETY: both ranges have been checked, and UPC forbids them to overlap.
            am::blocking(call, |it| unsafe { collective.start(call, world, dest, source, len, it) });
        });
    }

    fn copy_directly(self, call: Call, dest: Shared, source: Shared, len: usize, flags: i32) {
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
