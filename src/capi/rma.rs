//! Puts and gets. A remote range outside the target's segment ends the job.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Release};

use super::constants::*;
use super::handles::*;
use crate::am::Sync;
use crate::error::fatal;
use crate::event::Handle;
use crate::rma::{self, SourceUse, Transfer};
use crate::segment;
use crate::topology::Call;

pub type gex_RMA_Value_t = u64;

/// A primordial segment that plain loads and stores may reach, or one of size 0.
#[repr(C)]
pub struct gasneti_window_t {
    pub _base: usize,
    pub _size: usize,
    pub _local: usize,
    pub _unused: usize,
}

/// What gasnetex.h needs to do a put or get in line. The library may leave it empty, and does when
/// accesses are checked or counted; then every call comes to the library.
#[repr(C)]
pub struct gasneti_windows_t {
    pub _team: gex_TM_t,
    pub _by_rank: *const gasneti_window_t,
    pub _count: gex_Rank_t,
}

#[unsafe(no_mangle)]
pub static mut gasneti_windows: gasneti_windows_t =
    gasneti_windows_t { _team: std::ptr::null_mut(), _by_rank: std::ptr::null(), _count: 0 };

/// Fills in `gasneti_windows` after the attach.
pub(super) fn publish_windows(call: Call) {
    const _: () = assert!(size_of::<gasneti_window_t>() == size_of::<segment::Window>());
    let windows = segment::windows();
    // SAFETY: an attach succeeds once, so nothing else writes here. Readers load the count first, and
    // only atomically.
    unsafe {
        gasneti_windows._team = export(crate::team::world(call));
        gasneti_windows._by_rank = windows.as_ptr().cast();
        AtomicU32::from_ptr(&raw mut gasneti_windows._count).store(windows.len() as u32, Release);
    }
}

/// The arguments that every put and get has.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub call: Call,
    pub sync: Sync,
    pub tm: gex_TM_t,
    pub rank: gex_Rank_t,
    pub remote: *const c_void,
    pub len: usize,
    pub flags: gex_Flags_t,
}

/// In each method the handle is the library's own, and the local memory has `len` bytes for as long
/// as the operation needs them.
impl Access {
    #[inline(always)]
    pub fn new(
        call: Call,
        sync: Sync,
        tm: gex_TM_t,
        rank: gex_Rank_t,
        remote: *const c_void,
        len: usize,
        flags: gex_Flags_t,
    ) -> Self {
        Self { call, sync, tm, rank, remote, len, flags }
    }

    /// A copy made field by field where it is needed, which keeps the fast path in registers.
    #[inline(always)]
    fn spill(self) -> Self {
        Self::new(self.call, self.sync, self.tm, self.rank, self.remote, self.len, self.flags)
    }

    unsafe fn transfer(&self, local: *const c_void) -> Transfer {
        let Self { call, tm, rank, remote, len, flags, .. } = *self;
        // SAFETY: the caller vouches for the handle.
        let target = unsafe { target(tm, rank, call) };
        Transfer {
            call,
            target,
            remote: remote as usize,
            local: local.cast_mut().cast(),
            len,
            patience: patience(flags),
        }
    }

    #[inline(always)]
    pub unsafe fn put(self, source: *const c_void, lc_opt: *mut gex_Event_t) -> Handle {
        // SAFETY: the caller vouches for the source, and `lc_opt` is a constant or writable.
        unsafe {
            if is_world(self.tm, self.call)
                && rma::try_plain_put(self.rank, self.remote as usize, source.cast(), self.len)
            {
                LocalCompletion::import(lc_opt).report(Handle::DONE);
                return Handle::DONE;
            }
            self.spill().put_by_any_route(source, LocalCompletion::import(lc_opt))
        }
    }

    #[inline(never)]
    unsafe fn put_by_any_route(&self, source: *const c_void, completion: LocalCompletion) -> Handle {
        let source_use = match completion {
            LocalCompletion::Now => SourceUse::Now,
            LocalCompletion::Defer => SourceUse::Deferred,
            LocalCompletion::Group | LocalCompletion::Event(_) => SourceUse::Tracked,
        };
        // SAFETY: as in `put`.
        unsafe {
            let handle =
                self.sync.run(self.call, |operation| rma::put(self.transfer(source), source_use, operation));
            completion.report(handle.leaf(super::events::GEX_EC_LC));
            handle
        }
    }

    #[inline(always)]
    pub unsafe fn get(self, dest: *mut c_void) -> Handle {
        // SAFETY: the caller vouches for the destination.
        unsafe {
            if is_world(self.tm, self.call)
                && rma::try_plain_get(self.rank, self.remote as usize, dest.cast(), self.len)
            {
                return Handle::DONE;
            }
            self.spill().get_by_any_route(dest)
        }
    }

    #[inline(never)]
    unsafe fn get_by_any_route(&self, dest: *mut c_void) -> Handle {
        // SAFETY: as in `get`.
        self.sync.run(self.call, |operation| unsafe { rma::get(self.transfer(dest), operation) })
    }

    #[inline(always)]
    pub unsafe fn put_value(self, mut value: gex_RMA_Value_t) -> Handle {
        // SAFETY: the source is inside `value`, and is free again on return.
        unsafe { self.put(low_bytes(self.call, &raw mut value, self.len), NOW) }
    }

    /// For a blocking access.
    #[inline(always)]
    pub unsafe fn get_value(self) -> gex_RMA_Value_t {
        let mut value = 0;
        // SAFETY: the destination is inside `value`, and the get is complete on return.
        unsafe { self.get(low_bytes(self.call, &raw mut value, self.len)) };
        value
    }
}

pub(super) const NOW: *mut gex_Event_t = 1 as _;
pub(super) const DEFER: *mut gex_Event_t = 2 as _;

/// Where the low `len` bytes of a value are.
#[inline(always)]
pub(super) fn low_bytes(call: Call, value: *mut gex_RMA_Value_t, len: usize) -> *mut c_void {
    let Some(unused) = size_of::<gex_RMA_Value_t>().checked_sub(len) else {
        fatal!("{call}: a value of {len} bytes is over the limit of 8")
    };
    let is_big_endian = u16::from_be(1) == 1;
    value.wrapping_byte_add(if is_big_endian { unused } else { 0 }).cast()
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
    let access = Access::new("gex_RMA_PutBlocking", Sync::Blocking, tm, rank, dest, nbytes, flags);
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe { did_nothing(access.put(src, DEFER)) }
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
    let access = Access::new("gex_RMA_GetBlocking", Sync::Blocking, tm, rank, src, nbytes, flags);
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe { did_nothing(access.get(dest)) }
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
    let access = Access::new("gex_RMA_PutBlockingVal", Sync::Blocking, tm, rank, dest, nbytes, flags);
    // SAFETY: the handle is the library's own.
    unsafe { did_nothing(access.put_value(value)) }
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
    let access = Access::new("gex_RMA_PutNBI", Sync::Implicit, tm, rank, dest, nbytes, flags);
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe { did_nothing(access.put(src, lc_opt)) }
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
    let access = Access::new("gex_RMA_GetNBI", Sync::Implicit, tm, rank, src, nbytes, flags);
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe { did_nothing(access.get(dest)) }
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
    let access = Access::new("gex_RMA_PutNBIVal", Sync::Implicit, tm, rank, dest, nbytes, flags);
    // SAFETY: the handle is the library's own.
    unsafe { did_nothing(access.put_value(value)) }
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
    let access = Access::new("gex_RMA_PutNB", Sync::Explicit, tm, rank, dest, nbytes, flags);
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe { export_event(access.put(src, lc_opt)) }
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
    let access = Access::new("gex_RMA_GetNB", Sync::Explicit, tm, rank, src, nbytes, flags);
    // SAFETY: the handle is the library's own, and the local memory is as declared.
    unsafe { export_event(access.get(dest)) }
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
    let access = Access::new("gex_RMA_PutNBVal", Sync::Explicit, tm, rank, dest, nbytes, flags);
    // SAFETY: the handle is the library's own.
    unsafe { export_event(access.put_value(value)) }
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
    let access = Access::new("gex_RMA_GetBlockingVal", Sync::Blocking, tm, rank, src, nbytes, 0);
    // SAFETY: the handle is the library's own.
    unsafe { access.get_value() }
}
