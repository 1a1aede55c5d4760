//! Which of a rank's pages of shared memory each team's board lies on.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Team;
use super::board::{Board, Page, turns_ended};
use crate::config::settings::core::RMA_OVER_AM;
use crate::topology::{self, Rank};
use crate::transport::{self, shm::Notices};

const PAGES: usize = size_of::<Notices>() / size_of::<Page>();
/// One member reads every other's line, so beyond this a tree is faster.
const MOST_MEMBERS: u32 = 512;

enum Tenant {
    Nobody,
    Team,
    /// The team is destroyed here, but its other members may still be reading.
    Departed(Box<Board>),
}

static TENANTS: Mutex<[Tenant; PAGES]> = Mutex::new([const { Tenant::Nobody }; PAGES]);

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
            Tenant::Departed(board) => board.is_read(),
        })?;
        tenants[page] = Tenant::Team;
        let own = Self { page, turn: 0 }.find(topology::get().rank)?;
        Some(Self { page, turn: turns_ended(own).load(Relaxed) })
    }
}

impl Team {
    /// Gives the team a board on each host, or on none. `offer_of` gives each member's offer by its
    /// rank in the team, so every member decides alike.
    pub fn open_board(&mut self, offer_of: impl Fn(u32) -> Option<Offer>) {
        let Some(Offer { page, .. }) = offer_of(self.rank) else { return };
        let is_of_use = self.size == 1 || self.layout.group_count() < self.size;
        let fits = self.layout.groups().iter().all(|group| group.len <= MOST_MEMBERS);
        if !is_of_use || !fits || (0..self.size).any(|rank| offer_of(rank).is_none()) {
            TENANTS.lock()[page] = Tenant::Nobody;
            return;
        }
        let group = self.neighbours();
        let ranks = (0..group.len).map(|index| group.rank(index));
        let offers: Vec<_> =
            ranks.flat_map(|rank| Some((self.address_of(rank).job_rank, offer_of(rank)?))).collect();
        let board = Board::new(
            group.index_of(self.rank).expect("a rank is in its own group"),
            offers
                .iter()
                .map(|&(job_rank, offer)| offer.find(job_rank).expect("it is a neighbour"))
                .collect(),
            offers.iter().map(|&(job_rank, _)| transport::neighbour(job_rank)).collect(),
            offers.iter().map(|(_, offer)| offer.turn).max().unwrap_or(0),
        );
        (self.board, self.page) = (Some(board), page);
    }

    /// Gives this rank's page back, for when the others have finished with it.
    pub fn close_board(&mut self) {
        if let Some(board) = self.board.take() {
            board.report();
            TENANTS.lock()[self.page] = Tenant::Departed(Box::new(board));
        }
    }
}
