//! Ending the job.

use std::ffi::c_int;

/// Ends the whole job with status `exitcode`. Legal in a handler.
#[unsafe(no_mangle)]
pub extern "C" fn gasnet_exit(exitcode: c_int) -> ! {
    crate::runtime::exit::exit(exitcode)
}
