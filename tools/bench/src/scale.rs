//! The table `cluster`: what larger jobs send. These are counts, so the machine's load does not move them.

use std::fs;
use std::process::{Command, Stdio};

use crate::Result;
use crate::launch::Site;

pub const NAME: &str = "cluster";
/// The files that `mk/bench.mk` builds for this table.
pub const PROGRAMS: [&str; 2] = ["packets", "start"];

pub struct Count {
    pub title: String,
    figure: f64,
    limit: f64,
}

impl Count {
    pub fn on_target(&self) -> bool {
        self.figure <= self.limit
    }
}

/// Rows that come from the same jobs.
pub type Part = fn(&Site) -> Result<Vec<Count>>;
/// Each with the word by which `ROWS` chooses it.
pub const PARTS: [(&str, Part); 2] = [("frames", collectives), ("start-up", start_ups)];

fn collectives(site: &Site) -> Result<Vec<Count>> {
    let pairs = frames(site, 8)?.into_iter().zip(frames(site, 1)?);
    let compare = |((call, crowded), (_, sparse)): ((String, f64), (String, f64))| Count {
        title: format!(
            "{call}: frames with 8 ranks on each of 4 hosts ({crowded}) over those with 1 ({sparse})"
        ),
        figure: crowded / sparse,
        limit: 2.0,
    };
    Ok(pairs.map(compare).collect())
}

fn start_ups(site: &Site) -> Result<Vec<Count>> {
    let ((_, small), (bytes, large)) = (start_up(site, 2)?, start_up(site, 8)?);
    let sent = Count {
        title: "MB that 8 hosts of 32 ranks send to start and end, the launcher's included".to_owned(),
        figure: bytes / 1e6,
        limit: 2.0,
    };
    let held = Count {
        title: format!("Private bytes for each silent peer, from 2 hosts ({small} kB) to 8 ({large} kB)"),
        figure: (large - small) * 1024.0 / (6.0 * 32.0),
        // The tables by rank are committed a page at a time, and in a job of this size each fits one.
        limit: 64.0,
    };
    Ok(vec![sent, held])
}

pub fn markdown(counts: &[Count]) -> String {
    let row = |count @ Count { title, figure, limit }: &Count| {
        format!("| {title} | {figure:.2} | {limit} | {} |\n", if count.on_target() { "yes" } else { "NO" })
    };
    let rows: String = counts.iter().map(row).collect();
    format!("## Many hosts\n\n| Row | Figure | At most | On target |\n|---|---:|---:|---|\n{rows}\n")
}

/// A command in a network of its own, which has only loopback. The interface's counters follow its output.
fn in_own_network(ranks_per_host: u32) -> Command {
    const SCRIPT: &str = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@" && cat /proc/net/dev"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", SCRIPT, "sh"]);
    command.env("GASNET_SUPERNODE_MAXSIZE", ranks_per_host.to_string()).stderr(Stdio::inherit());
    command
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The bytes that a job of 32 ranks on each host sends, and its median rank's private kilobytes.
fn start_up(site: &Site, hosts: usize) -> Result<(f64, f64)> {
    let (ranks, mut command) = (32 * hosts, in_own_network(32));
    command.args(["mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", &ranks.to_string()]);
    let output = output_of(command.arg(std::path::absolute(site.programs.join("start"))?))?;
    let numbers_after = |label| -> Vec<u64> {
        let rests = output.lines().filter_map(|line| line.trim_start().strip_prefix(label));
        rests.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).collect()
    };
    let (bytes, mut sizes) = (numbers_after("lo:"), numbers_after("Anonymous:"));
    if bytes.len() != 1 || sizes.len() != ranks {
        return Err(
            format!("{command:?} did not print a figure for each rank and one for the network").into()
        );
    }
    sizes.sort_unstable();
    Ok((bytes[0] as f64, sizes[ranks / 2] as f64))
}

/// The network frames that the whole job sends for ten calls of each collective.
fn frames(site: &Site, ranks_per_host: u32) -> Result<Vec<(String, f64)>> {
    let (ranks, file) = (4 * ranks_per_host, site.programs.join("packets.stats"));
    let mut command = in_own_network(ranks_per_host);
    command
        .arg(site.stage.join("bin/upcrun"))
        .args(["-n", &ranks.to_string()])
        .arg(site.programs.join("packets"));
    command.env("UPC_SHARED_HEAP_SIZE", "1MB");
    // Whether successive calls share a batch depends on timing.
    command.env("GASNET_NETWORK_BATCHING", "no").env("GASNET_STATSFILE", &file);
    output_of(&mut command)?;
    // A rank writes a label and the table after it as one record.
    let (mut totals, mut current) = (Vec::<(String, f64)>::new(), None);
    for line in fs::read_to_string(file)?.lines() {
        if let Some((_, label)) = line.split_once(": count ") {
            current = totals.iter().position(|(known, _)| known == label).or_else(|| {
                totals.push((label.to_owned(), 0.0));
                Some(totals.len() - 1)
            });
        } else if line.ends_with(": uncounted") {
            current = None;
        } else if let Some(index) = current.filter(|_| line.ends_with(" network_frame")) {
            totals[index].1 += line.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()?;
        }
    }
    Ok(totals)
}
