//! Counting the pieces of an operation that are still under way.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The number of [`Ticket`]s that have not been completed.
#[derive(Default)]
#[repr(transparent)]
pub struct Counter(AtomicUsize);

impl Counter {
    /// Counters are pooled and never freed, so a late ticket cannot touch freed memory.
    #[inline]
    pub fn ticket(&'static self) -> Ticket {
        self.0.fetch_add(1, Relaxed);
        Ticket(self)
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        // Acquire: pairs with `Ticket::complete`, so the operation's results are visible.
        self.0.load(Acquire) == 0
    }
}

/// One unfinished piece of an operation. Any thread may complete it.
#[must_use = "the operation never completes unless its ticket does"]
pub struct Ticket(&'static Counter);

impl Ticket {
    #[inline]
    pub fn complete(self) {
        self.0.0.fetch_sub(1, Release);
    }

    /// Another ticket of the same operation, for work that splits into pieces.
    #[inline]
    pub fn split(&self) -> Self {
        self.0.ticket()
    }

    /// A form that can travel in a request and come back in the reply.
    #[inline]
    pub fn into_bits(self) -> u64 {
        std::ptr::from_ref(self.0) as u64
    }

    /// # Safety
    /// `bits` came from [`Ticket::into_bits`] in this process, and is redeemed once.
    #[inline]
    pub unsafe fn from_bits(bits: u64) -> Self {
        // SAFETY: the caller vouches that this is the address of a counter that is never freed.
        Self(unsafe { &*(bits as *const Counter) })
    }
}
