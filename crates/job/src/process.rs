//! The process calls that the supervisor needs and the standard library lacks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{c_int, pid_t};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::stdio;

/// Forks a child that dies with this process. Returns its id here and `None` in the child.
pub fn fork_dependent() -> io::Result<Option<pid_t>> {
    // SAFETY: the child goes on with only this thread. The C library keeps its allocator and
    // streams usable across the fork, and the caller holds no lock of its own.
    unsafe {
        let parent = libc::getpid();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if libc::getppid() != parent {
                    libc::_exit(1);
                }
                Ok(None)
            }
            child => Ok(Some(child)),
        }
    }
}

/// Collects a child that has ended, if there is one.
pub fn reap() -> Option<(pid_t, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let child = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
    (child > 0).then(|| (child, ExitStatus::from_raw(status)))
}

/// Signals a child that has not been collected, so that its id cannot have been reused.
pub fn kill(child: pid_t, signal: c_int) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(child, signal) };
}

/// Makes standard input read as empty.
pub fn silence_input() -> io::Result<()> {
    let nothing = File::open("/dev/null")?;
    // SAFETY: descriptor 0 stays open, so whoever uses it is not left with a stale number.
    unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) };
    Ok(())
}

/// Opens `/dev/null` on whichever standard descriptors are closed. Otherwise a file or socket of the
/// job's would get that number, and the program's next `printf` would write into it.
pub fn fill_standard_descriptors() -> io::Result<()> {
    for stream in [stdio::stdin(), stdio::stdout(), stdio::stderr()] {
        if rustix::io::fcntl_getfd(stream).is_err() {
            // The lowest free number is this one. Programs that this one starts inherit it.
            std::mem::forget(rustix::fs::open("/dev/null", OFlags::RDWR, Mode::empty())?);
        }
    }
    Ok(())
}

/// Adds `count` to the soft limit on open files, so that the program keeps the room that it had.
/// Stops at the hard limit, and returns that.
pub fn allow_more_files(count: u64) -> u64 {
    let mut limits = getrlimit(Resource::Nofile);
    let hard = limits.maximum.unwrap_or(u64::MAX);
    limits.current = limits.current.map(|soft| soft.saturating_add(count).min(hard));
    // If this is refused, the call that runs out of descriptors says so.
    let _ = setrlimit(Resource::Nofile, limits);
    hard
}

/// Writes a line to standard error in one piece and without a lock.
pub fn say(speaker: &str, message: impl std::fmt::Display) {
    let line = format!("{speaker}: {message}\n");
    // SAFETY: the pointer and length describe `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// Ends the process without running its exit hooks.
pub fn exit_now(status: u8) -> ! {
    // SAFETY: the call does not return.
    unsafe { libc::_exit(status.into()) }
}
