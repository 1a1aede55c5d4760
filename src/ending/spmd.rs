//! The end of an AM-2 SPMD job: when one rank exits, each runs its exit callback and follows.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::time::Instant;

use gasnet_job::signals::Disposition;
use once_cell::sync::OnceCell;

use crate::bootstrap;
use crate::config::settings::launch::EXIT_TIMEOUT;
use crate::sys::exiting;

/// A function of the client's that takes the job's status.
pub type Callback = Option<unsafe extern "C" fn(c_int)>;

static CALLBACK: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
/// The client's variable that holds the last function to call. Null unless this is an SPMD job.
static LAST_CALL: AtomicPtr<Callback> = AtomicPtr::new(std::ptr::null_mut());
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Makes this an SPMD job.
///
/// # Safety
/// `last_call` stays valid, and is not assigned once a rank has begun to exit.
pub unsafe fn begin(last_call: *mut Callback) {
    LAST_CALL.store(last_call, SeqCst);
}

/// A rank that is not polling runs `callback` when the job's end reaches it as SIGQUIT.
///
/// # Safety
/// `callback` stays loaded, and may be called with any status.
pub unsafe fn set_callback(callback: Callback) {
    extern "C" fn on_quit(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        if !IS_EXITING.load(SeqCst) {
            exit(bootstrap::ending_status().map_or(128 + signal, c_int::from));
        }
    }
    CALLBACK.store(callback.map_or(std::ptr::null_mut(), |callback| callback as *mut ()), SeqCst);
    if callback.is_some() {
        Disposition::call(on_quit).install(libc::SIGQUIT);
    }
}

pub fn exit(status: c_int) -> ! {
    // SAFETY: the pointers are null, or are what `set_callback` and `begin` were promised to be valid.
    unsafe {
        let callback = std::mem::transmute::<*mut (), Callback>(CALLBACK.load(SeqCst));
        if let (false, Some(callback)) = (IS_EXITING.swap(true, SeqCst), callback) {
            callback(status);
        }
        // The client's function may be _exit.
        exiting::flush_standard_streams();
        if let Some(Some(last_call)) = LAST_CALL.load(SeqCst).as_ref() {
            last_call(status);
        }
    }
    super::exit(status)
}

/// Exits if this is an SPMD job and another rank has.
pub fn follow() {
    if let Some(status) = bootstrap::ending_status()
        && !IS_EXITING.load(SeqCst)
        && !LAST_CALL.load(SeqCst).is_null()
    {
        exit(status.into());
    }
}

/// For a rank in a barrier. One that has exited has most likely just passed it, so this one gets
/// time to pass it too.
pub fn follow_after_grace() {
    static NOTICED: OnceCell<Instant> = OnceCell::new();
    if bootstrap::ending_status().is_some()
        && NOTICED.get_or_init(Instant::now).elapsed() > *EXIT_TIMEOUT.get() / 2
    {
        follow();
    }
}
