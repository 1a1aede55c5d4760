//! One collective on one rank, and how its hops are cut into messages.

use std::ops::Range;

use super::data::Buffers;
use super::plan::Hop;
use super::schedule::{Pattern, Shape};
use crate::error::fatal;
use crate::team::{Board, NOTE_BYTES, Team};
use crate::topology::{Call, Rank};
use crate::transport::{MAX_MEDIUM, Ticket};

/// From this block size on, schedules save bytes rather than steps.
pub const BULK: usize = 2048;
/// Up to this many bytes, an array with a block for each rank costs less to copy than to send.
const SHORT_ARRAY: usize = 16 << 10;

pub struct Task {
    pub call: Call,
    pub team: &'static Team,
    pub shape: Shape,
    pub buffers: Buffers,
    /// The team's, if this task uses it in place of messages within the host.
    pub board: Option<&'static Board>,
    /// The bytes of a hop that pass through a pipeline as one: a whole number of elements.
    chunk: usize,
    /// A digest of the arguments that all ranks must agree on. Every message carries it.
    pub signature: u32,
    pub done: Option<Ticket>,
}

/// What each [`Pattern`] is called. The pattern is the low bits of a signature.
const NAMES: [&str; 8] =
    ["barrier", "broadcast", "reduce", "reduce_all", "scatter", "gather", "gather_all", "exchange"];

impl Pattern {
    pub(super) fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

/// On one host, a small chunk lets the receiver start while the sender still copies. On the network
/// each message costs a system call.
#[inline(always)]
fn chunk_size(team: &Team, block: usize, element: usize) -> usize {
    let ideal =
        if team.layout.group_count() > 1 { MAX_MEDIUM } else { (block / 8).clamp(4096, MAX_MEDIUM / 2) };
    if element.is_power_of_two() && element <= ideal {
        ideal & !(element - 1)
    } else {
        (ideal / element).max(1) * element
    }
}

impl Task {
    #[inline(always)]
    pub fn new(call: Call, team: &'static Team, pattern: Pattern, root: u32, buffers: Buffers) -> Self {
        let block = buffers.block;
        let (element, commutative) = buffers.reduction.map_or((1, true), |it| (it.element, it.commutative));
        // Two ranks cannot swap elements that are larger than a sender may be ahead.
        let in_order = !commutative || element > MAX_MEDIUM;
        let arguments =
            block as u64 ^ u64::from(root) << 40 ^ (element as u64) << 24 ^ u64::from(in_order) << 63;
        let digest = (arguments.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        let fits_board =
            matches!(pattern, Pattern::Barrier | Pattern::Broadcast | Pattern::Reduce | Pattern::ReduceAll)
                && block <= NOTE_BYTES
                && (!in_order || team.layout.group_count() == 1);
        let board = team.board.as_ref().filter(|_| fits_board);
        let short_array = block.max(1).saturating_mul(team.size as usize) <= SHORT_ARRAY;
        Self {
            call,
            team,
            shape: Shape {
                pattern,
                root,
                bulk: block >= BULK,
                short_array,
                in_order,
                on_board: board.is_some(),
            },
            buffers,
            board,
            chunk: chunk_size(team, block, element),
            signature: digest & !(NAMES.len() as u32 - 1) | pattern as u32,
            done: None,
        }
    }

    /// Ends the job unless what a `peer` sent with `signature` is for this collective.
    #[inline(always)]
    pub fn check_signature(&self, peer: impl FnOnce() -> u32, signature: u32) {
        if signature != self.signature {
            refuse(self.call, self.shape.pattern, self.team.address_of(peer()).job_rank, signature);
        }
    }
}

#[cold]
#[inline(never)]
fn refuse(call: Call, pattern: Pattern, peer: Rank, signature: u32) -> ! {
    let (mine, theirs) = (pattern.name(), NAMES[signature as usize % NAMES.len()]);
    let difference = match pattern {
        _ if mine != theirs => format!("called {theirs} where this rank called {mine}"),
        Pattern::Barrier => "entered the other kind of barrier (gasnet_barrier or gex_Coll_BarrierNB)".into(),
        _ => format!("called {mine} with another root, length or type than this rank"),
    };
    fatal!("{call}: rank {peer} {difference}: a team's members must make the same collective calls in order")
}

/// A place in a list of hops. It visits the first chunk of each, then the second, and so on.
#[derive(Default)]
pub struct Cursor {
    index: usize,
    chunk_start: usize,
    /// Not 0 only in an element that is too large for one message.
    within: usize,
    has_next_chunk: bool,
}

impl Cursor {
    /// The next message: its hop, and its bytes in that. An empty hop is one message.
    pub fn next<'a>(&self, hops: &'a [Hop], task: &Task) -> Option<(&'a Hop, Range<usize>)> {
        let hop = hops.get(self.index)?;
        let start = self.chunk_start + self.within;
        let chunk_end = task.buffers.len_of(hop.span).min(self.chunk_start + task.chunk);
        Some((hop, start..chunk_end.min(start + MAX_MEDIUM)))
    }

    /// Moves past the next message, which ends at `end`.
    pub fn pass(&mut self, hops: &[Hop], task: &Task, end: usize) {
        let len_at = |index: usize| task.buffers.len_of(hops[index].span);
        if end < len_at(self.index) {
            if end < self.chunk_start + task.chunk {
                self.within = end - self.chunk_start;
                return;
            }
            self.has_next_chunk = true;
        }
        self.within = 0;
        loop {
            self.index += 1;
            if self.index == hops.len() {
                if !std::mem::take(&mut self.has_next_chunk) {
                    return;
                }
                (self.index, self.chunk_start) = (0, self.chunk_start + task.chunk);
            }
            if self.chunk_start == 0 || len_at(self.index) > self.chunk_start {
                return;
            }
        }
    }

    pub fn is_done(&self, hops: &[Hop]) -> bool {
        self.index == hops.len()
    }

    /// Whether this cursor has finished the chunk that `other` is in.
    pub fn is_ahead_of(&self, hops: &[Hop], other: &Self) -> bool {
        self.is_done(hops) || self.chunk_start > other.chunk_start
    }
}
