//! Settings for starting and ending a job. `gasnetrun` reads those about hosts by itself.

use std::time::Duration;

crate::config::declare_settings! {
    /// Ranks that a program forks when it is started without a launcher.
    PSHM_NODES: Option<u64> = ("GASNET_PSHM_NODES", "");
    /// The PMI-2 library through which to reach the launcher, such as Cray's libpmi2.so.0.
    PMI_LIBRARY: Option<String> = ("GASNET_PMI_LIBRARY", "");
    /// How long the other ranks may go on after one has exited with status 0.
    EXIT_TIMEOUT: Duration = ("GASNET_EXITTIMEOUT", "5");
    /// How long another host may be silent before it counts as lost and the job ends. 0 is for ever.
    PEER_TIMEOUT: Duration = ("GASNET_PEER_TIMEOUT", "30");
    /// A file that names the job's hosts, one a line.
    SSH_NODEFILE: Option<String> = ("GASNET_SSH_NODEFILE", "");
    /// The job's hosts, with commas or blanks between them, if there is no GASNET_SSH_NODEFILE.
    SSH_SERVERS: Option<String> = ("GASNET_SSH_SERVERS", "");
    /// A file that names the job's hosts, if neither setting above is given.
    NODEFILE: Option<String> = ("GASNET_NODEFILE", "");
    /// The remote shell with which mpiexec reaches the hosts, in place of ssh.
    SSH_CMD: Option<String> = ("GASNET_SSH_CMD", "");
    /// The address at which other hosts reach MPICH's mpiexec, in place of this host's name.
    MASTER_IP: Option<String> = ("GASNET_MASTERIP", "");
    /// L keeps the job on this host whatever hosts are listed. S uses the listed hosts.
    SPAWNFN: Option<String> = ("GASNET_SPAWNFN", "");
}
