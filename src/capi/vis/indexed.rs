//! Transfers between lists of pieces, with one length for each list.

use std::ffi::{c_int, c_void};

use super::Request;
use crate::am::SyncMode;
use crate::capi::constants::*;
use crate::capi::handles::*;
use crate::event::Handle;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_IndexedPutBlocking(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dstcount: usize,
    dstlist: *const *mut c_void,
    dstlen: usize,
    srccount: usize,
    srclist: *const *mut c_void,
    srclen: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::put("gex_VIS_IndexedPutBlocking", SyncMode::Blocking, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.indexed((dstlist, dstcount, dstlen), (srclist, srccount, srclen)) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_IndexedPutNBI(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dstcount: usize,
    dstlist: *const *mut c_void,
    dstlen: usize,
    srccount: usize,
    srclist: *const *mut c_void,
    srclen: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::put("gex_VIS_IndexedPutNBI", SyncMode::Implicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.indexed((dstlist, dstcount, dstlen), (srclist, srccount, srclen)) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_IndexedPutNB(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dstcount: usize,
    dstlist: *const *mut c_void,
    dstlen: usize,
    srccount: usize,
    srclist: *const *mut c_void,
    srclen: usize,
    flags: gex_Flags_t,
) -> gex_Event_t {
    let request = Request::put("gex_VIS_IndexedPutNB", SyncMode::Explicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    export_event(unsafe { request.indexed((dstlist, dstcount, dstlen), (srclist, srccount, srclen)) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_IndexedGetBlocking(
    tm: gex_TM_t,
    dstcount: usize,
    dstlist: *const *mut c_void,
    dstlen: usize,
    rank: gex_Rank_t,
    srccount: usize,
    srclist: *const *mut c_void,
    srclen: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::get("gex_VIS_IndexedGetBlocking", SyncMode::Blocking, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.indexed((dstlist, dstcount, dstlen), (srclist, srccount, srclen)) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_IndexedGetNBI(
    tm: gex_TM_t,
    dstcount: usize,
    dstlist: *const *mut c_void,
    dstlen: usize,
    rank: gex_Rank_t,
    srccount: usize,
    srclist: *const *mut c_void,
    srclen: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::get("gex_VIS_IndexedGetNBI", SyncMode::Implicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.indexed((dstlist, dstcount, dstlen), (srclist, srccount, srclen)) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_IndexedGetNB(
    tm: gex_TM_t,
    dstcount: usize,
    dstlist: *const *mut c_void,
    dstlen: usize,
    rank: gex_Rank_t,
    srccount: usize,
    srclist: *const *mut c_void,
    srclen: usize,
    flags: gex_Flags_t,
) -> gex_Event_t {
    let request = Request::get("gex_VIS_IndexedGetNB", SyncMode::Explicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    export_event(unsafe { request.indexed((dstlist, dstcount, dstlen), (srclist, srccount, srclen)) })
}
