//! Puts and gets. A remote range outside the target's segment ends the job.

use std::ffi::{c_int, c_void};

use super::constants::*;
use super::handles::*;
use crate::am::{self, thread};
use crate::error::fatal;
use crate::event::{Handle, Operation};
use crate::rma::{self, SourceUse, Transfer};
use crate::segment::Target;
use crate::topology::Call;

pub type gex_RMA_Value_t = u64;

/// How the caller learns that a transfer has completed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sync {
    Blocking,
    Explicit,
    Implicit,
}

impl Sync {
    /// Runs `start` as an operation of this kind. Only an explicit one can return a live event.
    #[inline(always)]
    pub fn run(
        self,
        call: Call,
        start: impl FnOnce(&mut Operation) -> Result<(), crate::transport::Busy>,
    ) -> Handle {
        let mut operation = if self == Self::Implicit { thread::implicit() } else { Operation::explicit() };
        let outcome = start(&mut operation);
        let handle = if self == Self::Implicit { Handle::DONE } else { operation.into_handle() };
        if self == Self::Explicit && outcome.is_ok() {
            return handle;
        }
        am::wait_for(call, handle);
        if outcome.is_ok() { Handle::DONE } else { Handle::NO_OP }
    }
}

#[inline(always)]
pub(super) fn transfer(
    call: Call,
    target: Target,
    remote: *const c_void,
    local: *const c_void,
    len: usize,
    flags: gex_Flags_t,
) -> Transfer {
    Transfer {
        call,
        target,
        remote: remote as usize,
        local: local.cast_mut().cast(),
        len,
        patience: patience(flags),
    }
}

/// The source has `len` bytes, and stays as it is for as long as `completion` says.
#[inline(always)]
pub(super) unsafe fn put(sync: Sync, transfer: Transfer, completion: LocalCompletion) -> Handle {
    #[inline(never)]
    unsafe fn in_general(sync: Sync, transfer: Transfer, completion: LocalCompletion) -> Handle {
        let source = match completion {
            LocalCompletion::Now => SourceUse::Now,
            LocalCompletion::Defer => SourceUse::Deferred,
            LocalCompletion::Group | LocalCompletion::Event(_) => SourceUse::Tracked,
        };
        // SAFETY: the caller vouches for the source.
        sync.run(transfer.call, |operation| unsafe { rma::put(transfer, source, operation) })
    }
    // SAFETY: the caller vouches for the source, and for the pointer in `completion`.
    unsafe {
        let handle =
            if transfer.try_plain_put() { Handle::DONE } else { in_general(sync, transfer, completion) };
        completion.report(handle.leaf(super::events::GEX_EC_LC));
        handle
    }
}

/// The destination has room for `len` bytes until the get completes.
#[inline(always)]
pub(super) unsafe fn get(sync: Sync, transfer: Transfer) -> Handle {
    #[inline(never)]
    unsafe fn in_general(sync: Sync, transfer: Transfer) -> Handle {
        // SAFETY: the caller vouches for the destination.
        sync.run(transfer.call, |operation| unsafe { rma::get(transfer, operation) })
    }
    // SAFETY: the caller vouches for the destination.
    unsafe { if transfer.try_plain_get() { Handle::DONE } else { in_general(sync, transfer) } }
}

/// Where the low `len` bytes of a value are.
#[inline(always)]
pub(super) fn low_bytes(call: Call, value: *mut gex_RMA_Value_t, len: usize) -> *const c_void {
    let Some(unused) = size_of::<gex_RMA_Value_t>().checked_sub(len) else {
        fatal!("{call}: a value of {len} bytes is over the limit of 8")
    };
    let is_big_endian = u16::from_be(1) == 1;
    value.wrapping_byte_add(if is_big_endian { unused } else { 0 }).cast()
}

#[inline(always)]
pub(super) fn put_value(
    sync: Sync,
    call: Call,
    target: Target,
    dest: *mut c_void,
    mut value: u64,
    len: usize,
    flags: gex_Flags_t,
) -> Handle {
    let transfer = transfer(call, target, dest, low_bytes(call, &raw mut value, len), len, flags);
    // SAFETY: the source is inside `value`, and is free again on return.
    unsafe { put(sync, transfer, LocalCompletion::Now) }
}

#[inline(always)]
pub(super) fn get_value(call: Call, target: Target, src: *const c_void, len: usize) -> gex_RMA_Value_t {
    let mut value = 0;
    // SAFETY: the destination is inside `value`, and the get is complete on return.
    unsafe { get(Sync::Blocking, transfer(call, target, src, low_bytes(call, &raw mut value, len), len, 0)) };
    value
}

#[inline(always)]
fn did_nothing(handle: Handle) -> c_int {
    (handle == Handle::NO_OP).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_PutBlocking(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_RMA_PutBlocking";
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe {
        did_nothing(put(
            Sync::Blocking,
            transfer(CALL, target(tm, rank, CALL), dest, src, nbytes, flags),
            LocalCompletion::Defer,
        ))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_GetBlocking(
    tm: gex_TM_t,
    dest: *mut c_void,
    rank: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_RMA_GetBlocking";
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe {
        did_nothing(get(Sync::Blocking, transfer(CALL, target(tm, rank, CALL), src, dest, nbytes, flags)))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_PutBlockingVal(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dest: *mut c_void,
    value: gex_RMA_Value_t,
    nbytes: usize,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_RMA_PutBlockingVal";
    // SAFETY: the handle is the library's own.
    unsafe {
        did_nothing(put_value(Sync::Blocking, CALL, target(tm, rank, CALL), dest, value, nbytes, flags))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_PutNBI(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
    lc_opt: *mut gex_Event_t,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_RMA_PutNBI";
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe {
        did_nothing(put(
            Sync::Implicit,
            transfer(CALL, target(tm, rank, CALL), dest, src, nbytes, flags),
            LocalCompletion::import(lc_opt),
        ))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_GetNBI(
    tm: gex_TM_t,
    dest: *mut c_void,
    rank: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_RMA_GetNBI";
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe {
        did_nothing(get(Sync::Implicit, transfer(CALL, target(tm, rank, CALL), src, dest, nbytes, flags)))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_PutNBIVal(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dest: *mut c_void,
    value: gex_RMA_Value_t,
    nbytes: usize,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_RMA_PutNBIVal";
    // SAFETY: the handle is the library's own.
    unsafe {
        did_nothing(put_value(Sync::Implicit, CALL, target(tm, rank, CALL), dest, value, nbytes, flags))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_PutNB(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
    lc_opt: *mut gex_Event_t,
    flags: gex_Flags_t,
) -> gex_Event_t {
    const CALL: Call = "gex_RMA_PutNB";
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe {
        export_event(put(
            Sync::Explicit,
            transfer(CALL, target(tm, rank, CALL), dest, src, nbytes, flags),
            LocalCompletion::import(lc_opt),
        ))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_GetNB(
    tm: gex_TM_t,
    dest: *mut c_void,
    rank: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
    flags: gex_Flags_t,
) -> gex_Event_t {
    const CALL: Call = "gex_RMA_GetNB";
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe {
        export_event(get(Sync::Explicit, transfer(CALL, target(tm, rank, CALL), src, dest, nbytes, flags)))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_PutNBVal(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    dest: *mut c_void,
    value: gex_RMA_Value_t,
    nbytes: usize,
    flags: gex_Flags_t,
) -> gex_Event_t {
    const CALL: Call = "gex_RMA_PutNBVal";
    // SAFETY: the handle is the library's own.
    unsafe {
        export_event(put_value(Sync::Explicit, CALL, target(tm, rank, CALL), dest, value, nbytes, flags))
    }
}

/// The value is extended with zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_RMA_GetBlockingVal(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
    _flags: gex_Flags_t,
) -> gex_RMA_Value_t {
    const CALL: Call = "gex_RMA_GetBlockingVal";
    // SAFETY: the handle is the library's own.
    unsafe { get_value(CALL, target(tm, rank, CALL), src, nbytes) }
}
