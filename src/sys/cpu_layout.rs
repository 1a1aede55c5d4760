//! Which sockets, NUMA nodes and cores a set of CPUs lies in, as sysfs describes them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// From the largest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Socket,
    Node,
    Cache,
    Core,
    Thread,
}

pub struct CpuLayout {
    sysfs: PathBuf,
}

/// The numbers in a file such as `0-3,8`. One that is missing has none.
fn list(file: PathBuf) -> Vec<u32> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    fs::read_to_string(file).unwrap_or_default().trim().split(',').filter_map(range).flatten().collect()
}

/// The CPUs that this thread may run on.
pub fn allowed_cpus() -> Vec<u32> {
    let mask = super::placement::affinity();
    (0..mask.len() as u32 * 64).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1).collect()
}

impl CpuLayout {
    pub fn under(sysfs: &Path) -> Self {
        Self { sysfs: sysfs.join("devices/system") }
    }

    fn nodes(&self) -> Vec<u32> {
        list(self.sysfs.join("node/online"))
    }

    fn cpus_of_node(&self, node: u32) -> Vec<u32> {
        list(self.sysfs.join(format!("node/node{node}/cpulist")))
    }

    /// The kernel's numbers for the NUMA nodes that hold `cpus`.
    pub fn nodes_of(&self, cpus: &[u32]) -> Vec<u32> {
        let holds_some = |&node: &u32| self.cpus_of_node(node).iter().any(|cpu| cpus.contains(cpu));
        self.nodes().into_iter().filter(holds_some).collect()
    }

    /// The firmware's figure for each pair of nodes, which is 10 within one.
    pub fn distances(&self) -> HashMap<(u32, u32), u32> {
        let (nodes, mut distances) = (self.nodes(), HashMap::new());
        for &from in &nodes {
            let row =
                fs::read_to_string(self.sysfs.join(format!("node/node{from}/distance"))).unwrap_or_default();
            distances.extend(
                nodes.iter().map(|&to| (from, to)).zip(row.split_whitespace().flat_map(str::parse::<u32>)),
            );
        }
        distances
    }

    /// The objects of `level` that hold `cpus`, under hwloc's logical numbers: those of a walk through
    /// the tree of levels, which takes siblings in the order of their lowest CPUs.
    pub fn logical_numbers(&self, level: Level, cpus: &[u32]) -> Vec<u32> {
        let nodes: Vec<_> = self.nodes().into_iter().map(|node| self.cpus_of_node(node)).collect();
        let path_to = |cpu: u32| {
            let lowest = |file| list(self.sysfs.join(format!("cpu/cpu{cpu}/{file}"))).first().copied();
            let node = nodes.iter().find(|members| members.contains(&cpu)).map(|members| members[0]);
            let (cache, core) =
                (lowest("cache/index3/shared_cpu_list"), lowest("topology/thread_siblings_list"));
            [lowest("topology/core_siblings_list"), node, cache, core, Some(cpu)]
        };
        let mut paths: Vec<_> = list(self.sysfs.join("cpu/online")).into_iter().map(path_to).collect();
        paths.sort_unstable();

        let (mut objects, mut numbers) = (Vec::new(), Vec::new());
        for path in paths {
            let object = path[level as usize];
            let number = objects.iter().position(|&known| known == object).unwrap_or_else(|| {
                objects.push(object);
                objects.len() - 1
            });
            if path[Level::Thread as usize].is_some_and(|cpu| cpus.contains(&cpu)) {
                numbers.push(number as u32);
            }
        }
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of one node and two cores each. Even CPUs are in the first, and CPUs 4 to 7 are second threads.
    #[test]
    fn interleaved_cpus_get_hwlocs_numbers() {
        let sysfs = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = sysfs.path().join("devices/system").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        };
        let sockets = ["0,2,4,6", "1,3,5,7"];
        write("cpu/online", "0-7");
        write("node/online", "0,8");
        for (node, cpus, distances) in [(0, sockets[0], "10 21"), (8, sockets[1], "21 10")] {
            write(&format!("node/node{node}/cpulist"), cpus);
            write(&format!("node/node{node}/distance"), distances);
        }
        for cpu in 0..8 {
            write(&format!("cpu/cpu{cpu}/topology/core_siblings_list"), sockets[cpu % 2]);
            write(
                &format!("cpu/cpu{cpu}/topology/thread_siblings_list"),
                &format!("{},{}", cpu % 4, cpu % 4 + 4),
            );
        }

        let layout = CpuLayout::under(sysfs.path());
        assert_eq!(layout.logical_numbers(Level::Socket, &[3]), [1]);
        assert_eq!(layout.logical_numbers(Level::Node, &[0, 1]), [0, 1]);
        assert_eq!(layout.logical_numbers(Level::Core, &[1, 6]), [1, 2]);
        assert_eq!(layout.logical_numbers(Level::Thread, &[4]), [1]);
        assert_eq!(layout.nodes_of(&[5]), [8]);
        assert_eq!([(0, 8), (8, 8)].map(|pair| layout.distances()[&pair]), [21, 10]);
    }
}
