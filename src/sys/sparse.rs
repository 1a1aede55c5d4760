//! A table by rank that costs memory only where it has been filled in.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{
    AtomicPtr,
    Ordering::{AcqRel, Acquire},
};

/// A large zeroed block comes straight from the kernel, which commits a page when it is first written.
pub struct Sparse<T: Sync + 'static>(Box<[AtomicPtr<T>]>);

impl<T: Sync> Sparse<T> {
    pub fn new(len: usize) -> Self {
        Self(bytemuck::zeroed_slice_box(len))
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&'static T> {
        // SAFETY: an entry is null, or a value that is never changed or freed.
        unsafe { self.0.get(index)?.load(Acquire).as_ref() }
    }

    /// Returns the entry, which is `value` for the life of the process unless there was one already.
    pub fn insert(&self, index: usize, value: T) -> &'static T {
        let new = Box::into_raw(Box::new(value));
        // SAFETY: as in `get`. A value that lost the race has been seen by nobody.
        unsafe {
            match self.0[index].compare_exchange(ptr::null_mut(), new, AcqRel, Acquire) {
                Ok(_) => &*new,
                Err(earlier) => {
                    drop(Box::from_raw(new));
                    &*earlier
                }
            }
        }
    }
}
