//! Berkeley's names for the calls that steer `GASNET_TRACEFILE` and `GASNET_STATSFILE`.

use std::ffi::{c_char, c_int};

use crate::capi::tools::tracing;

/// The categories that this thread traces, as in `GASNET_TRACEMASK`. It is empty if there is no trace.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_trace_getmask() -> *const c_char {
    tracing::gasneti_trace_get_mask()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bupc_trace_setmask(mask: *const c_char) {
    // SAFETY: the mask is a C string.
    unsafe { tracing::gasneti_trace_set_mask(mask) }
}

/// Whether the trace includes this thread's copies to and from its own memory.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_trace_gettracelocal() -> c_int {
    tracing::gasneti_trace_get_local()
}

#[unsafe(no_mangle)]
pub extern "C" fn bupc_trace_settracelocal(on: c_int) {
    tracing::gasneti_trace_set_local(on);
}

/// The categories that this thread counts, as in `GASNET_STATSMASK`.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_stats_getmask() -> *const c_char {
    tracing::gasneti_stats_get_mask()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bupc_stats_setmask(mask: *const c_char) {
    // SAFETY: the mask is a C string.
    unsafe { tracing::gasneti_stats_set_mask(mask) }
}
