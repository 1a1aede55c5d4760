//! Deciding where the ranks run and what starts them.

use crate::hosts::{self, HostList};
use crate::options::{Launch, Spawner};
use crate::setting;

/// Each host, in rank order, with its number of ranks. Empty leaves the choice to the launcher.
pub type Spread = Vec<(String, u32)>;

#[derive(Debug, PartialEq)]
pub enum Placement {
    Here,
    Slurm(Spread),
    Mpiexec(Spread),
}

/// What the environment says about hosts.
#[derive(Default)]
pub struct Surroundings {
    spawner: Option<Spawner>,
    listed: HostList,
    own_name: String,
    /// The size of the Slurm allocation that this runs in.
    slurm_hosts: Option<u32>,
    /// Whether this is one of the allocation's hosts, as opposed to the one where salloc was typed.
    on_slurm_host: bool,
}

impl Surroundings {
    pub fn read(launch: &Launch) -> Result<Self, String> {
        let from_environment = || {
            let name = setting("GASNET_SPAWNFN")?;
            let unknown = || format!("GASNET_SPAWNFN is '{name}', not L (this host) or S (the listed hosts)");
            Some(Spawner::named(&name).ok_or_else(unknown))
        };
        let spawner = launch.spawner.map(Ok).or_else(from_environment).transpose()?;
        if spawner == Some(Spawner::Fork) {
            return Ok(Self { spawner, ..Self::default() });
        }
        let allocated = || setting("SLURM_JOB_NUM_NODES").and_then(|text| text.parse().ok()).unwrap_or(1);
        Ok(Self {
            spawner,
            listed: hosts::listed()?,
            own_name: std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into(),
            slurm_hosts: setting("SLURM_JOB_ID").map(|_| allocated()),
            on_slurm_host: setting("SLURMD_NODENAME").is_some(),
        })
    }
}

pub fn decide(launch: &Launch, around: &Surroundings) -> Result<Placement, String> {
    let HostList { source, names } = &around.listed;
    let wanted = launch.hosts.unwrap_or(1);
    if wanted > launch.ranks {
        return Err(format!("-N {wanted} asks for more hosts than the {} ranks of -n", launch.ranks));
    }
    if around.spawner == Some(Spawner::Fork) {
        let refusal =
            || format!("-N {wanted} asks for several hosts, but the spawner is fork, which uses one");
        return (wanted == 1).then_some(Placement::Here).ok_or_else(refusal);
    }
    if !names.is_empty() && names.len() < wanted as usize {
        return Err(format!("-N {wanted} asks for more hosts than the {} in {source}", names.len()));
    }
    let used = names.len().min(launch.hosts.unwrap_or(launch.ranks) as usize);
    let spread = spread(launch.ranks, &names[..used]);

    let stays_here = match around.slurm_hosts {
        _ if !names.is_empty() => spread.iter().all(|(name, _)| hosts::is_this_host(name, &around.own_name)),
        Some(allocated) => around.on_slurm_host && launch.hosts.unwrap_or(allocated) == 1,
        None => wanted == 1,
    };
    match around.spawner {
        Some(Spawner::Mpi) => Ok(Placement::Mpiexec(spread)),
        Some(Spawner::Ssh) | None if stays_here => Ok(Placement::Here),
        _ if around.slurm_hosts.is_some() => Ok(Placement::Slurm(spread)),
        _ if names.is_empty() && wanted > 1 => Err(format!(
            "-N {wanted} asks for several hosts, but none are known: \
             set GASNET_SSH_SERVERS or GASNET_SSH_NODEFILE, or run inside a batch allocation"
        )),
        _ => Ok(Placement::Mpiexec(spread)),
    }
}

/// Consecutive blocks of ranks, as even as can be, with the larger ones first.
fn spread(ranks: u32, hosts: &[String]) -> Spread {
    let count = hosts.len() as u32;
    (0..)
        .zip(hosts)
        .map(|(index, host)| (host.clone(), ranks / count + u32::from(index < ranks % count)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(names: &[&str]) -> Surroundings {
        let names = names.iter().map(|name| name.to_string()).collect();
        Surroundings {
            listed: HostList { source: "LIST", names },
            own_name: "here".into(),
            ..Default::default()
        }
    }

    fn place(ranks: u32, hosts: Option<u32>, around: &Surroundings) -> Result<Placement, String> {
        decide(&Launch { ranks, hosts, ..Launch::default() }, around)
    }

    #[test]
    fn ranks_go_in_even_blocks_to_as_many_hosts_as_asked() {
        let three = listing(&["a", "b", "c"]);
        let over = |blocks: &[(&str, u32)]| {
            Ok(Placement::Mpiexec(blocks.iter().map(|(name, ranks)| (name.to_string(), *ranks)).collect()))
        };
        assert_eq!(place(7, None, &three), over(&[("a", 3), ("b", 2), ("c", 2)]));
        assert_eq!(place(7, Some(2), &three), over(&[("a", 4), ("b", 3)]));
        assert_eq!(place(2, None, &three), over(&[("a", 1), ("b", 1)]));
        assert!(place(7, Some(4), &three).unwrap_err().contains("the 3 in LIST"));
    }

    #[test]
    fn one_host_needs_no_other_launcher() {
        assert_eq!(place(4, Some(1), &listing(&[])), Ok(Placement::Here));
        assert_eq!(place(4, None, &listing(&["localhost", "here"])), Ok(Placement::Here));
        assert_eq!(place(4, Some(1), &listing(&["here", "b"])), Ok(Placement::Here));
        assert!(place(4, Some(2), &listing(&[])).unwrap_err().contains("GASNET_SSH_SERVERS"));
    }

    #[test]
    fn slurm_starts_whatever_leaves_this_host() {
        let inside =
            |hosts, on_slurm_host| Surroundings { slurm_hosts: Some(hosts), on_slurm_host, ..listing(&[]) };
        assert_eq!(place(4, None, &inside(1, true)), Ok(Placement::Here));
        assert_eq!(place(4, Some(1), &inside(2, true)), Ok(Placement::Here));
        assert_eq!(place(4, None, &inside(2, true)), Ok(Placement::Slurm(Vec::new())));
        assert_eq!(place(4, None, &inside(1, false)), Ok(Placement::Slurm(Vec::new())));
    }
}
