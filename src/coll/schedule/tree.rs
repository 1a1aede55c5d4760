//! Trees of least depth in which each subtree is a run of consecutive positions, led by its root.

use std::ops::Range;

use crate::team::Layout;

/// One position's place in a tree whose root is position 0.
pub struct Node {
    pub parent: Option<u32>,
    pub subtree: Range<u32>,
    /// The subtree of each child, in increasing order.
    pub children: Vec<Range<u32>>,
}

impl Node {
    pub fn new(position: u32, count: u32, radix: u32) -> Self {
        let (mut parent, mut subtree) = (None, 0..count);
        while subtree.start != position {
            parent = Some(subtree.start);
            let mut children = children(subtree, radix);
            subtree = children.find(|child| child.contains(&position)).expect("the position is in the tree");
        }
        Self { parent, children: children(subtree.clone(), radix).collect(), subtree }
    }
}

/// Fills each child's subtree before it starts the next, so that few ranks have to pass things on.
fn children(subtree: Range<u32>, radix: u32) -> impl Iterator<Item = Range<u32>> {
    let descendants = subtree.start + 1..subtree.end;
    let mut capacity = 1;
    while capacity * (radix as usize) < descendants.len() {
        capacity = capacity * radix as usize + 1;
    }
    descendants.step_by(capacity).map(move |first| first..subtree.end.min(first + capacity as u32))
}

/// A rank's neighbours in a tree, as ranks of the team.
#[derive(Default)]
pub struct Links {
    pub parent: Option<u32>,
    /// The nearest first.
    pub children: Vec<u32>,
}

impl Links {
    /// A tree over `count` things, rooted at the `first`. `rank_of` names the rank for each.
    fn over(count: u32, first: u32, mine: u32, radix: u32, rank_of: impl Fn(u32) -> u32) -> Self {
        let node = Node::new((mine + count - first) % count, count, radix);
        let rank_at = |position| rank_of((position + first) % count);
        let children = node.children.iter().map(|child| rank_at(child.start)).collect();
        Self { parent: node.parent.map(rank_at), children }
    }

    /// A tree that takes no notice of hosts, and so keeps rank order. Its root is rank 0.
    pub fn in_rank_order(size: u32, me: u32, radix: u32) -> Self {
        Self::over(size, 0, me, radix, |rank| rank)
    }

    /// A tree over the group of `me`. Its root is `root` if that is in the group, or else the lowest.
    pub fn on_host(layout: &Layout, me: u32, root: u32, radix: u32) -> Self {
        let group = layout.group(layout.group_of(me));
        let index_of = |rank| group.binary_search(&rank).unwrap_or(0) as u32;
        Self::over(group.len() as u32, index_of(root), index_of(me), radix, |index| group[index as usize])
    }

    /// A tree on each host, whose roots form a tree between hosts.
    pub fn across_hosts(layout: &Layout, me: u32, root: u32, radix: u32) -> Self {
        let mut links = Self::on_host(layout, me, root, radix);
        if links.parent.is_none() {
            let home = layout.group_of(root);
            let leader = |group| if group == home { root } else { layout.group(group)[0] };
            let between = Self::over(layout.group_count(), home, layout.group_of(me), radix, leader);
            links.parent = between.parent;
            links.children.extend(between.children);
        }
        links
    }
}
