//! Teams: ordered sets of ranks. Making and destroying one is collective, so that is in `coll`.

mod board;
mod layout;
mod pages;

use std::sync::atomic::{self, AtomicBool, AtomicU64, AtomicUsize};

use once_cell::race::OnceRef;
use once_cell::sync::OnceCell;

use crate::endpoint::ClientData;
use crate::segment::Target;
use crate::sys::processor::prefetch_for_write;
use crate::topology::{self, Call, Rank, Topology};
use crate::transport::shm::Peer;
#[cfg(test)]
pub use board::Page;
pub use board::{Board, NOTE_BYTES, Note};
pub use layout::{Group, Layout};
pub use pages::Offer;

/// How many turns of a board a member can be ahead of the slowest.
const RING: usize = 32;

/// What one process calls a team in the messages that it receives. A number is never reused.
pub type TeamId = u64;
pub const WORLD_ID: TeamId = 0;

#[derive(Clone, Copy)]
pub struct Member {
    pub job_rank: Rank,
    pub id: TeamId,
}

/// Memory that the client lent to a team. Collectives need none, so it is only kept to hand back.
#[derive(Clone, Copy)]
pub struct Scratch {
    pub address: usize,
    pub len: usize,
}

/// The state of a team's split-phase barrier.
#[derive(Default)]
pub struct Phase {
    pub is_notified: AtomicBool,
    /// The bits of the handle of the barrier that was notified.
    pub event: AtomicUsize,
    pub value: AtomicU64,
}

pub struct Team {
    pub rank: u32,
    pub size: u32,
    /// Nothing for the world, whose ranks are the job's.
    members: Option<Box<[Member]>>,
    pub id: TeamId,
    pub layout: Layout,
    /// The number of this rank's group in the layout.
    group: u32,
    pub board: Option<Board>,
    /// Which of this rank's pages the board has.
    page: usize,
    pub flags: u32,
    pub data: ClientData,
    pub scratch: Option<Scratch>,
    pub phase: Phase,
    /// The team's ranks in the order of their job ranks.
    by_job_rank: OnceCell<Box<[u32]>>,
}

static WORLD: OnceRef<Team> = OnceRef::new();

pub fn install(topology: &Topology, flags: u32) {
    let layout = Layout::new(topology.places.iter().map(|place| place.neighbourhood));
    let mut world = Team { flags, ..Team::new(topology.rank, None, layout) };
    // No team is older, so every rank's offer is the same.
    let offer = Offer::reserve();
    world.open_board(|_| offer);
    WORLD.get_or_init(|| Box::leak(Box::new(world)));
}

/// The primordial team, for a `call` that is an error before start-up.
#[inline]
pub fn world(call: Call) -> &'static Team {
    WORLD.get().unwrap_or_else(|| topology::not_started(call))
}

/// Null before start-up.
#[inline]
pub fn world_address() -> *const Team {
    WORLD.get().map_or(std::ptr::null(), std::ptr::from_ref)
}

impl Team {
    /// A team with no board, flags or scratch space.
    pub fn new(rank: u32, members: Option<Box<[Member]>>, layout: Layout) -> Self {
        Self {
            rank,
            size: layout.size(),
            id: members.as_ref().map_or(WORLD_ID, |members| members[rank as usize].id),
            members,
            group: layout.group_of(rank),
            layout,
            board: None,
            page: 0,
            flags: 0,
            data: ClientData::default(),
            scratch: None,
            phase: Phase::default(),
            by_job_rank: OnceCell::new(),
        }
    }

    /// The members that share memory with this rank, itself among them.
    #[inline]
    pub fn neighbours(&self) -> &Group {
        self.layout.group(self.group)
    }

    /// The endpoint at `rank`, if the team has such a rank.
    #[inline]
    pub fn member(&self, rank: Rank) -> Option<Target> {
        (rank < self.size).then(|| Target::primordial(self.address_of(rank).job_rank))
    }

    /// The job rank of a member. An unknown rank ends the job.
    pub fn job_rank_of(&self, call: Call, rank: u32) -> Rank {
        topology::check_rank(call, rank, self.size);
        self.address_of(rank).job_rank
    }

    /// Where messages for `rank` go. The team has such a rank.
    #[inline(always)]
    pub fn address_of(&self, rank: u32) -> Member {
        match &self.members {
            None => Member { job_rank: rank, id: WORLD_ID },
            Some(members) => members[rank as usize],
        }
    }

    /// The rank in this team of a rank of the job, if it is a member.
    pub fn rank_of(&self, job_rank: Rank) -> Option<u32> {
        let Some(members) = &self.members else { return (job_rank < self.size).then_some(job_rank) };
        let job_rank_of = |&rank: &u32| members[rank as usize].job_rank;
        let sorted = self.by_job_rank.get_or_init(|| {
            let mut ranks: Box<[u32]> = (0..self.size).collect();
            ranks.sort_unstable_by_key(job_rank_of);
            ranks
        });
        sorted.binary_search_by_key(&job_rank, job_rank_of).ok().map(|index| sorted[index])
    }
}
