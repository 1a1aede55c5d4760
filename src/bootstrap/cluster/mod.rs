//! A job that another launcher started, on any number of hosts.
//!
//! The launcher's service serves only to connect the ranks in a tree. All-gathers and the end of the
//! job then travel along that, so they behave alike under every launcher.

mod frame;
mod pmi;
mod pmix;
mod service;
mod sockets;
mod tree;
mod watcher;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use gasnet_job::{Cause, How, futex, records, signals};

use super::{Membership, Parting};
use crate::config::settings::launch::{EXIT_TIMEOUT, PEER_TIMEOUT};
pub use service::{expect_single_task, is_offered};
use sockets::Doorbell;
use watcher::{Desk, Watcher};

/// How long an exiting rank waits for the launcher to acknowledge it.
const SIGN_OFF_LIMIT: Duration = Duration::from_secs(5);

struct Clustered {
    rank: u32,
    size: u32,
    desk: Arc<Desk>,
    doorbell: Arc<Doorbell>,
}

/// Joins the job of the launcher that started this process, if one did.
pub fn join() -> Result<Option<Box<dyn Membership>>, String> {
    // The watcher and PMIx's threads inherit this mask, so the client's signals go to its own threads.
    let mask = signals::block(1..=libc::SIGRTMAX());
    signals::unblock([libc::SIGSEGV, libc::SIGBUS]);
    let joined = connect();
    mask.restore();
    joined
}

fn connect() -> Result<Option<Box<dyn Membership>>, String> {
    let launcher = std::os::unix::process::parent_id();
    let Some(mut service) = service::connect()? else { return Ok(None) };
    let (rank, size) = (service.rank(), service.size());
    let links = tree::connect(&mut *service, *PEER_TIMEOUT.get())?;

    let cannot = |error: io::Error| format!("cannot start the thread that watches the job: {error}");
    let (desk, doorbell) = (Arc::new(Desk::default()), Arc::new(Doorbell::new().map_err(cannot)?));
    let watcher = Watcher::new(desk.clone(), doorbell.clone(), service, links, *EXIT_TIMEOUT.get());
    std::thread::Builder::new()
        .name("gasnet-watcher".into())
        .spawn(move || watcher.run(launcher))
        .map_err(cannot)?;
    Ok(Some(Box::new(Clustered { rank, size, desk, doorbell })))
}

impl Clustered {
    fn gather(&self, record: Vec<u8>, poll: Option<&mut dyn FnMut()>) -> Vec<u8> {
        let round = self.desk.gathers.load(SeqCst);
        *self.desk.contribution.lock() = Some(record);
        self.doorbell.ring();
        futex::await_change(&self.desk.gathers, round, poll);
        std::mem::take(&mut self.desk.gathered.lock())
    }
}

impl Membership for Clustered {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn all_gather(&self, mine: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let gathered = self.gather(records::write(self.rank, mine)?, None);
        records::read(&mut gathered.as_slice(), self.size)
    }

    fn barrier(&self, poll: &mut dyn FnMut()) {
        self.gather(Vec::new(), Some(poll));
    }

    fn announce(&self, how: How) {
        self.desk.announced.store(Cause { rank: self.rank, how }.pack(), SeqCst);
        self.doorbell.ring();
    }

    fn finish(&self) {
        self.desk.finished.store(true, SeqCst);
        self.doorbell.ring();
    }

    fn await_release(&self, poll: Option<&mut dyn FnMut()>) -> Option<u8> {
        futex::await_change(&self.desk.released, 0, poll);
        Some(self.desk.status.load(SeqCst))
    }

    fn sign_off(&self, parting: Parting) {
        self.desk.exit_hooks_follow.store(parting == Parting::BeforeExitHooks, SeqCst);
        self.desk.sign_off_asked.store(true, SeqCst);
        self.doorbell.ring();
        let deadline = Instant::now() + SIGN_OFF_LIMIT;
        while self.desk.signed_off.load(SeqCst) == 0
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            futex::wait(&self.desk.signed_off, 0, Some(left));
        }
    }

    fn ending(&self) -> Option<Cause> {
        Cause::unpack(self.desk.ending.load(SeqCst))
    }

    fn is_stopping(&self) -> bool {
        self.desk.stopping.load(SeqCst)
    }
}
