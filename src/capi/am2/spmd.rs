//! Starting and ending an SPMD job, and its collectives.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::*;
use crate::am2::spmd;
use crate::bootstrap::Arguments;
use crate::capi::arguments::MainArguments;
use crate::capi::exit::gasnet_exit;
use crate::capi::handles::{array, array_mut, store_if_wanted};
use crate::{ending, runtime, topology};

/// AMUDP_SPMDLocalSpawn or AMUDP_SPMDSshSpawn.
pub type amudp_spawnfn_t = *const c_char;
pub type amudp_exitcallback_t = Option<unsafe extern "C" fn(c_int)>;

/// The last thing that AMX_SPMDExit calls, on every rank. A client may put its own function here.
#[unsafe(no_mangle)]
pub static mut AMUDP_SPMDkillmyprocess: Option<unsafe extern "C" fn(c_int)> = Some(end_job);

extern "C" fn end_job(status: c_int) {
    gasnet_exit(status)
}

/// Starts the library, with new ranks if no launcher has made them, and takes our words out of `argv`.
unsafe fn start(
    argc: *mut c_int,
    argv: *mut *mut *mut c_char,
    nproc: c_int,
    spawn: amudp_spawnfn_t,
) -> Result<(), Error> {
    if spmd::is_worker() {
        runtime::start(c"", 0, &mut Arguments::default());
        return Ok(());
    }
    // SAFETY: the pointers are null, or are `main`'s and a C string.
    let (mut main, method) = unsafe {
        (
            MainArguments::import(argc, argv),
            spawn.as_ref().map(|spawn| CStr::from_ptr(spawn).to_string_lossy()),
        )
    };
    let ranks = u32::try_from(nproc).ok().filter(|&ranks| ranks > 0);
    let (mut arguments, consumed) = spmd::launch(&main.words(), ranks, method.as_deref())?;
    runtime::start(c"", 0, &mut arguments);
    main.remove(consumed);
    Ok(())
}

/// Joins the job, and returns on each rank with a bundle and an endpoint that has every rank's at
/// that rank's index. Set the handlers, and call AMX_SPMDBarrier, before any rank sends.
///
/// Without a launcher it starts `nproc` ranks by way of `spawn`. Where these are 0 and NULL, they
/// are taken out of the arguments: `program 4 L`. `depth` is not needed. `networkpid`, which may be
/// NULL, gets a number that is the same throughout the job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AMUDP_SPMDStartup(
    argc: *mut c_int,
    argv: *mut *mut *mut c_char,
    nproc: c_int,
    _depth: c_int,
    spawn: amudp_spawnfn_t,
    networkpid: *mut u64,
    bundle: *mut eb_t,
    endpoint: *mut ep_t,
) -> c_int {
    const CALL: Call = "AMX_SPMDStartup";
    // SAFETY: the caller's promises are passed on, each result pointer is null or writable, and clients
    // assign the variable before any exit.
    let outcome = unsafe {
        start(argc, argv, nproc, spawn).and_then(|()| spmd::connect(CALL)).map(|job| {
            ending::spmd::begin(&raw mut AMUDP_SPMDkillmyprocess);
            store_if_wanted(networkpid, job.job_number);
            store_if_wanted(bundle, handle(job.bundle));
            store_if_wanted(endpoint, handle(job.endpoint));
        })
    };
    status(CALL, outcome)
}

/// Not 0 if this process is a rank already, so that its arguments hold no count and no spawn method.
#[unsafe(no_mangle)]
pub extern "C" fn AMUDP_SPMDIsWorker(_argv: *mut *mut c_char) -> c_int {
    spmd::is_worker().into()
}

fn job_property(call: Call, property: fn(&topology::Topology) -> u32) -> c_int {
    if status(call, spmd::started().map(drop)) == AM_OK { property(topology::get()) as c_int } else { -1 }
}

/// -1 before AMX_SPMDStartup.
#[unsafe(no_mangle)]
pub extern "C" fn AMUDP_SPMDMyProc() -> c_int {
    job_property("AMX_SPMDMyProc", |job| job.rank)
}

/// -1 before AMX_SPMDStartup.
#[unsafe(no_mangle)]
pub extern "C" fn AMUDP_SPMDNumProcs() -> c_int {
    job_property("AMX_SPMDNumProcs", |job| job.size)
}

/// Waits for every rank, polling the SPMD bundle.
#[unsafe(no_mangle)]
pub extern "C" fn AMUDP_SPMDBarrier() -> c_int {
    status("AMX_SPMDBarrier", spmd::barrier("AMX_SPMDBarrier"))
}

/// Puts every rank's `len` bytes at `dest`, in rank order, polling the SPMD bundle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AMUDP_SPMDAllGather(source: *const c_void, dest: *mut c_void, len: usize) -> c_int {
    const CALL: Call = "AMX_SPMDAllGather";
    if len > 0 && (source.is_null() || dest.is_null()) {
        return status(CALL, Err(null_pointer()));
    }
    // SAFETY: `len` bytes are readable, and that many for each rank writable. The source, which may
    // lie in the destination, is done with before the destination is touched.
    let outcome = unsafe {
        spmd::all_gather(CALL, array(source.cast(), len))
            .map(|all| array_mut(dest.cast(), all.len()).copy_from_slice(&all))
    };
    status(CALL, outcome)
}

/// getenv: every rank has the environment in which the job was started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AMUDP_SPMDgetenvMaster(name: *const c_char) -> *const c_char {
    // SAFETY: the name is a C string.
    if name.is_null() { name } else { unsafe { libc::getenv(name) } }
}

/// Ends the whole job with `exitcode`. It returns only before AMX_SPMDStartup.
#[unsafe(no_mangle)]
pub extern "C" fn AMUDP_SPMDExit(exitcode: c_int) -> c_int {
    status("AMX_SPMDExit", spmd::started().map(|_| ending::spmd::exit(exitcode)))
}

/// Has this rank call `callback` with the status when any rank calls AMX_SPMDExit. It takes over
/// SIGQUIT, by which a rank that is not polling learns of that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn AMUDP_SPMDSetExitCallback(callback: amudp_exitcallback_t) -> c_int {
    // SAFETY: the client vouches for its function.
    unsafe { ending::spmd::set_callback(callback) };
    AM_OK
}
