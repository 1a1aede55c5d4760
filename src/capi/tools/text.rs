//! Formatting, parsing and scanning bytes.

use std::ffi::{c_char, c_int, c_void};

use super::{copy_out, text};
use crate::tools::numbers;

/// Writes `value` to `buffer`, with a unit such as " MB" if `is_size`, and returns `buffer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_format_number(
    value: i64,
    buffer: *mut c_char,
    capacity: usize,
    is_size: c_int,
) -> *mut c_char {
    // SAFETY: the buffer has `capacity` bytes.
    unsafe { copy_out(&numbers::format_integer(value, is_size != 0), buffer, capacity) };
    buffer
}

/// The integer or size that `string` starts with, or 0. A number with no unit is multiplied by
/// `bare_unit`, unless that is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_parse_int(string: *const c_char, bare_unit: u64) -> i64 {
    // SAFETY: the string is null or a C string.
    numbers::parse_leading_integer(&unsafe { text(string) }, bare_unit)
}

unsafe fn format_mask(buffer: *mut c_char, mask: u32, prefix: &str, names: &str) -> usize {
    let text = numbers::format_mask(mask, prefix, names);
    let needed = text.len() + 1;
    // SAFETY: a buffer that is not null has the size that an earlier call returned.
    unsafe { copy_out(&text, buffer, if buffer.is_null() { 0 } else { needed }) };
    needed
}

/// Names the GEX_DT_* bits of `types` in `buffer`, unless that is NULL. Returns the bytes needed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_format_dt(buffer: *mut c_char, types: u32) -> usize {
    // SAFETY: the client's promise about the buffer is passed on.
    unsafe { format_mask(buffer, types, "GEX_DT_", "I32 U32 I64 U64 FLT DBL USER") }
}

/// Like gasnett_format_dt, for GEX_OP_* bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_format_op(buffer: *mut c_char, operations: u32) -> usize {
    let names = "AND OR XOR ADD SUB MULT MIN MAX INC DEC SET CAS - - - \
                 FAND FOR FXOR FADD FSUB FMULT FMIN FMAX FINC FDEC SWAP FCAS GET - - USER USER_NC";
    // SAFETY: the client's promise about the buffer is passed on.
    unsafe { format_mask(buffer, operations, "GEX_OP_", names) }
}

/// Like gasnett_format_dt, for GEX_TI_* bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_format_ti(buffer: *mut c_char, fields: u32) -> usize {
    // SAFETY: the client's promise about the buffer is passed on.
    unsafe { format_mask(buffer, fields, "GEX_TI_", "SRCRANK ENTRY IS_REQ IS_LONG EP") }
}

unsafe fn bytes<'a>(start: *const c_void, len: usize) -> &'a [u8] {
    // SAFETY: the caller's range is readable. An empty one may start at null, which a slice may not.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), len) } }
}

/// A quick, insecure 64-bit hash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_checksum(data: *const c_void, nbytes: c_int) -> u64 {
    // SAFETY: the data has `nbytes` bytes.
    numbers::checksum(unsafe { bytes(data, nbytes.max(0) as usize) })
}

/// The number of bytes that are 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_count0s(data: *const c_void, nbytes: usize) -> usize {
    // SAFETY: the data has `nbytes` bytes.
    numbers::count_zeros(unsafe { bytes(data, nbytes) })
}

/// Copies like memcpy, and returns the number of bytes that are 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_count0s_copy(
    dest: *mut c_void,
    source: *const c_void,
    nbytes: usize,
) -> usize {
    // SAFETY: both ranges have `nbytes` bytes, and do not overlap.
    unsafe {
        dest.cast::<u8>().copy_from_nonoverlapping(source.cast(), nbytes);
        gasnett_count0s(source, nbytes)
    }
}

/// The number of bytes of `value` that are 0.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_count0s_uint32_t(value: u32) -> c_int {
    numbers::count_zeros(&value.to_ne_bytes()) as c_int
}

/// The number of bytes of `value` that are 0.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_count0s_uint64_t(value: u64) -> c_int {
    numbers::count_zeros(&value.to_ne_bytes()) as c_int
}

/// The number of bytes of `value` that are 0.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_count0s_uintptr_t(value: usize) -> c_int {
    numbers::count_zeros(&value.to_ne_bytes()) as c_int
}
