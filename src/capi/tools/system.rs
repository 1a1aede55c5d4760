//! The clock, the host and the process.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::time::SystemTime;

use gasnet_job::signals::Disposition;
use once_cell::sync::Lazy;

use super::text;
use crate::config::settings::{core, tools};
use crate::error::fatal;
use crate::sys::cpus;
use crate::sys::host::{self, Resource};
use crate::sys::memory::Mapping;
use crate::tools::{environment, timer};

/// A signal handler, SIG_DFL or SIG_IGN.
pub type gasnett_sighandlerfn_t = Option<unsafe extern "C" fn(c_int)>;

/// The time in ticks. Convert differences with gasnett_ticks_to_ns.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_ticks_now() -> u64 {
    host::monotonic_ns()
}

/// The smallest step of gasnett_ticks_now, in microseconds.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_tick_granularityus() -> f64 {
    *timer::GRANULARITY_US
}

/// The cost of gasnett_ticks_now, in microseconds.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_tick_overheadus() -> f64 {
    *timer::OVERHEAD_US
}

/// Microseconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_gettimeofday_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

/// Sleeps and returns 0. If a signal cuts it short, returns -1 with errno set to EINTR.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_nsleep(nanoseconds: u64) -> c_int {
    const SECOND: u64 = 1_000_000_000;
    let time = libc::timespec { tv_sec: (nanoseconds / SECOND) as _, tv_nsec: (nanoseconds % SECOND) as _ };
    // SAFETY: `time` is readable, and the remainder may be null.
    if nanoseconds == 0 { 0 } else { unsafe { libc::nanosleep(&time, std::ptr::null_mut()) } }
}

/// Lets another thread have the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_sched_yield() {
    std::thread::yield_now();
}

/// The number of CPUs in the host.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_cpu_count() -> c_int {
    cpus::online() as c_int
}

/// Pins the calling thread to CPU `rank`, modulo their number. Returns 0 on success.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_set_affinity(rank: c_int) -> c_int {
    cpus::pin(rank.rem_euclid(gasnett_cpu_count()) as usize).is_err().into()
}

/// The bytes of memory in the host. Linux always knows, so `failure_is_fatal` has no effect.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_getPhysMemSz(failure_is_fatal: c_int) -> u64 {
    let _ = failure_is_fatal;
    host::physical_memory()
}

/// The host's name.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_gethostname() -> *const c_char {
    static NAME: Lazy<CString> = Lazy::new(host::name);
    NAME.as_ptr()
}

/// The full path of the running executable, or "" if it is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_exe_name() -> *const c_char {
    static PATH: Lazy<CString> = Lazy::new(|| {
        CString::new(std::env::current_exe().unwrap_or_default().into_os_string().into_vec())
            .unwrap_or_default()
    });
    PATH.as_ptr()
}

/// A line for each setting in force that slows the library down, or "".
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_performance_warning_str() -> *const c_char {
    static WARNING: Lazy<CString> = Lazy::new(|| {
        let costly = [
            (&core::CHECKS.description, *core::CHECKS.get()),
            (&core::RMA_OVER_AM.description, *core::RMA_OVER_AM.get()),
            (&tools::STATSFILE.description, tools::STATSFILE.get().is_some()),
            (&tools::TRACEFILE.description, tools::TRACEFILE.get().is_some()),
        ];
        let in_force = costly.iter().filter(|(_, on)| *on);
        let lines =
            in_force.map(|(setting, _)| format!(" WARNING: {} is set, which costs speed.\n", setting.name));
        CString::new(lines.collect::<String>()).unwrap_or_default()
    });
    WARNING.as_ptr()
}

/// The GASNet release that this library stands in for, such as "2025.8.0".
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_release_version_str() -> *const c_char {
    c"2025.8.0".as_ptr()
}

/// The same as a number: major * 1000000 + minor * 10000 + patch.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_release_version() -> u64 {
    2025 * 1_000_000 + 8 * 10_000
}

/// Zeroed, page-aligned private memory. Failure is fatal.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_mmap(size: usize) -> *mut c_void {
    let memory =
        Mapping::private(size).unwrap_or_else(|error| fatal!("gasnett_mmap of {size} bytes: {error}"));
    memory.leak() as *mut c_void
}

/// Flushes every stdio stream, ignoring errors.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_flush_streams() {
    // SAFETY: null stands for every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Flushes, then closes standard input, output and error.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_close_streams() {
    gasnett_flush_streams();
    for descriptor in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: these descriptors are the client's to close.
        unsafe { libc::close(descriptor) };
    }
}

/// Ends this process at once, without running exit hooks.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_killmyprocess(exitcode: c_int) -> ! {
    // SAFETY: _exit has no preconditions.
    unsafe { libc::_exit(exitcode) }
}

/// Installs a signal handler and returns the one before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_reghandler(
    signal: c_int,
    handler: gasnett_sighandlerfn_t,
) -> gasnett_sighandlerfn_t {
    // SAFETY: the client vouches for its handler, and C gives SIG_DFL and SIG_IGN a handler's type too.
    unsafe {
        let new = Disposition::from_c(handler.map_or(libc::SIG_DFL, |handler| handler as usize));
        let old = new.on_signal_stack().replace(signal);
        let old = old.unwrap_or_else(|error| fatal!("gasnett_reghandler of signal {signal}: {error}"));
        std::mem::transmute::<usize, gasnett_sighandlerfn_t>(old.to_c())
    }
}

fn maximize(resource: Resource, name: &str) -> bool {
    !environment::switch(&format!("GASNET_MAXIMIZE_{name}"), true) || resource.maximize()
}

/// Raises an RLIMIT_* limit as far as allowed, unless GASNET_MAXIMIZE_<name> is off. Returns
/// non-zero on success.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_maximize_rlimit(resource: c_int, name: *const c_char) -> c_int {
    // SAFETY: the name is a C string.
    maximize(Resource(resource), &unsafe { text(name) }).into()
}

/// Calls gasnett_maximize_rlimit for CPU time and for each memory limit.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_maximize_rlimits() -> c_int {
    let raised = [
        maximize(Resource::CPU_TIME, "RLIMIT_CPU"),
        maximize(Resource::DATA, "RLIMIT_DATA"),
        maximize(Resource::RESIDENT, "RLIMIT_RSS"),
        maximize(Resource::STACK, "RLIMIT_STACK"),
        maximize(Resource::ADDRESS_SPACE, "RLIMIT_AS"),
    ];
    (!raised.contains(&false)).into()
}
