//! How much processor this process may use.
#![allow(unsafe_code)]

use std::io;

/// The number of CPUs that the affinity mask and the CPU quota (cgroup v1 or v2) leave to this process.
pub fn usable() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The number of CPUs in the host, whoever may use them.
pub fn online() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

/// Confines the calling thread to one CPU. rustix's mask would stop at 1,024 of them.
pub fn pin(cpu: usize) -> io::Result<()> {
    let mut mask = vec![0u64; cpu / 64 + 1];
    mask[cpu / 64] = 1 << (cpu % 64);
    // SAFETY: the kernel reads only as many bytes as the mask has.
    match unsafe { libc::sched_setaffinity(0, size_of_val(&mask[..]), mask.as_ptr().cast()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
