//! Which members of a team share memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// The members of a team that are in one neighbourhood, in increasing order. Launchers deal ranks out
/// in blocks or in turn, so three numbers usually describe them.
pub struct Group {
    first: u32,
    step: u32,
    pub len: u32,
    /// Empty unless the ranks are unevenly spaced.
    listed: Vec<u32>,
    /// How many members the groups before this one have.
    pub offset: u32,
}

impl Group {
    fn push(&mut self, rank: u32) {
        if self.len == 1 {
            self.step = rank - self.first;
        } else if self.listed.is_empty() && rank != self.rank(self.len) {
            self.listed = (0..self.len).map(|index| self.rank(index)).collect();
        }
        if !self.listed.is_empty() {
            self.listed.push(rank);
        }
        self.len += 1;
    }

    #[inline]
    pub fn rank(&self, index: u32) -> u32 {
        self.listed.get(index as usize).copied().unwrap_or_else(|| self.first + index * self.step)
    }

    pub fn index_of(&self, rank: u32) -> Option<u32> {
        let Some(step) = self.step() else {
            return self.listed.binary_search(&rank).ok().map(|it| it as u32);
        };
        let distance = rank.checked_sub(self.first)?;
        Some(distance / step).filter(|&index| index < self.len && index * step == distance)
    }

    /// The distance from each rank to the next, if that is always the same.
    pub fn step(&self) -> Option<u32> {
        self.listed.is_empty().then_some(self.step)
    }
}

/// A team's ranks, grouped by neighbourhood. Groups are numbered in the order of their lowest ranks.
#[derive(Clone)]
pub struct Layout(Arc<[Group]>);

impl Layout {
    /// `neighbourhoods` names that of each member, in team order.
    pub fn new(neighbourhoods: impl Iterator<Item = u32>) -> Self {
        let (mut groups, mut numbers) = (Vec::new(), FxHashMap::default());
        for (rank, neighbourhood) in (0..).zip(neighbourhoods) {
            let number = *numbers.entry(neighbourhood).or_insert_with(|| {
                groups.push(Group { first: rank, step: 1, len: 0, listed: Vec::new(), offset: 0 });
                groups.len() - 1
            });
            groups[number].push(rank);
        }
        let mut total = 0;
        for group in &mut groups {
            (group.offset, total) = (total, total + group.len);
        }
        Self(groups.into())
    }

    pub fn size(&self) -> u32 {
        self.0.last().map_or(0, |last| last.offset + last.len)
    }

    #[inline]
    pub fn group_count(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn group_of(&self, rank: u32) -> u32 {
        // With ranks in blocks, the first guess is right.
        let candidates = self.0.partition_point(|group| group.first <= rank);
        let number = self.0[..candidates].iter().rposition(|group| group.index_of(rank).is_some());
        number.expect("the team has such a rank") as u32
    }

    #[inline]
    pub fn group(&self, number: u32) -> &Group {
        &self.0[number as usize]
    }

    pub fn groups(&self) -> &[Group] {
        &self.0
    }

    /// Whether listing the groups one after another lists the ranks in order.
    pub fn is_in_blocks(&self) -> bool {
        self.0.iter().all(|group| group.step() == Some(1))
    }
}
