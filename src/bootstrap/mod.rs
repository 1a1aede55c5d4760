//! How a process learns its place in the job, talks to the others before any transport exists, and
//! tells them that it is leaving.

mod agreement;
mod cluster;
mod local;
mod table;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gasnet_job::{Cause, How, Invitation};
use once_cell::sync::OnceCell;

use crate::config::settings::launch::PSHM_NODES;
pub use agreement::{Digest, SLEEP, Wait, agree, agree_or_fail, barrier, reduce};
#[cfg(test)]
pub use cluster::simulated;
pub use table::Table;

/// The program's arguments as the client passed them to start-up; empty if it passed none.
#[derive(Default)]
pub struct Arguments {
    pub words: Vec<std::ffi::CString>,
    /// How many words after the program's name were ours, and are to be taken out of `argv`.
    pub consumed: usize,
    /// Whether the client was built for the `udp` conduit.
    pub udp_client: bool,
    /// An AM-2 client's choice: `L` for this host, `S` for the listed hosts.
    pub spawn_method: Option<char>,
}

/// How much of the process is still to run when it takes leave of the launcher.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parting {
    /// Hooks that may yet finalize MPI, which shares our connection to the launcher.
    BeforeExitHooks,
    Final,
}

/// This rank's link to its job. The calls from `announce` on take no lock and do not allocate,
/// because they are made from signal handlers.
pub trait Membership: Send + Sync {
    fn rank(&self) -> u32;
    fn size(&self) -> u32;
    /// See [`agree`].
    fn agree(&self, wait: Wait, mine: &[u8], digest: Digest) -> std::io::Result<&'static [u8]>;
    /// Whether this is the first rank with a failure of this kind, which is never 0. In doubt it is.
    fn claim_report(&self, kind: u32) -> bool;

    /// Starts the end of the job.
    fn announce(&self, how: How);
    /// Says that this rank has nothing left to lose, and need not be stopped.
    fn finish(&self);
    /// Waits for every rank to finish or die. Returns the job's status if the launcher will take it
    /// from the ranks' own.
    fn await_release(&self, poll: Option<&mut dyn FnMut()>) -> Option<u8>;
    /// Takes leave of the launcher, as the last thing before the process ends.
    fn sign_off(&self, _parting: Parting) {}
    /// Why the job is ending, as soon as any rank is known to have begun to exit.
    fn ending(&self) -> Option<Cause>;
    /// Whether the job has failed or its ranks have been told to quit.
    fn is_stopping(&self) -> bool;
}

/// Stays empty in a job of one rank that nothing launched.
static MEMBERSHIP: OnceCell<Box<dyn Membership>> = OnceCell::new();
/// The rank that a launcher has offered this process.
static OFFERED_RANK: AtomicU32 = AtomicU32::new(0);

/// Joins the job. It may fork.
pub fn start(arguments: &mut Arguments) -> Result<(), String> {
    let joined = join(arguments)?;
    OFFERED_RANK.store(0, Relaxed);
    if let Some(membership) = joined {
        MEMBERSHIP.set(membership).map_err(|_| "this process has already joined a job")?;
    }
    Ok(())
}

fn join(arguments: &mut Arguments) -> Result<Option<Box<dyn Membership>>, String> {
    if let Some(invitation) = local::inherited_invitation()? {
        OFFERED_RANK.store(invitation.rank(), Relaxed);
        return local::join(invitation).map(Some);
    }
    OFFERED_RANK.store(cluster::offered_rank(), Relaxed);
    if let Some(membership) = cluster::join()? {
        return Ok(Some(membership));
    }
    match local::ranks_to_fork(arguments)? {
        None => cluster::expect_single_task().map(|()| None),
        Some(1) => Ok(None),
        Some(size) => local::fork(size).map(Some),
    }
}

/// Whether something other than the program's arguments decides the job's size. It needs no `start`.
pub fn is_launched() -> bool {
    membership().is_some()
        || std::env::var_os(Invitation::VARIABLE).is_some()
        || cluster::is_offered()
        || PSHM_NODES.get().is_some()
}

/// Whether this process is to be a rank other than 0, and has not joined its job.
pub fn awaits_rank_0() -> bool {
    OFFERED_RANK.load(Relaxed) != 0
}

pub fn membership() -> Option<&'static dyn Membership> {
    MEMBERSHIP.get().map(Box::as_ref)
}

pub fn rank() -> u32 {
    membership().map_or(0, Membership::rank)
}

pub fn size() -> u32 {
    membership().map_or(1, Membership::size)
}

/// The status with which the job is ending, once any rank is known to have begun to exit.
pub fn ending_status() -> Option<u8> {
    membership()?.ending().map(Cause::status)
}

/// Whether the job has already failed or is being stopped, so that a lost peer is no news.
pub fn is_stopping() -> bool {
    membership().is_some_and(Membership::is_stopping)
}
