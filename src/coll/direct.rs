//! The part of a small collective that happens on a team's board, at one cache line for each rank.
//!
//! A few ranks on one host finish in one step: each posts its block, and reads those that it needs.
//! Otherwise each host has a *leader*. It reduces what its neighbours post, carries out the plan
//! between hosts, and posts the result for them.

use std::hint::spin_loop;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::data::Workspace;
use super::plan::Area;
use super::schedule::{self, Pattern};
use super::task::Task;
use crate::team::{Board, Note};

/// Beyond this many, two steps through a leader are faster than everyone reading everyone.
const MOST_IN_ONE_STEP: u32 = 32;
/// How long a call waits for its peers before it settles for an event: about a microsecond. Ranks
/// that arrive together then need no event, no lock and no poll.
const SPINS: u32 = 48;
/// After that has failed, this many calls do not try it.
const SPINS_SKIPPED: u32 = 15;

/// What a rank that does not lead has to do. The ranges are indices on the board.
pub struct Part {
    /// Who reads this rank's note. It posts none if nobody does.
    readers: Range<u32>,
    /// Whose notes it reduces into its destination.
    authors: Range<u32>,
}

/// Nothing for a leader.
#[inline(always)]
pub fn part_of(board: &Board, task: &Task) -> Option<Part> {
    let (pattern, root, everyone) = (task.shape.pattern, task.shape.root, board.everyone());
    let on_one_host = everyone.end == task.team.size;
    if on_one_host
        && everyone.end <= MOST_IN_ONE_STEP
        && matches!(pattern, Pattern::Barrier | Pattern::ReduceAll)
    {
        return Some(Part { readers: everyone.clone(), authors: everyone });
    }
    let leader = if on_one_host { root } else { task.team.neighbours().index_of(root).unwrap_or(0) };
    let (nobody, the_leader) = (0..0, leader..leader + 1);
    let (readers, authors) = match (pattern, board.my_index == leader) {
        (Pattern::Broadcast, true) if on_one_host => (everyone, the_leader),
        (Pattern::Reduce, true) if on_one_host => (nobody, everyone),
        (_, true) => return None,
        (Pattern::Broadcast, false) => (nobody, the_leader),
        (Pattern::Reduce, false) => (the_leader, nobody),
        (_, false) => (the_leader.clone(), the_leader),
    };
    Some(Part { readers, authors })
}

/// Reduces the notes of `authors` into `area`, if they are all posted within `spins`. Every error in
/// this file is the index of a member to wait for, after which the call is made again.
///
/// # Safety
/// Unless there are no authors, this rank has a block in `area`. If it is an author, it has a source.
#[inline(always)]
unsafe fn reduce(
    (board, task): (&Board, &Task),
    authors: Range<u32>,
    (workspace, area): (&mut Workspace, Area),
    mut spins: u32,
) -> Result<(), u32> {
    let me = board.my_index;
    for author in authors.clone().filter(|&author| author != me) {
        while !board.has_posted(author) {
            spins = spins.checked_sub(1).ok_or(author)?;
            spin_loop();
        }
    }
    board.expect_to_post();
    let mut mine = Note::default();
    if authors.contains(&me) {
        // SAFETY: the caller vouches for the source.
        mine = unsafe { task.buffers.note_of(workspace, Area::Source) };
    }
    // SAFETY: and for the area.
    unsafe {
        task.buffers.fold_into(
            workspace,
            area,
            authors,
            #[inline(always)]
            |author| {
                if author == me {
                    return mine;
                }
                let (signature, note) = board.read(author);
                task.check_signature(|| task.team.neighbours().rank(author), signature);
                note
            },
        );
    }
    Ok(())
}

impl Part {
    /// Takes the task that this is a part of as far as it can go in `spins`.
    #[inline(always)]
    pub fn advance(self, board: &Board, task: &Task, spins: u32) -> Result<(), u32> {
        let workspace = &mut Workspace::default();
        // SAFETY: `part_of` has only ranks with a source post, and only those with a destination read.
        unsafe {
            if !self.readers.is_empty() {
                board.post(task.signature, &task.buffers.note_of(workspace, Area::Source), &self.readers)?;
            }
            reduce((board, task), self.authors, (workspace, Area::Dest), spins)?;
        }
        board.end_turn(&self.readers);
        Ok(())
    }
}

/// What a leader does before its plan.
pub fn collect(board: &Board, task: &Task, workspace: &mut Workspace) -> Result<(), u32> {
    if task.shape.pattern == Pattern::Broadcast {
        return Ok(());
    }
    workspace.temp.reserve(task.buffers.block);
    let area = schedule::sum_area(task.shape, task.team.rank);
    // SAFETY: in the other patterns every rank has a source, and that area is where its sum belongs.
    unsafe { reduce((board, task), board.everyone(), (workspace, area), 0) }
}

/// What a leader does after its plan.
pub fn publish(board: &Board, task: &Task, workspace: &mut Workspace) -> Result<(), u32> {
    let readers = if task.shape.pattern == Pattern::Reduce { 0..0 } else { board.everyone() };
    if !readers.is_empty() {
        // SAFETY: in the other patterns, the plan has left the result at every leader's destination.
        board.post(task.signature, &unsafe { task.buffers.note_of(workspace, Area::Dest) }, &readers)?;
    }
    board.end_turn(&readers);
    Ok(())
}

/// Tries to finish a new task inside its call, which needs nothing to be ahead of it.
#[inline(always)]
pub fn try_at_once(task: &Task) -> bool {
    // Acquire: pairs with the store by the thread that emptied the queue.
    let Some(board) = task.board.filter(|board| !board.queued.load(Acquire)) else { return false };
    let Some(part) = part_of(board, task) else { return false };
    let to_skip = board.spins_to_skip.load(Relaxed);
    let finished = part.advance(board, task, if to_skip == 0 { SPINS } else { 0 }).is_ok();
    if !finished {
        board.spins_to_skip.store(to_skip.checked_sub(1).unwrap_or(SPINS_SKIPPED), Relaxed);
    }
    finished
}
