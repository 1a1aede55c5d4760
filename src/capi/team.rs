//! Making and unmaking teams, and translating their ranks.

use std::ffi::{c_int, c_void};

use super::constants::*;
use super::handles::{self, array, export, gex_Memvec_t, gex_TM_t, store_if_wanted};
use crate::coll::teams::{self, Choice, Options, RECOMMENDED_SCRATCH};
use crate::error::fatal;
use crate::team::{Scratch, Team};
use crate::topology::{Call, Rank};

/// The answer, if `flags` make the call a query of the scratch size.
fn scratch_size_query(flags: gex_Flags_t, joins: bool) -> Option<usize> {
    let is_query = flags & (GEX_FLAG_TM_SCRATCH_SIZE_MIN | GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED) != 0;
    is_query.then_some(if joins { RECOMMENDED_SCRATCH } else { 0 })
}

/// Makes a team of the callers that pass each `color`, ordered by `key` and then by rank in
/// `parent_tm`. A caller whose `new_tm_p` is NULL joins none. Collective over `parent_tm`.
///
/// With GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED it only returns a size for `scratch_size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_Split(
    new_tm_p: *mut gex_TM_t,
    parent_tm: gex_TM_t,
    color: c_int,
    key: c_int,
    scratch_addr: *mut c_void,
    scratch_size: usize,
    flags: gex_Flags_t,
) -> usize {
    const CALL: Call = "gex_TM_Split";
    // SAFETY: the client passes a valid team.
    let parent = unsafe { handles::team(parent_tm, CALL) };
    let choice = (!new_tm_p.is_null()).then_some(Choice { colour: color, key });
    if let Some(size) = scratch_size_query(flags, choice.is_some()) {
        return size;
    }
    let scratch = Scratch { address: scratch_addr as usize, len: scratch_size };
    let options = Options { flags, scratch: (flags & GEX_FLAG_TM_NO_SCRATCH == 0).then_some(scratch) };
    if let Some(team) = teams::split(CALL, parent, choice, options) {
        // SAFETY: only a caller with a place for the handle joins a team.
        unsafe { new_tm_p.write(export(team)) };
    }
    0
}

fn job_rank_at(call: Call, location: gex_EP_Location_t, parent: &Team, flags: gex_Flags_t) -> Rank {
    let gex_EP_Location_t { gex_rank, gex_ep_index } = location;
    if gex_ep_index != 0 {
        fatal!("{call}: endpoint {gex_ep_index} of rank {gex_rank} cannot join a team: only endpoint 0 can");
    }
    if flags & GEX_FLAG_RANK_IS_JOBRANK != 0 { gex_rank } else { parent.job_rank_of(call, gex_rank) }
}

/// Which of the client's scratch addresses is that of the member with `rank`, if it has one.
fn scratch_index(call: Call, flags: gex_Flags_t, rank: usize) -> Option<usize> {
    const ONE_ADDRESS: gex_Flags_t = GEX_FLAG_TM_LOCAL_SCRATCH | GEX_FLAG_TM_SYMMETRIC_SCRATCH;
    match flags & (ONE_ADDRESS | GEX_FLAG_TM_GLOBAL_SCRATCH | GEX_FLAG_TM_NO_SCRATCH) {
        GEX_FLAG_TM_NO_SCRATCH => None,
        GEX_FLAG_TM_GLOBAL_SCRATCH => Some(rank),
        GEX_FLAG_TM_LOCAL_SCRATCH | GEX_FLAG_TM_SYMMETRIC_SCRATCH => Some(0),
        _ => fatal!("{call}: the flags must hold one of GEX_FLAG_TM_{{NO,LOCAL,SYMMETRIC,GLOBAL}}_SCRATCH"),
    }
}

/// Makes a team of the `numargs` endpoints in `args`, in that order. Callers pass equal or disjoint
/// lists, or an empty one. Collective over `parent_tm`.
///
/// With GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED it only returns a size for `scratch_size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_Create(
    new_tms: *mut gex_TM_t,
    num_new_tms: usize,
    parent_tm: gex_TM_t,
    args: *mut gex_EP_Location_t,
    numargs: usize,
    scratch_addrs: *mut gex_Addr_t,
    scratch_size: usize,
    flags: gex_Flags_t,
) -> usize {
    const CALL: Call = "gex_TM_Create";
    if let Some(size) = scratch_size_query(flags, numargs > 0) {
        return size;
    }
    // SAFETY: the client passes a valid team and `numargs` locations.
    let (parent, locations) = unsafe { (handles::team(parent_tm, CALL), array(args, numargs)) };
    let job_ranks: Vec<_> = locations.iter().map(|&it| job_rank_at(CALL, it, parent, flags)).collect();
    let my_rank = job_ranks.iter().position(|&job_rank| job_rank == parent.job_rank_of(CALL, parent.rank));
    let local_members = usize::from(my_rank.is_some());
    if numargs > 0 && num_new_tms != local_members {
        fatal!(
            "{CALL}: num_new_tms is {num_new_tms}, but args names {local_members} of this rank's endpoints"
        );
    }
    let index = my_rank.and_then(|rank| scratch_index(CALL, flags, rank));
    // SAFETY: the flags say that the client's array has this entry.
    let address = index.map(|index| unsafe { scratch_addrs.add(index).read() } as usize);
    let options = Options { flags, scratch: address.map(|address| Scratch { address, len: scratch_size }) };
    if let Some(team) = teams::create(CALL, parent, &job_ranks, options) {
        // SAFETY: `num_new_tms` is 1.
        unsafe { new_tms.write(export(team)) };
    }
    0
}

/// Destroys a team whose collectives have completed on this rank. If the team was given scratch
/// space and `scratch_p` is not NULL, it stores that there and returns non-zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_Destroy(
    tm: gex_TM_t,
    scratch_p: *mut gex_Memvec_t,
    _flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_TM_Destroy";
    // SAFETY: the client passes a valid team, which it will not use again, and a writable result.
    unsafe {
        let Some(Scratch { address, len }) = teams::destroy(CALL, handles::team(tm, CALL)) else { return 0 };
        store_if_wanted(scratch_p, gex_Memvec_t { gex_addr: address as *mut c_void, gex_len: len });
    }
    (!scratch_p.is_null()).into()
}

/// The job rank of a member. It does not communicate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_TranslateRankToJobrank(tm: gex_TM_t, rank: gex_Rank_t) -> gex_Rank_t {
    // SAFETY: the client passes a valid team.
    unsafe { handles::target(tm, rank, "gex_TM_TranslateRankToJobrank") }.rank
}

/// The rank in `tm` of a rank of the job, or GEX_RANK_INVALID. It does not communicate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_TranslateJobrankToRank(tm: gex_TM_t, jobrank: gex_Rank_t) -> gex_Rank_t {
    const CALL: Call = "gex_TM_TranslateJobrankToRank";
    // SAFETY: the client passes a valid team.
    let team = unsafe { handles::team(tm, CALL) };
    team.rank_of(handles::job_target(jobrank, CALL).rank).unwrap_or(gex_Rank_t::MAX)
}

/// The job rank and endpoint index of a member. It does not communicate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_TranslateRankToEP(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    _flags: gex_Flags_t,
) -> gex_EP_Location_t {
    // SAFETY: the client passes a valid team.
    let target = unsafe { handles::target(tm, rank, "gex_TM_TranslateRankToEP") };
    gex_EP_Location_t { gex_rank: target.rank, gex_ep_index: target.endpoint }
}
