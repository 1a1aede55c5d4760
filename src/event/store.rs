//! The memory of events.
//!
//! It is never unmapped, so a ticket or a leaf can be a plain pointer. After a burst, the pages of
//! blocks that have fallen out of use go back to the system. They then read as zeros, which is an
//! event that is done.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;

use crate::error::fatal;
use crate::sys::memory::Mapping;
use crate::transport::Counter;

#[repr(align(64))]
pub struct Event {
    pub(super) pending: [Counter; 4],
    pub(super) latest_peer: AtomicU32,
}

/// A whole number of pages on every system. Blocks are aligned to it.
const BLOCK_BYTES: usize = 64 << 10;
const BLOCK_EVENTS: usize = BLOCK_BYTES / size_of::<Event>();
/// This many spare events keep their pages, so that steady traffic makes no system call.
const KEPT: usize = 8 * BLOCK_EVENTS;

struct Store {
    /// By the address of their block. The lowest is used first, which lets the others empty.
    spare: BTreeMap<usize, Vec<&'static Event>>,
    spare_count: usize,
    /// The addresses of blocks that have no pages.
    vacant: Vec<usize>,
}

static STORE: Mutex<Store> = Mutex::new(Store { spare: BTreeMap::new(), spare_count: 0, vacant: Vec::new() });

pub fn take() -> &'static Event {
    let mut store = STORE.lock();
    if store.spare_count == 0 {
        store.open_block();
    }
    store.spare_count -= 1;
    let mut lowest = store.spare.first_entry().expect("there is a spare event");
    let event = lowest.get_mut().pop().expect("no list is left empty");
    if lowest.get().is_empty() {
        lowest.remove();
    }
    event
}

/// Takes back events that are done.
pub fn recycle(events: impl IntoIterator<Item = &'static Event>) {
    let store = &mut *STORE.lock();
    for event in events {
        let block = std::ptr::from_ref(event) as usize & !(BLOCK_BYTES - 1);
        let spare = store.spare.entry(block).or_default();
        spare.push(event);
        store.spare_count += 1;
        if spare.len() == BLOCK_EVENTS && store.spare_count > KEPT {
            store.close_block(block);
        }
    }
}

impl Store {
    #[cold]
    fn open_block(&mut self) {
        const BLOCKS_AT_ONCE: usize = 16;
        if self.vacant.is_empty() {
            let mapping = Mapping::private((BLOCKS_AT_ONCE + 1) * BLOCK_BYTES)
                .unwrap_or_else(|error| fatal!("no memory is left for events: {error}"));
            let first = mapping.leak().next_multiple_of(BLOCK_BYTES);
            self.vacant.extend((first..).step_by(BLOCK_BYTES).take(BLOCKS_AT_ONCE));
        }
        let block = self.vacant.pop().expect("there is a vacant block");
        // SAFETY: the block is mapped for good, and events are atomics, for which any bits are valid.
        let events = unsafe { &*(block as *const [Event; BLOCK_EVENTS]) };
        self.spare.insert(block, events.iter().rev().collect());
        self.spare_count += BLOCK_EVENTS;
    }

    #[cold]
    fn close_block(&mut self, block: usize) {
        self.spare.remove(&block);
        self.spare_count -= BLOCK_EVENTS;
        self.vacant.push(block);
        // SAFETY: the block stays mapped, and holds only atomics. Failure leaves its pages in place.
        unsafe { libc::madvise(block as *mut _, BLOCK_BYTES, libc::MADV_DONTNEED) };
    }
}
