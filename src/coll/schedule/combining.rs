//! Schedules in which every rank has one block: barriers, broadcasts and reductions.

use super::tree::{Links, doublings};
use super::{Shape, sum_area};
use crate::coll::plan::Area::{self, Dest, Source};
use crate::coll::plan::{Flow, Hop, Span, Stage};
use crate::team::Layout;

/// Only a rank with children has to poll for a barrier to pass through it, so its trees are wide.
const BARRIER_RADIX: u32 = 16;
/// Up to this many ranks on one host do without a leader.
const FEW: u32 = 8;
/// Up to this many ranks, swapping whole vectors moves no more through any rank than a tree does.
const FEW_IN_BULK: u32 = 4;

/// A parent copies bulk data once for each child, so then two is the best.
fn radix(shape: Shape) -> u32 {
    if shape.bulk { 2 } else { 6 }
}

/// Reduces what the children send and passes it on. Also says where this rank's part of the result
/// is: a leaf leaves it in its source.
fn up(links: &Links, me: u32, shape: Shape) -> (Stage, Area) {
    let sum = sum_area(shape, me);
    let mut held = if shape.on_board { sum } else { Source };
    let receive = |&child| Hop { left: Some(std::mem::replace(&mut held, sum)), ..sum.block(0).with(child) };
    let receives = links.children.iter().map(receive).collect();
    let sends = links.parent.map(|parent| held.block(0).with(parent)).into_iter().collect();
    (Stage::new(Flow::Relay, receives, sends), held)
}

/// Spreads the root's blocks to every other destination. The farthest child is served first.
pub fn down(links: &Links, at_root: Span) -> Stage {
    let held = if links.parent.is_some() { Span { area: Dest, ..at_root } } else { at_root };
    let receives = links.parent.map(|parent| held.with(parent)).into_iter().collect();
    Stage::new(Flow::Relay, receives, links.children.iter().rev().map(|&child| held.with(child)).collect())
}

/// Sends `held` to some peers, and reduces it with what others send into the destination.
fn swap(held: Area, to: impl IntoIterator<Item = u32>, from: impl IntoIterator<Item = u32>) -> Stage {
    let receives = from.into_iter().map(|peer| Hop { left: Some(held), ..Dest.block(0).with(peer) });
    Stage::new(Flow::Swap, receives.collect(), to.into_iter().map(|peer| held.block(0).with(peer)).collect())
}

fn keep_own_block() -> Stage {
    Stage::copying(vec![Source.block(0).to(Dest.block(0))])
}

/// Up a tree on each host, dissemination between the hosts, and down again.
pub fn barrier(layout: &Layout, me: u32, shape: Shape) -> Vec<Stage> {
    let (size, hosts) = (layout.size(), layout.group_count());
    if hosts == 1 && size <= FEW {
        let others = (1..size).map(|distance| (me + distance) % size);
        return vec![swap(Dest, others.clone(), others.rev())];
    }
    let links = Links::on_host(layout, me, shape, BARRIER_RADIX);
    let mut stages = vec![up(&links, me, shape).0];
    if links.parent.is_none() {
        let leader_at = |distance| layout.group((layout.group_of(me) + distance) % hosts).rank(0);
        stages.extend(doublings(hosts).map(|step| swap(Dest, [leader_at(step)], [leader_at(hosts - step)])));
    }
    stages.push(down(&links, Dest.block(0)));
    stages
}

pub fn broadcast(layout: &Layout, me: u32, shape: Shape) -> Vec<Stage> {
    let mut stages = vec![down(&Links::across_hosts(layout, me, shape, radix(shape)), Source.block(0))];
    stages.extend((me == shape.root).then(keep_own_block));
    stages
}

pub fn reduce(layout: &Layout, me: u32, shape: Shape) -> Vec<Stage> {
    if layout.size() == 1 {
        return vec![keep_own_block()];
    }
    let Shape { root, in_order, .. } = shape;
    if !in_order {
        return vec![up(&Links::across_hosts(layout, me, shape, radix(shape)), me, shape).0];
    }
    // Rank order puts the result on rank 0, which hands it to the root.
    let mut links = Links::in_rank_order(layout.size(), me, radix(shape));
    if me == 0 && root != 0 {
        links.parent = Some(root);
    }
    let mut stages = vec![up(&links, me, shape).0];
    if me == root && root != 0 {
        stages.push(down(&Links { parent: Some(0), ..Links::default() }, Dest.block(0)));
    }
    stages
}

/// Every rank gets the same bits: both sides of a swap combine the same two operands.
pub fn reduce_all(layout: &Layout, me: u32, shape: Shape) -> Vec<Stage> {
    let (size, hosts) = (layout.size(), layout.group_count());
    let up_and_down = |links| vec![up(&links, me, shape).0, down(&links, Dest.block(0))];
    if size == 1 {
        vec![keep_own_block()]
    } else if shape.in_order && !shape.on_board {
        up_and_down(Links::in_rank_order(size, me, radix(shape)))
    } else if hosts == 1 && size <= if shape.bulk { FEW_IN_BULK } else { FEW } {
        recursive_doubling(Links::default(), shape, me, size, |rank| rank)
    } else if hosts == 1 || shape.bulk && hosts > FEW_IN_BULK {
        up_and_down(Links::across_hosts(layout, me, shape, radix(shape)))
    } else {
        match Links::on_host(layout, me, shape, radix(shape)) {
            links @ Links { parent: Some(_), .. } => up_and_down(links),
            links => recursive_doubling(links, shape, layout.group_of(me), hosts, |group| {
                layout.group(group).rank(0)
            }),
        }
    }
}

/// For the root of the tree `links`, which is at `index` among `count` such roots. Those beyond a
/// power of two become children of the others.
fn recursive_doubling(
    mut links: Links,
    shape: Shape,
    index: u32,
    count: u32,
    rank_of: impl Fn(u32) -> u32,
) -> Vec<Stage> {
    let swapping = 1 << count.ilog2();
    links.parent = index.checked_sub(swapping).map(&rank_of);
    links.children.extend((index + swapping < count).then(|| rank_of(index + swapping)));

    let (first, mut held) = up(&links, rank_of(index), shape);
    let mut stages = vec![first];
    if links.parent.is_none() {
        for partner in doublings(swapping).map(|distance| rank_of(index ^ distance)) {
            stages.push(swap(std::mem::replace(&mut held, Dest), [partner], [partner]));
        }
    }
    stages.push(down(&links, Dest.block(0)));
    stages
}
