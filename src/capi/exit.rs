//! Ending the job.

use std::ffi::c_int;

/// Ends the whole job with status `exitcode`. Legal in any thread, handler or signal handler.
/// C streams are written out, but `atexit` hooks do not run.
#[unsafe(no_mangle)]
pub extern "C" fn gasnet_exit(exitcode: c_int) -> ! {
    crate::ending::exit(exitcode)
}

/// Ends the job and returns, so that the process can carry on without it. Every rank calls it, once
/// its communication is complete. Segments stay mapped. The library cannot be used or started again.
#[unsafe(no_mangle)]
pub extern "C" fn gasnetrs_shutdown() {
    crate::ending::shut_down("gasnetrs_shutdown");
}
