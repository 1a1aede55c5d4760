//! A message between Prepare and Commit, as its thread keeps it.

use crate::topology::Rank;
use crate::transport::{Category, shm};

/// What the client asks for.
pub struct Terms {
    /// [`Category::Medium`] or [`Category::Long`].
    pub category: Category,
    /// The client's own source, if it does not want one from us.
    pub client_buffer: Option<*const u8>,
    pub least: usize,
    pub most: usize,
    pub arg_count: usize,
    /// Handed back by Commit.
    pub cookie: usize,
}

pub(super) struct Draft {
    pub to: Rank,
    pub terms: Terms,
    pub address: *const u8,
    pub size: usize,
    pub reserved: Option<(&'static shm::Peer, shm::Buffer)>,
    pub staging: Option<Vec<u128>>,
}

/// Also for a thread that ends with a request prepared: the pool has few of the largest buffers.
impl Drop for Draft {
    fn drop(&mut self) {
        if let Some((_, buffer)) = self.reserved.take() {
            buffer.free();
        }
    }
}
