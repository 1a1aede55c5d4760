//! `--check`: a job whose ranks are this program, and whose work is done by the library.

use crate::options::Launch;

/// The option under which this program is one rank of the check.
pub const AS_RANK: &str = "--check-as-rank";
/// Enough for a second adapter to show.
const RANKS_ON_A_HOST: u32 = 2;

/// The job, on `known_hosts` unless the options say otherwise.
pub fn job(mut launch: Launch, known_hosts: u32) -> Result<Launch, String> {
    if let Some(program) = launch.command.first() {
        return Err(format!("--check runs a job of its own, not '{}'", program.display()));
    }
    match launch.ranks {
        0 => launch.ranks = launch.hosts.unwrap_or(known_hosts).max(1).saturating_mul(RANKS_ON_A_HOST),
        1 => return Err("--check needs two ranks or more".to_owned()),
        _ => {}
    }
    launch.command = vec![crate::own_path()?.into(), AS_RANK.into()];
    Ok(launch)
}
