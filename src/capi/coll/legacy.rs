//! The GASNet-1 collectives. `gasnet_coll.h` builds the blocking forms on these.

use std::ffi::{c_int, c_void};

use super::event_of;
use crate::capi::constants::{gex_Event_t, gex_Rank_t};
use crate::capi::handles::{self, export, gex_TM_t};
use crate::coll::{self, Collective};
use crate::topology::Call;

/// No data moves until every member has made the call.
pub const GASNET_COLL_IN_ALLSYNC: c_int = 4;
/// The call completes only once all data has moved, on every member.
pub const GASNET_COLL_OUT_ALLSYNC: c_int = 32;

/// GASNET_TEAM_ALL.
#[unsafe(no_mangle)]
pub extern "C" fn gasneti_team_all() -> gex_TM_t {
    export(crate::team::world("GASNET_TEAM_ALL"))
}

/// The team is valid, and the buffers are as [`Collective::start`] needs them.
unsafe fn start(
    call: Call,
    collective: Collective,
    team: gex_TM_t,
    (dst, src, nbytes): (*mut c_void, *const c_void, usize),
    flags: c_int,
) -> gex_Event_t {
    // SAFETY: the caller vouches for the team and the buffers.
    event_of(call, |operation| unsafe {
        let team = handles::team(team, call);
        if flags & GASNET_COLL_IN_ALLSYNC != 0 {
            coll::barrier(call, team, operation);
        }
        collective.start(call, team, dst.cast(), src.cast(), nbytes, operation);
        if flags & GASNET_COLL_OUT_ALLSYNC != 0 {
            coll::barrier(call, team, operation);
        }
    })
}

/// Starts to copy `nbytes` from `root` to every member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_broadcast_nb(
    team: gex_TM_t,
    dst: *mut c_void,
    root: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
    flags: c_int,
) -> gex_Event_t {
    // SAFETY: the client passes a valid team, and leaves its buffers alone until the event completes.
    unsafe { start("gasnet_coll_broadcast", Collective::Broadcast { root }, team, (dst, src, nbytes), flags) }
}

/// Starts to deal out an array on `root`, `nbytes` to each member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_scatter_nb(
    team: gex_TM_t,
    dst: *mut c_void,
    root: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
    flags: c_int,
) -> gex_Event_t {
    // SAFETY: the client passes a valid team, and leaves its buffers alone until the event completes.
    unsafe { start("gasnet_coll_scatter", Collective::Scatter { root }, team, (dst, src, nbytes), flags) }
}

/// Starts to collect `nbytes` from each member in an array on `root`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_gather_nb(
    team: gex_TM_t,
    root: gex_Rank_t,
    dst: *mut c_void,
    src: *const c_void,
    nbytes: usize,
    flags: c_int,
) -> gex_Event_t {
    // SAFETY: the client passes a valid team, and leaves its buffers alone until the event completes.
    unsafe { start("gasnet_coll_gather", Collective::Gather { root }, team, (dst, src, nbytes), flags) }
}

/// Starts to collect `nbytes` from each member in an array on every member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_gather_all_nb(
    team: gex_TM_t,
    dst: *mut c_void,
    src: *const c_void,
    nbytes: usize,
    flags: c_int,
) -> gex_Event_t {
    // SAFETY: the client passes a valid team, and leaves its buffers alone until the event completes.
    unsafe { start("gasnet_coll_gather_all", Collective::GatherAll, team, (dst, src, nbytes), flags) }
}

/// Starts to send block j of `src` on each member i to block i of `dst` on member j.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_exchange_nb(
    team: gex_TM_t,
    dst: *mut c_void,
    src: *const c_void,
    nbytes: usize,
    flags: c_int,
) -> gex_Event_t {
    // SAFETY: the client passes a valid team, and leaves its buffers alone until the event completes.
    unsafe { start("gasnet_coll_exchange", Collective::Exchange, team, (dst, src, nbytes), flags) }
}
