//! Keeping clients away from inlined tables whose layout they do not know.
//!
//! A client calls the library for any rank that a table's `_count` does not cover, and follows no
//! pointer in the table before that test. So a count of 0 closes a table, whatever else it holds.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::Release};

use parking_lot::Mutex;

/// The addresses of the open tables' counts, or none once tables are closed for good.
static OPEN: Mutex<Option<BTreeSet<usize>>> = Mutex::new(Some(BTreeSet::new()));

/// Lets clients use the first `entries` of a table that is filled in, unless tables are closed.
///
/// # Safety
/// `count` stays valid until it is passed to [`forget`], and only this module writes to it.
pub unsafe fn open(count: *mut u32, entries: usize) {
    if let Some(open) = &mut *OPEN.lock() {
        open.insert(count as usize);
        // SAFETY: the caller vouches for the pointer.
        unsafe { AtomicU32::from_ptr(count) }.store(entries as u32, Release);
    }
}

/// For a table that is about to be freed.
pub fn forget(count: *mut u32) {
    if let Some(open) = &mut *OPEN.lock() {
        open.remove(&(count as usize));
    }
}

/// Closes the tables that exist as well as later ones, since `dlopen` may load a client at any time.
pub fn close_all() {
    let mut open = OPEN.lock();
    for count in open.take().into_iter().flatten() {
        // SAFETY: it has not been forgotten, and cannot be while the lock is held.
        unsafe { AtomicU32::from_ptr(count as *mut u32) }.store(0, Release);
    }
}
