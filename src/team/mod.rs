//! Teams: ordered sets of endpoints.

use once_cell::sync::OnceCell;

use crate::endpoint::ClientData;
use crate::segment::Target;
use crate::topology::{self, Call, Rank, Topology};

pub struct Team {
    pub rank: u32,
    pub size: u32,
    /// Nothing for the world, whose ranks are the job's.
    members: Option<Box<[Target]>>,
    pub flags: u32,
    pub data: ClientData,
}

static WORLD: OnceCell<Team> = OnceCell::new();

pub fn install(&Topology { rank, size, .. }: &Topology, flags: u32) {
    WORLD.get_or_init(|| Team { rank, size, members: None, flags, data: ClientData::default() });
}

/// The primordial team, for a `call` that is an error before start-up.
#[inline(always)]
pub fn world(call: Call) -> &'static Team {
    WORLD.get().unwrap_or_else(|| topology::not_started(call))
}

impl Team {
    /// The endpoint at `rank`, if the team has such a rank.
    #[inline(always)]
    pub fn member(&self, rank: Rank) -> Option<Target> {
        match &self.members {
            None => (rank < self.size).then_some(Target::primordial(rank)),
            Some(members) => members.get(rank as usize).copied(),
        }
    }
}
