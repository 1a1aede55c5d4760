//! Making and destroying teams.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{all_gather_words, engine};
use crate::error::fatal;
use crate::team::{Layout, Member, Scratch, Team, WORLD_ID};
use crate::topology::{self, Call, Rank};

/// No collective uses scratch space, but clients insist on being asked for some.
pub const RECOMMENDED_SCRATCH: usize = 4096;

/// What a team remembers of the call that made it.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub flags: u32,
    pub scratch: Option<Scratch>,
}

/// Ranks with one `colour` form a team, ordered by `key` and then by their ranks in the parent.
#[derive(Clone, Copy)]
pub struct Choice {
    pub colour: i32,
    pub key: i32,
}

/// Stands for the number of a rank that joins no team. No new team has the world's.
const ABSENT: u64 = WORLD_ID;

/// Collective over `parent`. A rank with no `choice` joins no team.
pub fn split(
    call: Call,
    parent: &'static Team,
    choice: Option<Choice>,
    options: Options,
) -> Option<&'static Team> {
    let offer = |Choice { colour, key }| [engine::open_queue(), colour as u64, key as u64];
    let mine = choice.map_or([ABSENT; 3], offer);
    let offers = all_gather_words(call, parent, mine);
    choice?;

    let mut joining: Vec<_> =
        (0..).zip(offers).filter(|(_, [id, colour, _])| *id != ABSENT && *colour == mine[1]).collect();
    joining.sort_by_key(|&(_, [.., key])| key as i32);
    let members = joining.iter().map(|&(rank, [id, ..])| Member { id, ..parent.address_of(rank) });
    Some(establish(members.collect(), options))
}

/// Collective over `parent`. Makes the team of `job_ranks`, in that order, if this rank is one of them.
pub fn create(
    call: Call,
    parent: &'static Team,
    job_ranks: &[Rank],
    options: Options,
) -> Option<&'static Team> {
    let in_parent = |&job_rank| {
        parent
            .rank_of(job_rank)
            .unwrap_or_else(|| fatal!("{call}: job rank {job_rank} is not in the parent team"))
    };
    let parent_ranks: Vec<u32> = job_ranks.iter().map(in_parent).collect();
    let mut sorted = job_ranks.to_vec();
    sorted.sort_unstable();
    if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        fatal!("{call}: job rank {} is named twice", pair[0]);
    }

    let joins = parent_ranks.contains(&parent.rank);
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(job_ranks);
    let offers = all_gather_words(call, parent, [if joins { engine::open_queue() } else { ABSENT }, digest]);
    let member = |(&job_rank, &rank): (&Rank, &u32)| match offers[rank as usize] {
        [id, theirs] if theirs == digest => Member { job_rank, id },
        _ => fatal!("{call}: job rank {job_rank} is among this rank's members, but passed a different list"),
    };
    joins.then(|| establish(job_ranks.iter().zip(&parent_ranks).map(member).collect(), options))
}

fn establish(members: Box<[Member]>, Options { flags, scratch }: Options) -> &'static Team {
    let job = topology::get();
    let rank = members.iter().position(|member| member.job_rank == job.rank).expect("this rank is a member");
    let layout = Layout::new(members.iter().map(|member| job.places[member.job_rank as usize].neighbourhood));
    Box::leak(Box::new(Team::new(rank as u32, Some(members), layout, flags, scratch)))
}

/// Frees a team and returns its scratch space. No other rank is involved: once this rank's
/// collectives are complete, nothing that matters is on its way here.
///
/// # Safety
/// `team` is valid now, and nothing uses it afterwards.
pub unsafe fn destroy(call: Call, team: *const Team) -> Option<Scratch> {
    // SAFETY: the caller vouches for it.
    let living = unsafe { &*team };
    if living.id == WORLD_ID {
        fatal!("{call}: the primordial team cannot be destroyed");
    }
    engine::close_queue(call, living);
    // SAFETY: every team but the world was boxed by `establish`, and its last task is gone.
    unsafe { Box::from_raw(team.cast_mut()) }.scratch
}
