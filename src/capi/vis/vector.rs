//! Transfers between lists of pieces, each with its own length.

use std::ffi::c_int;

use super::Request;
use crate::am::SyncMode;
use crate::capi::constants::*;
use crate::capi::handles::*;
use crate::event::Handle;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_VectorPutBlocking(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dstcount: usize,
    dstlist: *const gex_Memvec_t,
    srccount: usize,
    srclist: *const gex_Memvec_t,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::put("gex_VIS_VectorPutBlocking", SyncMode::Blocking, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.vector((dstlist, dstcount), (srclist, srccount)) } == Handle::NO_OP).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_VectorPutNBI(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dstcount: usize,
    dstlist: *const gex_Memvec_t,
    srccount: usize,
    srclist: *const gex_Memvec_t,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::put("gex_VIS_VectorPutNBI", SyncMode::Implicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.vector((dstlist, dstcount), (srclist, srccount)) } == Handle::NO_OP).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_VectorPutNB(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dstcount: usize,
    dstlist: *const gex_Memvec_t,
    srccount: usize,
    srclist: *const gex_Memvec_t,
    flags: gex_Flags_t,
) -> gex_Event_t {
    let request = Request::put("gex_VIS_VectorPutNB", SyncMode::Explicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    export_event(unsafe { request.vector((dstlist, dstcount), (srclist, srccount)) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_VectorGetBlocking(
    tm: gex_TM_t,
    dstcount: usize,
    dstlist: *const gex_Memvec_t,
    rank: gex_Rank_t,
    srccount: usize,
    srclist: *const gex_Memvec_t,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::get("gex_VIS_VectorGetBlocking", SyncMode::Blocking, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.vector((dstlist, dstcount), (srclist, srccount)) } == Handle::NO_OP).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_VectorGetNBI(
    tm: gex_TM_t,
    dstcount: usize,
    dstlist: *const gex_Memvec_t,
    rank: gex_Rank_t,
    srccount: usize,
    srclist: *const gex_Memvec_t,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::get("gex_VIS_VectorGetNBI", SyncMode::Implicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.vector((dstlist, dstcount), (srclist, srccount)) } == Handle::NO_OP).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_VectorGetNB(
    tm: gex_TM_t,
    dstcount: usize,
    dstlist: *const gex_Memvec_t,
    rank: gex_Rank_t,
    srccount: usize,
    srclist: *const gex_Memvec_t,
    flags: gex_Flags_t,
) -> gex_Event_t {
    let request = Request::get("gex_VIS_VectorGetNB", SyncMode::Explicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    export_event(unsafe { request.vector((dstlist, dstcount), (srclist, srccount)) })
}
