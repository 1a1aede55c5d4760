//! The C library's streams and exit hooks, as a process that is ending needs them.
#![allow(unsafe_code)]

use std::ptr;
use std::time::Duration;

use libc::{FILE, c_int, c_void};

/// From `<stdio_ext.h>`.
const FSETLOCKING_BYCALLER: c_int = 2;

unsafe extern "C" {
    static stdin: *mut FILE;
    static stdout: *mut FILE;
    static stderr: *mut FILE;
    fn __fbufsize(stream: *mut FILE) -> usize;
    fn __fsetlocking(stream: *mut FILE, kind: c_int) -> c_int;
    fn ftrylockfile(stream: *mut FILE) -> c_int;
    fn funlockfile(stream: *mut FILE);
    fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Has standard output written a line at a time, so that ranks do not cut into each other's lines.
pub fn buffer_output_by_line() {
    // SAFETY: the standard streams are always valid objects, even once closed.
    unsafe {
        // A buffer of one byte is the mark of a stream that the program has made unbuffered.
        if __fbufsize(stdout) != 1 {
            libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
        }
    }
}

/// Writes out standard output and error. It waits for their readers, but not for a thread that was
/// stopped in the middle of printing.
pub fn flush_standard_streams() {
    const ATTEMPTS: u32 = 100;
    const PAUSE: Duration = Duration::from_millis(2);
    // SAFETY: the standard streams are always valid objects. One whose lock stays taken is used
    // without it, which at worst repeats the output of the thread that holds it.
    unsafe {
        for stream in [stdout, stderr] {
            let locked = (0..ATTEMPTS).any(|_| {
                ftrylockfile(stream) == 0 || {
                    std::thread::sleep(PAUSE);
                    false
                }
            });
            if !locked {
                __fsetlocking(stream, FSETLOCKING_BYCALLER);
            }
            libc::fflush(stream);
            if locked {
                funlockfile(stream);
            }
        }
    }
}

/// Writes out every stream. It waits for each one's lock, except that of standard input.
pub fn flush_all_streams() {
    // SAFETY: the standard streams are always valid objects. Flushing leaves input untouched, so it
    // does not matter that a thread may be blocked in reading it.
    unsafe {
        let locking = __fsetlocking(stdin, FSETLOCKING_BYCALLER);
        libc::fflush(ptr::null_mut());
        __fsetlocking(stdin, locking);
    }
}

/// Has `hook` called with the status when the process calls `exit` or returns from `main`.
pub fn at_exit(hook: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the hook stays mapped, because of `stay_loaded`.
    unsafe { on_exit(hook, ptr::null_mut()) };
}

/// The file that holds this code: the shared library, or whatever the static one was linked into.
pub fn own_file() -> Option<&'static std::ffi::CStr> {
    // SAFETY: dladdr fills in the zeroed record, whose name lives as long as this code is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let known = libc::dladdr(own_file as *const c_void, &mut found) != 0 && !found.dli_fname.is_null();
        known.then(|| std::ffi::CStr::from_ptr(found.dli_fname))
    }
}

/// Keeps `dlclose` from unmapping a plug-in that the static library was linked into.
pub fn stay_loaded() {
    if let Some(file) = own_file() {
        // SAFETY: with RTLD_NOLOAD nothing is loaded, and so no code runs.
        unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}

/// Has SIGALRM sent after `seconds`, or never if that is 0.
pub fn set_alarm(seconds: u32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::alarm(seconds) };
}
