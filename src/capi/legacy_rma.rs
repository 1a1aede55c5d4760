//! GASNet-1's puts and gets. The `_bulk` forms leave the source in use until the put completes.

use std::ffi::{c_int, c_void};

use super::constants::*;
use super::handles::*;
use super::rma::{Sync, get, get_value, gex_RMA_Value_t, low_bytes, put, put_value, transfer};
use crate::am;
use crate::event::Handle;
use crate::rma;
use crate::topology::Call;

pub struct gasneti_valget_s {
    value: gex_RMA_Value_t,
    handle: Handle,
}

/// A `gasnet_get_nb_val` under way.
pub type gasnet_valget_handle_t = *mut gasneti_valget_s;

fn fill(sync: Sync, call: Call, node: gex_Rank_t, dest: *mut c_void, value: c_int, len: usize) -> Handle {
    sync.run(call, |operation| {
        rma::fill(call, job_target(node, call), dest as usize, value as u8, len, operation);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_put(node: gex_Rank_t, dest: *mut c_void, src: *const c_void, nbytes: usize) {
    const CALL: Call = "gasnet_put";
    // SAFETY: the local memory is as declared.
    unsafe {
        put(
            Sync::Blocking,
            transfer(CALL, job_target(node, CALL), dest, src, nbytes, 0),
            LocalCompletion::Defer,
        )
    };
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_get(dest: *mut c_void, node: gex_Rank_t, src: *const c_void, nbytes: usize) {
    const CALL: Call = "gasnet_get";
    // SAFETY: the local memory is as declared.
    unsafe { get(Sync::Blocking, transfer(CALL, job_target(node, CALL), src, dest, nbytes, 0)) };
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_put_val(node: gex_Rank_t, dest: *mut c_void, value: gex_RMA_Value_t, nbytes: usize) {
    const CALL: Call = "gasnet_put_val";
    put_value(Sync::Blocking, CALL, job_target(node, CALL), dest, value, nbytes, 0);
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_memset(node: gex_Rank_t, dest: *mut c_void, val: c_int, nbytes: usize) {
    const CALL: Call = "gasnet_memset";
    fill(Sync::Blocking, CALL, node, dest, val, nbytes);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_put_nb(
    node: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
) -> gex_Event_t {
    const CALL: Call = "gasnet_put_nb";
    // SAFETY: the local memory is as declared.
    unsafe {
        export_event(put(
            Sync::Explicit,
            transfer(CALL, job_target(node, CALL), dest, src, nbytes, 0),
            LocalCompletion::Now,
        ))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_put_nb_bulk(
    node: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
) -> gex_Event_t {
    const CALL: Call = "gasnet_put_nb_bulk";
    // SAFETY: the local memory is as declared.
    unsafe {
        export_event(put(
            Sync::Explicit,
            transfer(CALL, job_target(node, CALL), dest, src, nbytes, 0),
            LocalCompletion::Defer,
        ))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_get_nb(
    dest: *mut c_void,
    node: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
) -> gex_Event_t {
    const CALL: Call = "gasnet_get_nb";
    // SAFETY: the local memory is as declared.
    unsafe { export_event(get(Sync::Explicit, transfer(CALL, job_target(node, CALL), src, dest, nbytes, 0))) }
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_put_nb_val(
    node: gex_Rank_t,
    dest: *mut c_void,
    value: gex_RMA_Value_t,
    nbytes: usize,
) -> gex_Event_t {
    const CALL: Call = "gasnet_put_nb_val";
    export_event(put_value(Sync::Explicit, CALL, job_target(node, CALL), dest, value, nbytes, 0))
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_memset_nb(
    node: gex_Rank_t,
    dest: *mut c_void,
    val: c_int,
    nbytes: usize,
) -> gex_Event_t {
    const CALL: Call = "gasnet_memset_nb";
    export_event(fill(Sync::Explicit, CALL, node, dest, val, nbytes))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_put_nbi(
    node: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
) {
    const CALL: Call = "gasnet_put_nbi";
    // SAFETY: the local memory is as declared.
    unsafe {
        put(
            Sync::Implicit,
            transfer(CALL, job_target(node, CALL), dest, src, nbytes, 0),
            LocalCompletion::Now,
        )
    };
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_put_nbi_bulk(
    node: gex_Rank_t,
    dest: *mut c_void,
    src: *const c_void,
    nbytes: usize,
) {
    const CALL: Call = "gasnet_put_nbi_bulk";
    // SAFETY: the local memory is as declared.
    unsafe {
        put(
            Sync::Implicit,
            transfer(CALL, job_target(node, CALL), dest, src, nbytes, 0),
            LocalCompletion::Defer,
        )
    };
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_get_nbi(
    dest: *mut c_void,
    node: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
) {
    const CALL: Call = "gasnet_get_nbi";
    // SAFETY: the local memory is as declared.
    unsafe { get(Sync::Implicit, transfer(CALL, job_target(node, CALL), src, dest, nbytes, 0)) };
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_put_nbi_val(
    node: gex_Rank_t,
    dest: *mut c_void,
    value: gex_RMA_Value_t,
    nbytes: usize,
) {
    const CALL: Call = "gasnet_put_nbi_val";
    put_value(Sync::Implicit, CALL, job_target(node, CALL), dest, value, nbytes, 0);
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_memset_nbi(node: gex_Rank_t, dest: *mut c_void, val: c_int, nbytes: usize) {
    const CALL: Call = "gasnet_memset_nbi";
    fill(Sync::Implicit, CALL, node, dest, val, nbytes);
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_get_val(node: gex_Rank_t, src: *const c_void, nbytes: usize) -> gex_RMA_Value_t {
    const CALL: Call = "gasnet_get_val";
    get_value(CALL, job_target(node, CALL), src, nbytes)
}

#[unsafe(no_mangle)]
pub extern "C" fn gasnet_get_nb_val(
    node: gex_Rank_t,
    src: *const c_void,
    nbytes: usize,
) -> gasnet_valget_handle_t {
    const CALL: Call = "gasnet_get_nb_val";
    let pending = Box::into_raw(Box::new(gasneti_valget_s { value: 0, handle: Handle::DONE }));
    // SAFETY: the destination is inside the box, which lives until the get has been waited for.
    unsafe {
        let dest = low_bytes(CALL, &raw mut (*pending).value, nbytes);
        (*pending).handle = get(Sync::Explicit, transfer(CALL, job_target(node, CALL), src, dest, nbytes, 0));
    }
    pending
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnet_wait_syncnb_valget(handle: gasnet_valget_handle_t) -> gex_RMA_Value_t {
    // SAFETY: the box came from `gasnet_get_nb_val`, and nothing writes to it once the get is done.
    unsafe {
        am::wait_for("gasnet_wait_syncnb_valget", (*handle).handle);
        Box::from_raw(handle).value
    }
}
