//! A job on one host, whose supervisor is `gasnetrun` or the process that the user started.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use gasnet_job::settings::with_any_prefix;
use gasnet_job::{Cause, How, Invitation, Member, Role};
use parking_lot::Mutex;

use super::{Arguments, Digest, Membership, Wait};
use crate::config::settings::launch::{EXIT_TIMEOUT, NODEFILE, PSHM_NODES, SSH_NODEFILE};
use crate::sys::{environment, exiting, memory};

struct Supervised {
    member: Member,
    next_round: Mutex<u64>,
}

/// The invitation that `gasnetrun` left for this process. A program that it starts is not a rank too.
pub fn inherited_invitation() -> Result<Option<Invitation>, String> {
    let Some(text) = environment::take(Invitation::VARIABLE) else { return Ok(None) };
    text.to_string_lossy().parse().map(Some).map_err(|error| format!("{}: {error}", Invitation::VARIABLE))
}

pub fn join(invitation: Invitation) -> Result<Box<dyn Membership>, String> {
    let member = Member::join(invitation, *EXIT_TIMEOUT.get()).map_err(|error| match error.kind() {
        std::io::ErrorKind::Other => format!("cannot join the job: {error}"),
        _ => format!(
            "cannot join the job: {error}; /proc must be mounted, and whatever runs between \
             gasnetrun and this program must leave inherited file descriptors open"
        ),
    })?;
    Ok(Box::new(Supervised { member, next_round: Mutex::new(0) }))
}

/// How many ranks the user has asked this program to start by itself.
pub fn ranks_to_fork(arguments: &mut Arguments) -> Result<Option<u64>, String> {
    if let Some(size) = PSHM_NODES.get() {
        return Ok(Some(*size));
    }
    let first = arguments.words.get(1).filter(|_| arguments.udp_client);
    let Some(size) = first.and_then(|word| word.to_str().ok()?.parse().ok()) else { return Ok(None) };
    let hosts_listed =
        SSH_NODEFILE.get().is_some() || NODEFILE.get().is_some() || with_any_prefix("SSH_SERVERS").is_some();
    let method = arguments.spawn_method.map(String::from).or_else(|| Some(with_any_prefix("SPAWNFN")?.1));
    match (method.map(|method| method.to_ascii_uppercase()).as_deref(), hosts_listed) {
        (Some("L"), _) | (None, false) => {}
        (Some("S"), false) if arguments.spawn_method.is_some() => {
            return Err("spawn method S needs GASNET_SSH_SERVERS or GASNET_SSH_NODEFILE".to_owned());
        }
        _ => return Err(become_launcher(size, arguments.spawn_method, &arguments.words)),
    }
    arguments.consumed = 1;
    Ok(Some(size))
}

/// Has `gasnetrun`, which knows how to reach hosts, start this program afresh. Returns why not.
fn become_launcher(size: u64, method: Option<char>, words: &[std::ffi::CString]) -> String {
    let library = exiting::own_file().map(|file| Path::new(OsStr::from_bytes(file.to_bytes())));
    let beside_library =
        library.map(|file| file.with_file_name("../bin/gasnetrun")).filter(|path| path.exists());
    let mut launcher = Command::new(beside_library.unwrap_or_else(|| "gasnetrun".into()));
    exiting::flush_all_streams();
    let mut words = words.iter().map(|word| OsStr::from_bytes(word.to_bytes()));
    let error = match std::env::current_exe() {
        Ok(own_path) => {
            // A relative name stays so, for hosts on which the program lies in GASNET_SSH_REMOTE_PATH.
            let typed =
                words.next().filter(|name| Path::new(name).canonicalize().is_ok_and(|path| path == own_path));
            launcher
                .arg0("amudprun")
                .arg(format!("-n{size}"))
                .args(method.map(|method| format!("-spawn={method}")));
            launcher.arg("--").arg(typed.unwrap_or(own_path.as_os_str())).args(words.skip(1)).exec()
        }
        Err(error) => error,
    };
    format!("cannot run gasnetrun, which a job on the listed hosts needs: {error}")
}

/// Returns in each of `size` new ranks. The calling process stays behind as their supervisor.
pub fn fork(size: u64) -> Result<Box<dyn Membership>, String> {
    // A mistake in the setting is reported once, and buffered output is not printed by every rank.
    EXIT_TIMEOUT.get();
    exiting::flush_all_streams();
    match gasnet_job::fork_ranks(size.try_into().unwrap_or(u32::MAX)) {
        Ok(Role::Rank(invitation)) => join(invitation),
        Ok(Role::Supervisor(supervisor)) => supervisor.run("gasnet"),
        Err(error) if PSHM_NODES.get().is_some() => Err(format!("GASNET_PSHM_NODES={size}: {error}")),
        Err(error) => Err(format!("cannot start the {size} ranks that the first argument asks for: {error}")),
    }
}

impl Membership for Supervised {
    fn rank(&self) -> u32 {
        self.member.rank()
    }

    fn size(&self) -> u32 {
        self.member.size()
    }

    #[allow(unsafe_code)]
    fn agree(&self, wait: Wait, mine: &[u8], digest: Digest) -> std::io::Result<&'static [u8]> {
        let (file, place) = self.member.agree(wait, mine, digest, &mut self.next_round.lock())?;
        // SAFETY: rank 0 has written these bytes, and later rounds lie behind them.
        unsafe { memory::map_constant(file, place) }
    }

    fn claim_report(&self, kind: u32) -> bool {
        self.member.claim_report(kind)
    }

    fn announce(&self, how: How) {
        self.member.announce(how);
    }

    fn finish(&self) {
        self.member.finish();
    }

    fn await_release(&self, poll: Option<&mut dyn FnMut()>) -> Option<u8> {
        self.member.await_release(poll);
        None
    }

    fn ending(&self) -> Option<Cause> {
        self.member.announced()
    }

    fn is_stopping(&self) -> bool {
        self.member.is_stopping()
    }
}
