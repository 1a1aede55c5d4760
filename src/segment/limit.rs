//! The largest segment that a rank may attach.

use std::path::PathBuf;

use crate::config::settings::tools::MAX_SEGSIZE;
use crate::config::values::{Amount, SegmentSize};
use crate::sys::host::{self, Resource};
use crate::sys::{cgroup, memory};
use crate::tools::numbers::format_size;

/// A bound on the size of one rank's segment.
pub struct Limit {
    /// A whole number of pages.
    pub bytes: usize,
    /// What sets the bound, for the message that refuses a larger segment.
    pub source: String,
}

/// The limit for a rank that shares its host's memory with `on_host` ranks, itself included, and
/// maps the segments of `in_neighbourhood` of them.
pub fn per_rank(on_host: usize, in_neighbourhood: usize) -> Limit {
    let description = &MAX_SEGSIZE.description;
    let setting = match description.given() {
        Some(text) => format!("{}={text}", description.name),
        None => format!("{}={} (the default)", description.name, description.default),
    };
    Machine::this().limit(*MAX_SEGSIZE.get(), &setting, on_host as u64, in_neighbourhood as u64)
}

/// What the system allows, in bytes.
struct Machine {
    page: u64,
    physical: u64,
    cgroup: Option<(u64, PathBuf)>,
    address_space: Option<u64>,
    address_space_in_use: u64,
    file_size: Option<u64>,
}

impl Machine {
    fn this() -> Self {
        let physical = host::physical_memory();
        Self {
            page: memory::page_size() as u64,
            physical,
            cgroup: cgroup::memory_limit().filter(|&(limit, _)| limit < physical),
            address_space: Resource::ADDRESS_SPACE.limit(),
            address_space_in_use: host::address_space_in_use(),
            file_size: Resource::FILE_SIZE.limit(),
        }
    }

    fn limit(&self, wanted: SegmentSize, setting: &str, on_host: u64, in_neighbourhood: u64) -> Limit {
        let (memory, memory_source) = match &self.cgroup {
            Some((limit, file)) => {
                (*limit, format!("the cgroup memory limit of {} in {}", format_size(*limit), file.display()))
            }
            None => (self.physical, format!("the {} of physical memory", format_size(self.physical))),
        };
        let sharers = if wanted.per_host { on_host } else { 1 };
        let mut bounds = vec![match wanted.amount {
            Amount::Bytes(bytes) => share(bytes.min(1 << 62).next_multiple_of(self.page), sharers, setting),
            Amount::FractionOfMemory(fraction) => {
                share((memory as f64 * fraction) as u64, sharers, &format!("{setting} of {memory_source}"))
            }
        }];
        // Untouched pages cost nothing, so a job may ask to overcommit the host, but not its cgroup.
        bounds.push(share(memory, if self.cgroup.is_some() { on_host } else { sharers }, &memory_source));
        if let Some(limit) = self.address_space {
            // The program still has to allocate, and its neighbours' limits may be a little higher.
            let free = limit.saturating_sub(self.address_space_in_use) / 4 * 3;
            let source = format!("3/4 of the free address space under ulimit -v of {}", format_size(limit));
            bounds.push(share(free, in_neighbourhood, &source));
        }
        if let Some(limit) = self.file_size {
            let source = format!("the file size limit (ulimit -f) of {}", format_size(limit));
            bounds.push(share(limit, in_neighbourhood, &source));
        }
        let (bytes, source) = bounds.into_iter().min_by_key(|bound| bound.0).expect("there are always two");
        Limit { bytes: (bytes / self.page * self.page) as usize, source }
    }
}

fn share(total: u64, ranks: u64, source: &str) -> (u64, String) {
    let source = if ranks > 1 { format!("{source}, divided among {ranks} ranks") } else { source.to_owned() };
    (total / ranks, source)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Value;

    const MB: u64 = 1 << 20;
    const PLAIN: Machine = Machine {
        page: 4096,
        physical: 8000 * MB,
        cgroup: None,
        address_space: None,
        address_space_in_use: 200 * MB,
        file_size: None,
    };

    /// Checks the limit for 4 ranks on a host, in neighbourhoods of 2.
    #[track_caller]
    fn check(machine: &Machine, setting: &str, bytes: u64, source: &str) {
        let limit = machine.limit(SegmentSize::parse(setting).unwrap(), setting, 4, 2);
        assert_eq!(limit.bytes as u64, bytes);
        assert!(limit.source.contains(source), "{}", limit.source);
    }

    #[test]
    fn the_setting_is_for_a_process_or_a_host() {
        check(&PLAIN, "128.0MB/P", 128 * MB, "128.0MB/P");
        check(&PLAIN, "128MB/H", 32 * MB, "divided among 4 ranks");
        check(&PLAIN, "0.5/H", 1000 * MB, "physical memory");
        check(&PLAIN, "5000", 8192, "5000");
        check(&PLAIN, "1TB", 8000 * MB, "physical memory");
    }

    #[test]
    fn the_tightest_system_limit_wins_and_is_named() {
        let contained = Machine { cgroup: Some((400 * MB, "/cg/memory.max".into())), ..PLAIN };
        check(&contained, "0.5/H", 50 * MB, "/cg/memory.max");
        check(&contained, "1GB", 100 * MB, "cgroup");
        check(&Machine { address_space: Some(1000 * MB), ..PLAIN }, "1GB", 300 * MB, "ulimit -v");
        check(&Machine { address_space: Some(100 * MB), ..PLAIN }, "1GB", 0, "ulimit -v");
        check(&Machine { file_size: Some(64 * MB + 5), ..PLAIN }, "1GB", 32 * MB, "ulimit -f");
    }
}
