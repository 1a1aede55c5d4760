//! Schedules with a block for each rank: scatter, gather and exchange.
//!
//! Small blocks travel together, in a logarithmic number of steps. Bulk ones go straight to where
//! they belong, so that each byte is moved once.

use std::ops::Range;

use super::combining::doublings;
use super::tree::Node;
use crate::coll::plan::Area::{self, Dest, Source, Temp};
use crate::coll::plan::{Flow, Span, Stage};

const RADIX: u32 = 8;

/// `positions`, counted round the team from `origin`, as one or two runs that do not wrap. Each
/// comes with the position that it starts at.
fn runs(positions: Range<u32>, origin: u32, size: u32) -> impl Iterator<Item = (u32, Range<u32>)> {
    let wrap = (size - origin).clamp(positions.start, positions.end);
    let parts = [positions.start..wrap, wrap..positions.end].into_iter().filter(|part| !part.is_empty());
    parts.map(move |part| {
        let first = (part.start + origin) % size;
        (part.start, first..first + part.len() as u32)
    })
}

/// Collects blocks up a tree. `single` is the area with a rank's own block, `whole` the root's array.
fn collect(size: u32, me: u32, root: u32, radix: u32, [single, whole]: [Area; 2]) -> Vec<Stage> {
    let position = (me + size - root) % size;
    let node = Node::new(position, size, radix);
    let is_leaf = node.parent.is_some() && node.children.is_empty();
    let place = |(at, ranks): (u32, Range<u32>)| match node.parent {
        None => whole.blocks(ranks.start, ranks.len() as u32),
        Some(_) if is_leaf => single.block(0),
        Some(_) => Temp.blocks(at - position, ranks.len() as u32),
    };
    let hops = |subtree: &Range<u32>, peer: u32| {
        runs(subtree.clone(), root, size).map(move |run| place(run).with((peer + root) % size))
    };
    let own = (!is_leaf).then(|| (single.block(0), place((position, me..me + 1))));
    let receives = node.children.iter().flat_map(|child| hops(child, child.start));
    let sends = node.parent.into_iter().flat_map(|parent| hops(&node.subtree, parent));
    vec![
        Stage::copying(own.into_iter().collect()),
        Stage::new(Flow::Independent, receives.collect(), Vec::new()),
        Stage::new(Flow::Independent, Vec::new(), sends.collect()),
    ]
}

pub fn gather(size: u32, me: u32, root: u32, bulk: bool) -> Vec<Stage> {
    if !bulk || size <= RADIX {
        return collect(size, me, root, RADIX, [Source, Dest]);
    }
    // The root invites a few senders at a time, or it would have to hold everyone's early data.
    let invitation = |peer| Source.blocks(0, 0).with(peer);
    let rank_at = |position| (position + root) % size;
    if me != root {
        let waits = (me + size - root) % size > RADIX;
        return vec![
            Stage::new(Flow::Independent, waits.then(|| invitation(root)).into_iter().collect(), Vec::new()),
            Stage::new(Flow::Independent, Vec::new(), vec![Source.block(0).with(root)]),
        ];
    }
    let mut stages = vec![Stage::copying(vec![(Source.block(0), Dest.block(me))])];
    stages.extend((1..size).map(|position| {
        let next = (position + RADIX < size).then(|| invitation(rank_at(position + RADIX)));
        let sender = rank_at(position);
        Stage::new(Flow::Independent, vec![Dest.block(sender).with(sender)], next.into_iter().collect())
    }));
    stages
}

/// A gather, run backwards.
pub fn scatter(size: u32, me: u32, root: u32, bulk: bool) -> Vec<Stage> {
    let forwards = collect(size, me, root, if bulk { size } else { RADIX }, [Dest, Source]);
    let reverse = |Stage { copies, receives, sends, flow }| {
        let copies = copies.into_iter().map(|(from, to)| (to, from)).collect();
        Stage { copies, receives: sends, sends: receives, flow }
    };
    forwards.into_iter().rev().map(reverse).collect()
}

/// Each step doubles the run of blocks that a rank holds, which starts with its own.
pub fn gather_all(size: u32, me: u32) -> Vec<Stage> {
    let mut stages = vec![Stage::copying(vec![(Source.block(0), Dest.block(me))])];
    for held in doublings(size) {
        let hops = |owner, peer| {
            let blocks = runs(0..held.min(size - held), owner, size);
            blocks.map(|(_, ranks)| Dest.blocks(ranks.start, ranks.len() as u32).with(peer)).collect()
        };
        let (ahead, behind) = ((me + held) % size, (me + size - held) % size);
        stages.push(Stage::new(Flow::Independent, hops(ahead, ahead), hops(me, behind)));
    }
    stages
}

pub fn exchange(size: u32, me: u32, bulk: bool) -> Vec<Stage> {
    if !bulk && size > RADIX {
        return bruck_exchange(size, me);
    }
    let distances: Vec<u32> = (1..size).collect();
    let batches = distances.chunks(RADIX as usize).map(|batch| {
        let hop = |area: Area, peer: u32| area.block(peer % size).with(peer % size);
        let receives = batch.iter().map(|distance| hop(Dest, me + size - distance)).collect();
        let sends = batch.iter().map(|distance| hop(Source, me + distance)).collect();
        Stage::new(Flow::Independent, receives, sends)
    });
    [Stage::copying(vec![(Source.block(me), Dest.block(me))])].into_iter().chain(batches).collect()
}

/// Bruck's algorithm. Block `i` of the temporary has `i` ranks to travel, and makes one hop for each
/// bit of that. After those blocks come two half-size areas, for packing what leaves and arrives.
fn bruck_exchange(size: u32, me: u32) -> Vec<Stage> {
    let (leaving, arriving) = (size, size + size / 2);
    let rotate = |(at, ranks): (u32, Range<u32>)| {
        (Source.blocks(ranks.start, ranks.len() as u32), Temp.blocks(at, ranks.len() as u32))
    };
    let mut copies: Vec<(Span, Span)> = runs(0..size, me, size).map(rotate).collect();
    let mut stages = Vec::new();
    for hop in doublings(size) {
        let (mut packed, mut unpacking) = (0, Vec::new());
        for first in (hop..size).step_by(2 * hop as usize) {
            let count = hop.min(size - first);
            copies.push((Temp.blocks(first, count), Temp.blocks(leaving + packed, count)));
            unpacking.push((Temp.blocks(arriving + packed, count), Temp.blocks(first, count)));
            packed += count;
        }
        stages.push(Stage {
            copies: std::mem::replace(&mut copies, unpacking),
            receives: vec![Temp.blocks(arriving, packed).with((me + size - hop) % size)],
            sends: vec![Temp.blocks(leaving, packed).with((me + hop) % size)],
            flow: Flow::Independent,
        });
    }
    copies.extend(
        (0..size).map(|travelled| (Temp.block(travelled), Dest.block((me + size - travelled) % size))),
    );
    stages.push(Stage::copying(copies));
    stages
}
