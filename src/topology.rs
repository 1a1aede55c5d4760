//! Where each rank of the job lives. A neighbourhood is the ranks of a host that share memory.

use std::collections::HashMap;

use once_cell::sync::OnceCell;

use crate::error::fatal;

/// A rank in the whole job, as opposed to one in a team.
pub type Rank = u32;

/// The name of the client's call, for messages.
pub type Call = &'static str;

/// Hosts and neighbourhoods are numbered in the order of their lowest ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub host: u32,
    pub neighbourhood: u32,
}

/// The host or the neighbourhood of this rank.
pub struct Group {
    /// In increasing order.
    pub members: Box<[Rank]>,
    pub my_index: u32,
    /// How many groups of this kind the job has.
    pub count: u32,
}

pub struct Topology {
    pub rank: Rank,
    pub size: u32,
    pub places: Box<[Place]>,
    pub host: Group,
    pub neighbourhood: Group,
}

static TOPOLOGY: OnceCell<Topology> = OnceCell::new();

impl Topology {
    /// `hosts` identifies each rank's host. A neighbourhood has `most_neighbours` ranks at most.
    pub fn new(rank: Rank, hosts: &[u64], most_neighbours: usize) -> Self {
        let mut host_numbers = HashMap::new();
        let mut neighbourhood_numbers = HashMap::new();
        let mut place_of = |identity| {
            let next = host_numbers.len() as u32;
            let (host, residents) = host_numbers.entry(identity).or_insert((next, 0));
            let next = neighbourhood_numbers.len() as u32;
            let neighbourhood =
                *neighbourhood_numbers.entry((*host, *residents / most_neighbours)).or_insert(next);
            *residents += 1;
            Place { host: *host, neighbourhood }
        };
        let places: Box<[Place]> = hosts.iter().map(|&identity| place_of(identity)).collect();

        let size = places.len() as u32;
        let group = |number: fn(Place) -> u32, count: usize| {
            let mine = number(places[rank as usize]);
            let members: Box<[Rank]> =
                (0..size).filter(|&other| number(places[other as usize]) == mine).collect();
            Group {
                my_index: members.partition_point(|&other| other < rank) as u32,
                members,
                count: count as u32,
            }
        };
        let host = group(|place| place.host, host_numbers.len());
        let neighbourhood = group(|place| place.neighbourhood, neighbourhood_numbers.len());
        Self { rank, size, places, host, neighbourhood }
    }

    pub fn install(self) -> &'static Self {
        TOPOLOGY.get_or_init(|| self)
    }

    pub fn my_place(&self) -> Place {
        self.places[self.rank as usize]
    }
}

/// The job, for a `call` that is an error before start-up.
#[inline(always)]
pub fn job(call: Call) -> &'static Topology {
    TOPOLOGY.get().unwrap_or_else(|| not_started(call))
}

/// The job, for code that runs only after start-up.
#[inline(always)]
pub fn get() -> &'static Topology {
    job("the library")
}

#[cold]
pub fn not_started(call: Call) -> ! {
    fatal!("{call} was called before start-up: call gex_Client_Init or gasnet_init first")
}

/// Ends the job unless `rank` is below `size`.
#[inline(always)]
pub fn check_rank(call: Call, rank: Rank, size: u32) {
    if rank >= size {
        unknown_rank(call, rank, size);
    }
}

#[cold]
#[inline(never)]
pub fn unknown_rank(call: Call, rank: Rank, size: u32) -> ! {
    fatal!("{call}: there is no rank {rank}: the size is {size}, so the highest rank is {}", size - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_hosts_split_into_neighbourhoods_in_rank_order() {
        let topology = Topology::new(4, &[7, 9, 7, 9, 7, 7, 9], 2);
        let numbers = |number: fn(&Place) -> u32| topology.places.iter().map(number).collect::<Vec<_>>();
        assert_eq!(numbers(|place| place.host), [0, 1, 0, 1, 0, 0, 1]);
        assert_eq!(numbers(|place| place.neighbourhood), [0, 1, 0, 1, 2, 2, 3]);
        let Topology { host, neighbourhood, .. } = &topology;
        assert_eq!((&*host.members, host.my_index, host.count), (&[0, 2, 4, 5][..], 2, 2));
        assert_eq!(
            (&*neighbourhood.members, neighbourhood.my_index, neighbourhood.count),
            (&[4, 5][..], 0, 4)
        );
    }
}
