//! Which members of a team share memory.

use std::collections::HashMap;

/// A team's ranks, grouped by neighbourhood. Groups are numbered in the order of their lowest ranks.
pub struct Layout {
    /// Each in increasing order.
    groups: Vec<Vec<u32>>,
    group_of: Vec<u32>,
}

impl Layout {
    /// `neighbourhoods` names that of each member, in team order.
    pub fn new(neighbourhoods: impl Iterator<Item = u32>) -> Self {
        let mut layout = Self { groups: Vec::new(), group_of: Vec::new() };
        let mut numbers = HashMap::new();
        for (rank, neighbourhood) in (0..).zip(neighbourhoods) {
            let number = *numbers.entry(neighbourhood).or_insert_with(|| {
                layout.groups.push(Vec::new());
                layout.groups.len() - 1
            });
            layout.groups[number].push(rank);
            layout.group_of.push(number as u32);
        }
        layout
    }

    pub fn size(&self) -> u32 {
        self.group_of.len() as u32
    }

    #[inline]
    pub fn group_count(&self) -> u32 {
        self.groups.len() as u32
    }

    pub fn group_of(&self, rank: u32) -> u32 {
        self.group_of[rank as usize]
    }

    pub fn group(&self, number: u32) -> &[u32] {
        &self.groups[number as usize]
    }
}
