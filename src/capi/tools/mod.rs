//! The functions behind `gasnet_tools.h`.

pub mod debugging;
pub mod environment;
pub mod rwlock;
pub mod system;
pub mod text;
pub mod tracing;

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A C string as text. Null is the empty text.
unsafe fn text<'a>(string: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller passes null or a C string.
    if string.is_null() { Cow::Borrowed("") } else { unsafe { CStr::from_ptr(string) }.to_string_lossy() }
}

/// Copies as much of `text` as fits in `capacity` bytes, with a terminator.
unsafe fn copy_out(text: &str, buffer: *mut c_char, capacity: usize) {
    if let Some(room) = capacity.checked_sub(1) {
        let len = text.len().min(room);
        // SAFETY: the caller's buffer has `capacity` bytes, and `len` is less.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), len);
            buffer.add(len).write(0);
        }
    }
}
