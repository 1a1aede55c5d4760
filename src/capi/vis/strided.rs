//! Transfers between sections of arrays. Strides may be negative, and in any order.

use std::ffi::{c_int, c_void};

use super::Request;
use crate::am::SyncMode;
use crate::capi::constants::*;
use crate::capi::handles::*;
use crate::event::Handle;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_StridedPutBlocking(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dst: *mut c_void,
    dststrides: *const isize,
    src: *mut c_void,
    srcstrides: *const isize,
    elemsz: usize,
    count: *const usize,
    levels: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::put("gex_VIS_StridedPutBlocking", SyncMode::Blocking, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.strided((dst, dststrides), (src, srcstrides), elemsz, count, levels) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_StridedPutNBI(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dst: *mut c_void,
    dststrides: *const isize,
    src: *mut c_void,
    srcstrides: *const isize,
    elemsz: usize,
    count: *const usize,
    levels: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::put("gex_VIS_StridedPutNBI", SyncMode::Implicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.strided((dst, dststrides), (src, srcstrides), elemsz, count, levels) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_StridedPutNB(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dst: *mut c_void,
    dststrides: *const isize,
    src: *mut c_void,
    srcstrides: *const isize,
    elemsz: usize,
    count: *const usize,
    levels: usize,
    flags: gex_Flags_t,
) -> gex_Event_t {
    let request = Request::put("gex_VIS_StridedPutNB", SyncMode::Explicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    export_event(unsafe { request.strided((dst, dststrides), (src, srcstrides), elemsz, count, levels) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_StridedGetBlocking(
    tm: gex_TM_t,
    dst: *mut c_void,
    dststrides: *const isize,
    rank: gex_Rank_t,
    src: *mut c_void,
    srcstrides: *const isize,
    elemsz: usize,
    count: *const usize,
    levels: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::get("gex_VIS_StridedGetBlocking", SyncMode::Blocking, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.strided((dst, dststrides), (src, srcstrides), elemsz, count, levels) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_StridedGetNBI(
    tm: gex_TM_t,
    dst: *mut c_void,
    dststrides: *const isize,
    rank: gex_Rank_t,
    src: *mut c_void,
    srcstrides: *const isize,
    elemsz: usize,
    count: *const usize,
    levels: usize,
    flags: gex_Flags_t,
) -> c_int {
    let request = Request::get("gex_VIS_StridedGetNBI", SyncMode::Implicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    (unsafe { request.strided((dst, dststrides), (src, srcstrides), elemsz, count, levels) } == Handle::NO_OP)
        .into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_VIS_StridedGetNB(
    tm: gex_TM_t,
    dst: *mut c_void,
    dststrides: *const isize,
    rank: gex_Rank_t,
    src: *mut c_void,
    srcstrides: *const isize,
    elemsz: usize,
    count: *const usize,
    levels: usize,
    flags: gex_Flags_t,
) -> gex_Event_t {
    let request = Request::get("gex_VIS_StridedGetNB", SyncMode::Explicit, tm, rank, flags);
    // SAFETY: the handle is the library's own, and the arrays and the local memory are as declared.
    export_event(unsafe { request.strided((dst, dststrides), (src, srcstrides), elemsz, count, levels) })
}
