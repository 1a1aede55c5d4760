//! Waiting for sockets, and being woken from a signal handler.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

/// Sleeps until one of `sources` can be read or has broken, for `timeout` at most, and says which.
pub fn readable(sources: &[BorrowedFd], timeout: Duration) -> Vec<bool> {
    let watch =
        |source: &BorrowedFd| libc::pollfd { fd: source.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let mut watched: Vec<_> = sources.iter().map(watch).collect();
    let milliseconds = timeout.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX);
    // SAFETY: the pointer and count describe `watched`.
    unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, milliseconds) };
    watched.iter().map(|source| source.revents != 0).collect()
}

/// Makes itself readable when rung.
pub struct Doorbell(File);

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes integers.
        match unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => Ok(Self(unsafe { File::from_raw_fd(descriptor) })),
        }
    }

    /// Safe in a signal handler.
    pub fn ring(&self) {
        // It fails only if it has been rung 2^64 times.
        let _ = (&self.0).write(&1u64.to_ne_bytes());
    }

    pub fn clear(&self) {
        // It fails only if it is clear.
        let _ = (&self.0).read(&mut [0; 8]);
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Breaks the connection once the other host has been silent for `limit`. Its kernel does the
/// answering, so a process that is busy or stopped in a debugger does not count as silent.
/// A limit of zero is none.
pub fn break_after_silence(stream: &TcpStream, limit: Duration) -> io::Result<()> {
    const LONGEST_PROBE_GAP: u64 = 600;
    if limit.is_zero() {
        return Ok(());
    }
    let probe_gap = (limit.as_secs() / 4).clamp(1, LONGEST_PROBE_GAP) as libc::c_int;
    for (level, option, value) in [
        (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1),
        (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, probe_gap),
        (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, probe_gap),
        (libc::IPPROTO_TCP, libc::TCP_USER_TIMEOUT, limit.as_millis().try_into().unwrap_or(i32::MAX)),
    ] {
        let length = size_of_val(&value) as _;
        // SAFETY: the pointer and length describe `value`.
        if unsafe { libc::setsockopt(stream.as_raw_fd(), level, option, (&raw const value).cast(), length) }
            != 0
        {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// A descriptor of our own for one that the launcher left open and that other libraries may use
/// and close. Programs that this process starts inherit neither.
pub fn share_inherited(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: these commands take integers, and fail cleanly if the descriptor is not open.
    let copy = unsafe {
        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3)
    };
    if copy < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the copy is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}
