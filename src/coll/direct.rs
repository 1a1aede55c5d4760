//! Small collectives on a team's board: one step, and one cache-line transfer from each rank.

use std::hint::spin_loop;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::schedule::Pattern;
use super::task::Task;
use crate::team::{Board, NOTE_BYTES, Note};

/// How long a call waits for its peers before it settles for an event: about a microsecond. Ranks
/// that arrive together then need no event, no lock and no poll.
const SPINS: u32 = 48;
/// After that has failed, this many calls do not try it.
const SPINS_SKIPPED: u32 = 15;

/// The board, if `task` is one that runs there. Every member decides alike.
#[inline(always)]
pub fn board_for(task: &Task) -> Option<&'static Board> {
    let suits = matches!(
        task.shape.pattern,
        Pattern::Barrier | Pattern::Broadcast | Pattern::Reduce | Pattern::ReduceAll
    );
    task.team.board.as_ref().filter(|_| suits && task.buffers.block <= NOTE_BYTES)
}

/// Whether this rank posts, and the ranks whose notes it reads.
#[inline(always)]
fn roles(task: &Task) -> (bool, Range<u32>) {
    let (root, me) = (task.shape.root, task.team.rank);
    match task.shape.pattern {
        Pattern::Broadcast => (me == root, root..root + 1),
        Pattern::Reduce if me != root => (true, 0..0),
        _ => (true, 0..task.team.size),
    }
}

/// Takes the task as far as it can go in `spins`. It may be called again after an error, which is
/// the member that it waits for.
#[inline(always)]
pub fn advance(board: &Board, task: &Task, mut spins: u32) -> Result<(), u32> {
    let (posts, authors) = roles(task);
    let me = task.team.rank;
    let mine = if posts { task.buffers.source_note() } else { Note::default() };
    if posts {
        board.post(task.signature, &mine)?;
    }
    for author in authors.clone().filter(|&author| author != me) {
        while !board.has_posted(author) {
            spins = spins.checked_sub(1).ok_or(author)?;
            spin_loop();
        }
    }
    board.expect_to_post();
    // From the right, as an operator overwrites its right operand. Every rank gets the same bits.
    task.buffers.fold_into_dest(authors.rev().map(|author| {
        if author == me {
            return mine;
        }
        let (signature, note) = board.read(author);
        task.check_signature(author, signature);
        note
    }));
    board.end_turn();
    Ok(())
}

/// Tries to finish a new task inside its call, which needs nothing to be ahead of it.
#[inline(always)]
pub fn try_at_once(task: &Task) -> bool {
    // Acquire: pairs with the store by the thread that emptied the queue.
    let Some(board) = board_for(task).filter(|board| !board.queued.load(Acquire)) else { return false };
    let to_skip = board.spins_to_skip.load(Relaxed);
    let finished = advance(board, task, if to_skip == 0 { SPINS } else { 0 }).is_ok();
    if !finished {
        board.spins_to_skip.store(to_skip.checked_sub(1).unwrap_or(SPINS_SKIPPED), Relaxed);
    }
    finished
}
