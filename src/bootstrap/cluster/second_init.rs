//! Letting MPI start after us under `srun --mpi=pmi2`.
//!
//! Slurm answers one `init` for each task, and leaves a second waiting for ever. So we put a socket of
//! our own in the place of `PMI_FD`. A thread answers any `init` on it, and passes on the rest.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::{mpi, service, sockets};
use crate::error::fatal;

/// Takes over `descriptor` if that is needed, and returns the socket that it now stands for.
/// `version` is the one that we gave in the first `init`.
pub fn intercept(descriptor: RawFd, version: u32) -> Result<Option<UnixStream>, String> {
    if !service::in_slurm_step() || mpi::has_started() {
        return Ok(None);
    }
    let start = || {
        let launcher = UnixStream::from(sockets::share_inherited(descriptor)?);
        let (near, far) = UnixStream::pair()?;
        sockets::replace_inherited(descriptor, near.as_fd())?;
        // The thread ends when either side closes, and the other then sees the same.
        std::thread::Builder::new().name("gasnet-pmi".into()).spawn(move || relay(far, launcher, version))?;
        io::Result::Ok(Some(near))
    };
    start().map_err(|error| format!("cannot start the thread that lets MPI use PMI_FD: {error}"))
}

fn relay(mut process: UnixStream, mut launcher: UnixStream, version: u32) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let ready = sockets::readable(&[process.as_fd(), launcher.as_fd()], Duration::MAX);
        let (from, to) = match ready[..] {
            [true, _] => (&mut process, &mut launcher),
            [_, true] => (&mut launcher, &mut process),
            _ => continue,
        };
        // A client writes its `init` in one piece, and then waits.
        match from.read(&mut buffer).map(|len| &buffer[..len])? {
            [] => return Ok(()),
            init if init.starts_with(b"cmd=init ") => from.write_all(answer(init, version).as_bytes())?,
            bytes => to.write_all(bytes)?,
        }
    }
}

fn answer(init: &[u8], version: u32) -> String {
    if !String::from_utf8_lossy(init).contains(&format!(" pmi_version={version} ")) {
        fatal!(
            "MPI cannot start: Slurm gives a task one version of PMI, and GASNet has taken PMI-{version}. \
             Call MPI_Init first, or use srun --mpi=pmix"
        );
    }
    let subversion = u32::from(version == 1);
    format!("cmd=response_to_init rc=0 pmi_version={version} pmi_subversion={subversion}\n")
}
