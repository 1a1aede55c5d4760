//! Remote atomics. A target that is misaligned or outside its segment ends the job.

mod domain;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{Ordering, fence};

use super::constants::*;
use super::handles::*;
use super::rma::Sync;
use crate::atomics::{Access, Op, Update, Value};
use crate::error::fatal;
use crate::event::Handle;
use crate::topology::Call;
use domain::{Domain, gex_AD_t};

/// The names of the explicit and the implicit call, by type.
const CALLS: [[Call; 2]; 6] = [
    ["gex_AD_OpNB_I32", "gex_AD_OpNBI_I32"],
    ["gex_AD_OpNB_U32", "gex_AD_OpNBI_U32"],
    ["gex_AD_OpNB_I64", "gex_AD_OpNBI_I64"],
    ["gex_AD_OpNB_U64", "gex_AD_OpNBI_U64"],
    ["gex_AD_OpNB_FLT", "gex_AD_OpNBI_FLT"],
    ["gex_AD_OpNB_DBL", "gex_AD_OpNBI_DBL"],
];

/// A fetch-and-add on a mapped word is a few tests and one instruction, with no stack frame.
/// The arguments are those of the exports.
#[inline(always)]
unsafe fn operate<T: Value, const IMPLICIT: bool>(
    ad: gex_AD_t,
    result: *mut T,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    first: T,
    second: T,
    flags: gex_Flags_t,
) -> Handle {
    // SAFETY: the caller vouches for the handle and the result, and a place is aligned and mapped.
    unsafe {
        if opcode == GEX_OP_FADD
            && let Some(domain) = ad.cast::<Domain>().as_ref()
            && domain.allows::<T>(GEX_OP_FADD)
            && !result.is_null()
            && let Some(place) = domain.place(rank, address as usize, flags)
        {
            result.write(T::apply(place, Op::Add, first, first));
            return Handle::DONE;
        }
        in_general::<T, IMPLICIT>(ad, result, rank, address, opcode, first, second, flags)
    }
}

/// It has the exports' calling convention so that they can jump to it.
#[inline(never)]
unsafe extern "C" fn in_general<T: Value, const IMPLICIT: bool>(
    ad: gex_AD_t,
    result: *mut T,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    first: T,
    second: T,
    flags: gex_Flags_t,
) -> Handle {
    let call = CALLS[T::SCALAR as usize][usize::from(IMPLICIT)];
    // SAFETY: the caller vouches for the handle.
    let domain = unsafe { import(ad, call) };
    let (op, fetches) = domain.decode::<T>(call, opcode);
    if fetches && result.is_null() {
        fatal!("{call}: opcode {opcode:#x} fetches a value, but result_p is NULL");
    }
    let result = if fetches { result } else { std::ptr::null_mut() };
    // Operations acquire and release by themselves, but a load cannot release, nor a store acquire.
    if op == Op::Get && flags & GEX_FLAG_AD_REL != 0 {
        fence(Ordering::SeqCst);
    }
    let op = if op == Op::Set && flags & GEX_FLAG_AD_ACQ != 0 { Op::Swap } else { op };
    // SAFETY: a place is aligned and mapped, and the caller vouches for the result until completion.
    unsafe {
        if let Some(place) = domain.place(rank, address as usize, flags) {
            store_if_wanted(result, T::apply(place, op, first, second));
            return Handle::DONE;
        }
        let update = Update { scalar: T::SCALAR, op, operand: first.bits(), replacement: second.bits() };
        let access =
            Access { call, target: domain.target(call, rank, flags), address: address as usize, update };
        start(if IMPLICIT { Sync::Implicit } else { Sync::Explicit }, access, result.cast(), flags)
    }
}

/// As for [`Access::start`].
#[inline(never)]
unsafe fn start(sync: Sync, access: Access, result: *mut u8, flags: gex_Flags_t) -> Handle {
    // SAFETY: the caller vouches for the result.
    sync.run(access.call, |operation| unsafe { access.start(result, patience(flags), operation) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNB_I32(
    ad: gex_AD_t,
    result_p: *mut i32,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: i32,
    op2: i32,
    flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    export_event(unsafe { operate::<_, false>(ad, result_p, rank, address, opcode, op1, op2, flags) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNBI_I32(
    ad: gex_AD_t,
    result_p: *mut i32,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: i32,
    op2: i32,
    flags: gex_Flags_t,
) -> c_int {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    unsafe { operate::<_, true>(ad, result_p, rank, address, opcode, op1, op2, flags) }.bits() as c_int
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNB_U32(
    ad: gex_AD_t,
    result_p: *mut u32,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: u32,
    op2: u32,
    flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    export_event(unsafe { operate::<_, false>(ad, result_p, rank, address, opcode, op1, op2, flags) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNBI_U32(
    ad: gex_AD_t,
    result_p: *mut u32,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: u32,
    op2: u32,
    flags: gex_Flags_t,
) -> c_int {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    unsafe { operate::<_, true>(ad, result_p, rank, address, opcode, op1, op2, flags) }.bits() as c_int
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNB_I64(
    ad: gex_AD_t,
    result_p: *mut i64,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: i64,
    op2: i64,
    flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    export_event(unsafe { operate::<_, false>(ad, result_p, rank, address, opcode, op1, op2, flags) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNBI_I64(
    ad: gex_AD_t,
    result_p: *mut i64,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: i64,
    op2: i64,
    flags: gex_Flags_t,
) -> c_int {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    unsafe { operate::<_, true>(ad, result_p, rank, address, opcode, op1, op2, flags) }.bits() as c_int
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNB_U64(
    ad: gex_AD_t,
    result_p: *mut u64,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: u64,
    op2: u64,
    flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    export_event(unsafe { operate::<_, false>(ad, result_p, rank, address, opcode, op1, op2, flags) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNBI_U64(
    ad: gex_AD_t,
    result_p: *mut u64,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: u64,
    op2: u64,
    flags: gex_Flags_t,
) -> c_int {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    unsafe { operate::<_, true>(ad, result_p, rank, address, opcode, op1, op2, flags) }.bits() as c_int
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNB_FLT(
    ad: gex_AD_t,
    result_p: *mut f32,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: f32,
    op2: f32,
    flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    export_event(unsafe { operate::<_, false>(ad, result_p, rank, address, opcode, op1, op2, flags) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNBI_FLT(
    ad: gex_AD_t,
    result_p: *mut f32,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: f32,
    op2: f32,
    flags: gex_Flags_t,
) -> c_int {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    unsafe { operate::<_, true>(ad, result_p, rank, address, opcode, op1, op2, flags) }.bits() as c_int
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNB_DBL(
    ad: gex_AD_t,
    result_p: *mut f64,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: f64,
    op2: f64,
    flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    export_event(unsafe { operate::<_, false>(ad, result_p, rank, address, opcode, op1, op2, flags) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_OpNBI_DBL(
    ad: gex_AD_t,
    result_p: *mut f64,
    rank: gex_Rank_t,
    address: *mut c_void,
    opcode: gex_OP_t,
    op1: f64,
    op2: f64,
    flags: gex_Flags_t,
) -> c_int {
    // SAFETY: the handle is the library's own, and the result has a place until completion.
    unsafe { operate::<_, true>(ad, result_p, rank, address, opcode, op1, op2, flags) }.bits() as c_int
}
