//! Named split-phase barriers: GASNet-1's over the job, and the same over any team.

use std::ffi::c_int;

use crate::capi::handles::{self, GASNET_ERR_BARRIER_MISMATCH, GASNET_ERR_NOT_READY, GASNET_OK, gex_TM_t};
use crate::coll::named::{self, Name};
use crate::team::{self, Team};
use crate::topology::Call;

/// The call's `id` is ignored, and matches any other.
pub const GASNET_BARRIERFLAG_ANONYMOUS: c_int = 1;
/// Makes the barrier report a mismatch.
pub const GASNET_BARRIERFLAG_MISMATCH: c_int = 2;
/// Anonymous on every rank.
pub const GASNET_BARRIERFLAG_UNNAMED: c_int = 9;

fn name(id: c_int, flags: c_int) -> Name {
    if flags & GASNET_BARRIERFLAG_MISMATCH != 0 {
        Name::Mismatch
    } else if flags & GASNET_BARRIERFLAG_ANONYMOUS != 0 {
        Name::Anonymous
    } else {
        Name::Value(id)
    }
}

fn status(agreed: Name) -> c_int {
    if agreed == Name::Mismatch { GASNET_ERR_BARRIER_MISMATCH } else { GASNET_OK }
}

/// `id_p` is null or writable.
unsafe fn result(call: Call, team: &Team, id_p: *mut c_int) -> c_int {
    let Name::Value(id) = named::last_name(call, team) else { return 1 };
    // SAFETY: the caller vouches for the pointer.
    unsafe { handles::store_if_wanted(id_p, id) };
    0
}

/// Enters a barrier over the job, with the name `id`. It does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn gasnet_barrier_notify(id: c_int, flags: c_int) {
    const CALL: Call = "gasnet_barrier_notify";
    named::notify(CALL, team::world(CALL), name(id, flags));
}

/// Waits until every rank has notified. Returns GASNET_ERR_BARRIER_MISMATCH if two of them gave
/// different names, or if `id` differs from theirs.
#[unsafe(no_mangle)]
pub extern "C" fn gasnet_barrier_wait(id: c_int, flags: c_int) -> c_int {
    const CALL: Call = "gasnet_barrier_wait";
    status(named::wait(CALL, team::world(CALL), name(id, flags)))
}

/// As gasnet_barrier_wait, but returns GASNET_ERR_NOT_READY rather than wait.
#[unsafe(no_mangle)]
pub extern "C" fn gasnet_barrier_try(id: c_int, flags: c_int) -> c_int {
    const CALL: Call = "gasnet_barrier_try";
    named::try_wait(CALL, team::world(CALL), name(id, flags)).map_or(GASNET_ERR_NOT_READY, status)
}

/// gasnet_barrier_notify, then gasnet_barrier_wait.
#[unsafe(no_mangle)]
pub extern "C" fn gasnet_barrier(id: c_int, flags: c_int) -> c_int {
    const CALL: Call = "gasnet_barrier";
    status(named::barrier(CALL, team::world(CALL), name(id, flags)))
}

/// If the ranks notified the last barrier with one name, stores it and returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_barrier_result(id_p: *mut c_int) -> c_int {
    const CALL: Call = "gasnet_barrier_result";
    // SAFETY: the client passes a writable result.
    unsafe { result(CALL, team::world(CALL), id_p) }
}

/// gasnet_barrier_notify over a team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_barrier_notify(team: gex_TM_t, id: c_int, flags: c_int) {
    const CALL: Call = "gasnet_coll_barrier_notify";
    // SAFETY: the client passes a valid team.
    named::notify(CALL, unsafe { handles::team(team, CALL) }, name(id, flags));
}

/// gasnet_barrier_wait over a team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_barrier_wait(team: gex_TM_t, id: c_int, flags: c_int) -> c_int {
    const CALL: Call = "gasnet_coll_barrier_wait";
    // SAFETY: the client passes a valid team.
    status(named::wait(CALL, unsafe { handles::team(team, CALL) }, name(id, flags)))
}

/// gasnet_barrier_try over a team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_barrier_try(team: gex_TM_t, id: c_int, flags: c_int) -> c_int {
    const CALL: Call = "gasnet_coll_barrier_try";
    // SAFETY: the client passes a valid team.
    let team = unsafe { handles::team(team, CALL) };
    named::try_wait(CALL, team, name(id, flags)).map_or(GASNET_ERR_NOT_READY, status)
}

/// gasnet_barrier over a team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_barrier(team: gex_TM_t, id: c_int, flags: c_int) -> c_int {
    const CALL: Call = "gasnet_coll_barrier";
    // SAFETY: the client passes a valid team.
    status(named::barrier(CALL, unsafe { handles::team(team, CALL) }, name(id, flags)))
}

/// gasnet_barrier_result over a team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_coll_barrier_result(team: gex_TM_t, id_p: *mut c_int) -> c_int {
    const CALL: Call = "gasnet_coll_barrier_result";
    // SAFETY: the client passes a valid team and a writable result.
    unsafe { result(CALL, handles::team(team, CALL), id_p) }
}
