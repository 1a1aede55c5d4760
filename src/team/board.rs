//! Boards: how a small team on one host passes a few words around without messages.
//!
//! Each member has a ring of cache lines in shared memory, which only it writes. The team goes
//! through turns together. In a turn a member may post one note, and read the notes of the others.
//! A board's count of turns never goes back, so it needs no clearing between one team and the next.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use parking_lot::Mutex;

use crate::config::settings::core::RMA_OVER_AM;
use crate::sys::processor::prefetch_for_write;
use crate::topology::{self, Rank};
use crate::transport::{self, shm::Notices, shm::Peer};

/// Every member reads every other's line, so beyond this a tree is faster.
const MOST_MEMBERS: usize = 32;
/// How many turns a member can be ahead of the slowest.
const RING: usize = 32;
/// A member shows how many turns it has ended once in this many.
const REPORT_INTERVAL: u64 = RING as u64 / 4;
const LINE_WORDS: usize = 8;
/// Lines lie two apart, because processors fetch them in pairs.
const STRIDE: usize = 2 * LINE_WORDS;

/// A ring, and then the number of turns that its owner has reported as ended.
type Page = [AtomicU64; (RING + 2) * STRIDE];
const PAGES: usize = size_of::<Notices>() / size_of::<Page>();

/// What a line holds after its turn and its signature.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Note(pub [u64; LINE_WORDS - 2]);

pub const NOTE_BYTES: usize = (LINE_WORDS - 2) * size_of::<u64>();

#[inline(always)]
fn line(page: &Page, turn: u64) -> &[AtomicU64; LINE_WORDS] {
    &page.as_chunks().0[turn as usize % RING * (STRIDE / LINE_WORDS)]
}

#[inline(always)]
fn turns_ended(page: &Page) -> &AtomicU64 {
    &page[RING * STRIDE]
}

/// A page that a rank has set aside for a team that is being made.
#[derive(Clone, Copy, Default)]
pub struct Offer {
    pub page: usize,
    pub turn: u64,
}

impl Offer {
    /// The page, if `job_rank` is in this neighbourhood.
    fn find(self, job_rank: Rank) -> Option<&'static Page> {
        let index = topology::get().neighbourhood.members.binary_search(&job_rank).ok()?;
        transport::shared_memory("a team").notices(index).as_chunks().0.get(self.page)
    }

    /// Sets aside one of this rank's pages, if it has one left.
    pub fn reserve() -> Option<Self> {
        if *RMA_OVER_AM.get() {
            return None;
        }
        let mut tenants = TENANTS.lock();
        let page = tenants.iter().position(|tenant| match tenant {
            Tenant::Nobody => true,
            Tenant::Team => false,
            Tenant::Departed(board) => board.slowest().1 >= board.turn(),
        })?;
        tenants[page] = Tenant::Team;
        let own = Self { page, turn: 0 }.find(topology::get().rank)?;
        Some(Self { page, turn: turns_ended(own).load(Relaxed) })
    }
}

enum Tenant {
    Nobody,
    Team,
    /// The team is destroyed here, but its other members may still be reading.
    Departed(Board),
}

static TENANTS: Mutex<[Tenant; PAGES]> = Mutex::new([const { Tenant::Nobody }; PAGES]);

/// One member's view. One thread uses it at a time: the caller of a collective, or else, while
/// `queued` is set, whichever thread runs the team's queue.
pub struct Board {
    /// In team order.
    pages: Box<[&'static Page]>,
    own: &'static Page,
    own_number: usize,
    others: Box<[&'static Peer]>,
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
    /// A board for the team whose members made `offers`, if it can have one. Every member decides alike.
    pub fn open(me: u32, offers: &[(Rank, Option<Offer>)]) -> Option<Self> {
        let own_number = offers[me as usize].1?.page;
        let pages: Option<Box<[_]>> = offers.iter().map(|&(job_rank, offer)| offer?.find(job_rank)).collect();
        let Some(pages) = pages.filter(|pages| pages.len() <= MOST_MEMBERS) else {
            TENANTS.lock()[own_number] = Tenant::Nobody;
            return None;
        };
        let first_turn = offers.iter().filter_map(|&(_, offer)| Some(offer?.turn)).max()?;
        let own = pages[me as usize];
        turns_ended(own).store(first_turn, Release);
        Some(Self {
            pages,
            own,
            own_number,
            others: offers.iter().filter_map(|&(job_rank, _)| transport::neighbour(job_rank)).collect(),
            turn: AtomicU64::new(first_turn),
            has_posted: AtomicBool::new(false),
            limit: AtomicU64::new(first_turn + RING as u64),
            queued: AtomicBool::new(false),
            spins_to_skip: AtomicU32::new(0),
        })
    }

    /// Gives this rank's page back, for when the others have finished with it.
    pub fn close(self) {
        turns_ended(self.own).store(self.turn(), Release);
        let number = self.own_number;
        TENANTS.lock()[number] = Tenant::Departed(self);
    }

    #[inline(always)]
    fn turn(&self) -> u64 {
        self.turn.load(Relaxed)
    }

    /// The member that has reported the fewest turns, and how many.
    #[inline(never)]
    fn slowest(&self) -> (u32, u64) {
        // Acquire "read": pairs with `end_turn`.
        let counts = (0..).zip(self.pages.iter().map(|page| turns_ended(page).load(Acquire)));
        counts.min_by_key(|&(_, count)| count).expect("a team has a member")
    }

    /// Posts this turn's note, unless that is done. The error is a member that is too far behind.
    #[inline(always)]
    pub fn post(&self, signature: u32, note: &Note) -> Result<(), u32> {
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
        words.iter().zip(note.0).for_each(|(cell, word)| cell.store(word, Relaxed));
        signed.store(signature.into(), Relaxed);
        // Release "posted": pairs with `has_posted`.
        tag.store(turn + 1, Release);
        self.has_posted.store(true, Relaxed);
        Ok(())
    }

    /// Starts to take the next turn's line from its readers. Any sooner than the end of this turn's
    /// wait, and a member that is ahead would take it back before it is written.
    #[inline(always)]
    pub fn expect_to_post(&self) {
        prefetch_for_write(line(self.own, self.turn() + 1).as_ptr().cast());
    }

    /// Whether another member has posted in this turn.
    #[inline(always)]
    pub fn has_posted(&self, rank: u32) -> bool {
        let turn = self.turn();
        // Acquire "posted".
        line(self.pages[rank as usize], turn)[0].load(Acquire) == turn + 1
    }

    /// The signature and the note of a member that has posted in this turn.
    #[inline(always)]
    pub fn read(&self, rank: u32) -> (u32, Note) {
        let [_, signed, words @ ..] = line(self.pages[rank as usize], self.turn());
        (signed.load(Relaxed) as u32, Note(words.each_ref().map(|word| word.load(Relaxed))))
    }

    /// Sleepers are roused now rather than at each post, since few of those let them go on.
    #[inline(always)]
    pub fn end_turn(&self) {
        let ended = self.turn() + 1;
        self.turn.store(ended, Relaxed);
        self.has_posted.store(false, Relaxed);
        if ended.is_multiple_of(REPORT_INTERVAL) {
            // Release "read".
            turns_ended(self.own).store(ended, Release);
        }
        self.others.iter().for_each(|peer| peer.wake());
    }
}
