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
use std::time::Duration;

use gasnet_job::{Cause, How, futex, records, signals};

use super::{Membership, Parting};
use crate::config::settings::launch::{EXIT_TIMEOUT, PEER_TIMEOUT};
pub use service::{expect_single_task, is_offered, offered_rank};
use sockets::Doorbell;
use watcher::{SharedState, Watcher};

/// How long an exiting rank waits for the launcher to acknowledge it.
const SIGN_OFF_LIMIT: Duration = Duration::from_secs(5);
/// How long a failing rank waits to hear whether another has reported the same.
const CLAIM_LIMIT: Duration = Duration::from_millis(800);

struct Clustered {
    rank: u32,
    size: u32,
    shared: Arc<SharedState>,
    doorbell: Arc<Doorbell>,
}

/// Joins the job of the launcher that started this process, if one did.
pub fn join() -> Result<Option<Box<dyn Membership>>, String> {
    signals::while_blocked(connect)
}

fn connect() -> Result<Option<Box<dyn Membership>>, String> {
    let launcher = std::os::unix::process::parent_id();
    let Some(mut service) = service::connect()? else { return Ok(None) };
    let (rank, size) = (service.rank(), service.size());
    let links = tree::connect(&mut *service, *PEER_TIMEOUT.get())?;

    let cannot = |error: io::Error| format!("cannot start the thread that watches the job: {error}");
    let (shared, doorbell) = (Arc::new(SharedState::default()), Arc::new(Doorbell::new().map_err(cannot)?));
    let watcher = Watcher::new(shared.clone(), doorbell.clone(), service, links, *EXIT_TIMEOUT.get());
    std::thread::Builder::new()
        .name("gasnet-watcher".into())
        .spawn(move || watcher.run(launcher))
        .map_err(cannot)?;
    Ok(Some(Box::new(Clustered { rank, size, shared, doorbell })))
}

impl Clustered {
    fn gather(&self, record: Vec<u8>, poll: Option<&mut dyn FnMut()>) -> Vec<u8> {
        let round = self.shared.gathers.load(SeqCst);
        *self.shared.contribution.lock() = Some(record);
        self.doorbell.ring();
        futex::await_change(&self.shared.gathers, round, poll);
        std::mem::take(&mut self.shared.gathered.lock())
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

    fn claim_report(&self, kind: u32) -> bool {
        let answers = self.shared.claims_answered.load(SeqCst);
        self.shared.claim_refused.store(false, SeqCst);
        self.shared.claim.store(kind, SeqCst);
        self.doorbell.ring();
        futex::await_change_for(&self.shared.claims_answered, answers, CLAIM_LIMIT);
        !self.shared.claim_refused.load(SeqCst)
    }

    fn announce(&self, how: How) {
        self.shared.announced.store(Cause { rank: self.rank, how }.pack(), SeqCst);
        self.doorbell.ring();
    }

    fn finish(&self) {
        self.shared.finished.store(true, SeqCst);
        self.doorbell.ring();
    }

    fn await_release(&self, poll: Option<&mut dyn FnMut()>) -> Option<u8> {
        futex::await_change(&self.shared.released, 0, poll);
        Some(self.shared.status.load(SeqCst))
    }

    fn sign_off(&self, parting: Parting) {
        self.shared.exit_hooks_follow.store(parting == Parting::BeforeExitHooks, SeqCst);
        self.shared.sign_off_asked.store(true, SeqCst);
        self.doorbell.ring();
        futex::await_change_for(&self.shared.signed_off, 0, SIGN_OFF_LIMIT);
    }

    fn ending(&self) -> Option<Cause> {
        Cause::unpack(self.shared.ending.load(SeqCst))
    }

    fn is_stopping(&self) -> bool {
        self.shared.stopping.load(SeqCst)
    }
}
