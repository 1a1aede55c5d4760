//! Boards: how the members of a team on one host pass a few words around without messages.
//!
//! Each member has a ring of cache lines in shared memory, which only it writes. The members go
//! through turns together. In a turn a member may post one note, and read the notes of the others.
//! A board's count of turns never goes back, so it needs no clearing between one team and the next.

use std::ops::Range;

// The models supply their own.
use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicBool, AtomicU32, AtomicU64};
use super::{Peer, RING, prefetch_for_write};

/// A member shows how many turns it has ended once in this many.
const REPORT_INTERVAL: u64 = RING.div_ceil(4) as u64;
const LINE_WORDS: usize = 8;
/// Lines lie two apart, because processors fetch them in pairs.
const STRIDE: usize = 2 * LINE_WORDS;

/// A ring, and then the number of turns that its owner has reported as ended.
pub type Page = [AtomicU64; (RING + 2) * STRIDE];

/// What a line holds after its turn and its signature.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Note(pub [u64; LINE_WORDS - 2]);

pub const NOTE_BYTES: usize = (LINE_WORDS - 2) * size_of::<u64>();

#[inline]
fn line(page: &Page, turn: u64) -> &[AtomicU64; LINE_WORDS] {
    &page.as_chunks().0[turn as usize % RING * (STRIDE / LINE_WORDS)]
}

#[inline]
pub(super) fn turns_ended(page: &Page) -> &AtomicU64 {
    &page[RING * STRIDE]
}

/// One member's view. One thread uses it at a time: the caller of a collective, or else, while
/// `queued` is set, whichever thread runs the team's queue.
pub struct Board {
    /// By index: a member's place among those on this host, in team order.
    pages: Box<[&'static Page]>,
    own: &'static Page,
    /// Nothing at this member's own index.
    peers: Box<[Option<&'static Peer>]>,
    pub my_index: u32,
    /// A member never reads back what it shows the others: they may have taken the line away.
    turn: AtomicU64,
    has_posted: AtomicBool,
    /// The first turn whose line is not known to be free.
    limit: AtomicU64,
    pub queued: AtomicBool,
    /// How many more collectives are to start without spinning for their peers.
    pub spins_to_skip: AtomicU32,
}

impl Board {
    /// No page has been used beyond `first_turn`.
    pub fn new(
        my_index: u32,
        pages: Box<[&'static Page]>,
        peers: Box<[Option<&'static Peer>]>,
        first_turn: u64,
    ) -> Self {
        let board = Self {
            own: pages[my_index as usize],
            pages,
            peers,
            my_index,
            turn: AtomicU64::new(first_turn),
            has_posted: AtomicBool::new(false),
            limit: AtomicU64::new(first_turn + RING as u64),
            queued: AtomicBool::new(false),
            spins_to_skip: AtomicU32::new(0),
        };
        board.report();
        board
    }

    #[inline]
    pub fn everyone(&self) -> Range<u32> {
        0..self.pages.len() as u32
    }

    /// Tells the others that this member has read all that it will of the turns so far.
    #[inline]
    pub(super) fn report(&self) {
        // Release "read".
        turns_ended(self.own).store(self.turn(), Release);
    }

    /// Whether every member has reported as many turns as this one has ended.
    pub(super) fn is_read(&self) -> bool {
        self.slowest().1 >= self.turn()
    }

    /// It changes whenever the others have something new to see.
    #[cfg(test)]
    pub fn state(&self) -> (u64, bool) {
        (self.turn(), self.has_posted.load(Relaxed))
    }

    #[inline]
    fn turn(&self) -> u64 {
        self.turn.load(Relaxed)
    }

    /// The member that has reported the fewest turns, and how many.
    #[inline(never)]
    fn slowest(&self) -> (u32, u64) {
        // Acquire "read": pairs with `report`.
        let counts = (0..).zip(self.pages.iter().map(|page| turns_ended(page).load(Acquire)));
        counts.min_by_key(|&(_, count)| count).expect("a team has a member")
    }

    /// Posts this turn's note, unless that is done. The error is a member that is too far behind.
    #[inline(always)]
    pub fn post(&self, signature: u32, note: &Note, readers: &Range<u32>) -> Result<(), u32> {
        if self.has_posted.load(Relaxed) {
            return Ok(());
        }
        let turn = self.turn();
        if turn >= self.limit.load(Relaxed) {
            let (slowest, ended) = self.slowest();
            if turn >= ended + RING as u64 {
                return Err(slowest);
            }
            self.limit.store(ended + RING as u64, Relaxed);
        }
        let [tag, signed, words @ ..] = line(self.own, turn);
        // With no call among these stores, a reader that polls the line has no time to take it back.
        for (cell, word) in words.iter().zip(&note.0) {
            cell.store(*word, Relaxed);
        }
        signed.store(signature.into(), Relaxed);
        // Release "posted": pairs with `has_posted`.
        tag.store(turn + 1, Release);
        self.has_posted.store(true, Relaxed);
        if readers.len() == 1
            && let Some(reader) = self.peers[readers.start as usize]
        {
            reader.wake();
        }
        Ok(())
    }

    /// Starts to take the next turn's line from its readers. Any sooner than the end of this turn's
    /// wait, and a member that is ahead would take it back before it is written.
    #[inline]
    pub fn expect_to_post(&self) {
        prefetch_for_write(std::ptr::from_ref(line(self.own, self.turn() + 1)).cast());
    }

    /// Whether another member has posted in this turn.
    #[inline(always)]
    pub fn has_posted(&self, index: u32) -> bool {
        let turn = self.turn();
        // Acquire "posted".
        line(self.pages[index as usize], turn)[0].load(Acquire) == turn + 1
    }

    /// The signature and the note of a member that has posted in this turn.
    #[inline(always)]
    pub fn read(&self, index: u32) -> (u32, Note) {
        let [_, signed, words @ ..] = line(self.pages[index as usize], self.turn());
        (signed.load(Relaxed) as u32, Note(words.each_ref().map(|word| word.load(Relaxed))))
    }

    /// The `readers` of this turn's note, if several, are roused now rather than at the post, since
    /// few posts let them go on.
    #[inline(always)]
    pub fn end_turn(&self, readers: &Range<u32>) {
        let ended = self.turn() + 1;
        self.turn.store(ended, Relaxed);
        self.has_posted.store(false, Relaxed);
        let reports = ended.is_multiple_of(REPORT_INTERVAL);
        if reports {
            self.report();
        }
        if reports || readers.len() > 1 {
            self.peers.iter().flatten().for_each(|peer| peer.wake());
        }
    }
}
