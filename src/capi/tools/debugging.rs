//! Fatal errors, backtraces and debuggers.

use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicI32;

use super::{copy_out, text};
use crate::error::fatal;
use crate::tools::backtrace;

/// A client's own way to print a backtrace. See gasnett_backtrace_user.
#[repr(C)]
pub struct gasnett_backtrace_type_t {
    /// The name by which GASNET_BACKTRACE_TYPE chooses it.
    pub name: *const c_char,
    /// Writes to the descriptor, and returns 0 on success.
    pub fnp: Option<unsafe extern "C" fn(c_int) -> c_int>,
    /// Whether it works in a program with threads.
    pub threadsupport: c_int,
}

/// Makes GASNET_BACKTRACE cover crashes in a program with no job. `exename` is not needed.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_backtrace_init(exename: *const c_char) {
    let _ = exename;
    crate::ending::catch_fatal_errors();
    backtrace::install();
}

/// Writes the calling thread's stack to `fd`. Returns 0 on success.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_print_backtrace(fd: c_int) -> c_int {
    (!backtrace::print(fd)).into()
}

/// What gasnett_print_backtrace_ifenabled points to at first.
#[unsafe(no_mangle)]
pub extern "C" fn gasneti_print_backtrace_ifenabled(fd: c_int) -> c_int {
    (!backtrace::print_if_enabled(fd)).into()
}

/// Behind gasnett_freezeForDebuggerNow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_freeze(flag: *mut c_int, flag_name: *const c_char) {
    // SAFETY: the flag is a live int that only a debugger changes meanwhile, and its name a C string.
    unsafe { backtrace::freeze(AtomicI32::from_ptr(flag), &text(flag_name)) }
}

/// Waits for a debugger if GASNET_FREEZE_ON_ERROR is set.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_freezeForDebuggerErr() {
    backtrace::freeze_if_enabled();
}

unsafe fn location(function: *const c_char, file: *const c_char, line: c_int) -> String {
    // SAFETY: both are C strings.
    unsafe { format!("{}() at {}:{line}", text(function), text(file)) }
}

/// Behind gasnett_current_loc. The result is from malloc.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_describe_location(
    function: *const c_char,
    file: *const c_char,
    line: c_int,
) -> *mut c_char {
    // SAFETY: both are C strings, and the buffer is written only if malloc gave one.
    unsafe {
        let location = location(function, file, line);
        let buffer = libc::malloc(location.len() + 1).cast::<c_char>();
        copy_out(&location, buffer, if buffer.is_null() { 0 } else { location.len() + 1 });
        buffer
    }
}

/// Behind gasnett_fatalerror, once the message is formatted. `file` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_fatal_message(
    function: *const c_char,
    file: *const c_char,
    line: c_int,
    message: *const c_char,
) -> ! {
    crate::ending::catch_fatal_errors();
    backtrace::install();
    // SAFETY: each is null or a C string.
    let (message, location) = unsafe { (text(message), location(function, file, line)) };
    let place = if file.is_null() { String::new() } else { format!("in {location}: ") };
    fatal!("{place}{}", message.trim_end())
}
