//! What the ranks tell each other before any provider is tried: which they have, and where they run.

use std::collections::HashSet;

use crate::bootstrap::Table;
use crate::topology::Rank;

/// The providers of some ranks, best first.
pub struct List {
    first_rank: Rank,
    pub providers: Vec<String>,
}

pub struct Census {
    /// Each rank's NUMA nodes, and after them the lists.
    table: Table,
    /// Each different list, by its first rank. Most jobs have just one.
    pub lists: Vec<List>,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(bytes).unwrap_or_default().split_whitespace()
}

impl Census {
    /// One rank's part.
    pub fn record<'a>(numa_nodes: &[u32], providers: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let nodes: Vec<_> = numa_nodes.iter().map(u32::to_string).collect();
        format!("{}\n{}", nodes.join(" "), providers.collect::<Vec<_>>().join(" ")).into_bytes()
    }

    pub fn digest(records: &[Vec<u8>]) -> Vec<u8> {
        let (mut nodes, mut lists, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (rank, record) in records.iter().enumerate() {
            let record = String::from_utf8_lossy(record);
            let (numa_nodes, providers) = record.split_once('\n').unwrap_or_default();
            nodes.push(numa_nodes.to_owned());
            if seen.insert(providers.to_owned()) {
                lists.push(format!("{rank} {providers}"));
            }
        }
        Table::write(&[nodes, lists].concat())
    }

    pub fn read(digest: &'static [u8], ranks: Rank) -> Self {
        let table = Table::read(digest);
        let list = |index| {
            let mut words = words(table.get(index));
            Some(List {
                first_rank: words.next()?.parse().ok()?,
                providers: words.map(str::to_owned).collect(),
            })
        };
        Self { table, lists: (ranks..table.count()).filter_map(list).collect() }
    }

    pub fn numa_nodes(&self, rank: Rank) -> Vec<u32> {
        words(self.table.get(rank)).flat_map(str::parse).collect()
    }

    pub fn first_without(&self, provider: &str) -> Option<Rank> {
        let lacks = |list: &&List| !list.providers.iter().any(|name| name == provider);
        self.lists.iter().find(lacks).map(|list| list.first_rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::memory;

    #[test]
    fn ranks_with_the_same_providers_share_a_list() {
        let (both, one) = (&["verbs;ofi_rxm", "tcp"][..], &["tcp"][..]);
        let ranks = [(&[0, 12][..], both), (&[], both), (&[1], one), (&[], one)];
        let records = ranks.map(|(nodes, providers)| Census::record(nodes, providers.iter().copied()));
        let census = Census::read(memory::keep(&Census::digest(&records)).unwrap(), 4);
        assert_eq!(census.lists.iter().map(|list| &list.providers).collect::<Vec<_>>(), [both, one]);
        assert_eq!(["tcp", both[0], "cxi"].map(|name| census.first_without(name)), [None, Some(2), Some(0)]);
        assert_eq!([0, 1, 2].map(|rank| census.numa_nodes(rank)), [vec![0, 12], vec![], vec![1]]);
    }
}
