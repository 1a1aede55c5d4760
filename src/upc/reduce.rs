//! Reductions and prefix reductions over a block-cyclic array.
//!
//! Each thread folds its own runs of elements, all exchange the results, and those are folded in order.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;

use super::{Shared, collective, job, memory};
use crate::topology::{Call, Rank};
use crate::{coll, team};

/// Combines `count` elements into `total`, in order, and stores each step in `steps` unless that is null.
pub type Fold = unsafe extern "C" fn(
    context: *const c_void,
    total: *mut c_void,
    elements: *const c_void,
    count: usize,
    steps: *mut c_void,
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// The total goes to the destination.
    One,
    /// The total goes to the destination's offset in every thread.
    All,
    /// The destination has the source's block size, and each element gets the total so far.
    Prefixes,
}

pub struct Reduction {
    pub call: Call,
    pub dest: Shared,
    pub source: Shared,
    pub count: usize,
    /// In elements; 0 if indefinite.
    pub block_size: usize,
    pub element_size: usize,
    pub is_commutative: bool,
    pub delivery: Delivery,
    pub fold: Fold,
    pub context: *const c_void,
}

/// Consecutive elements of one thread, counted from the start of the first element's block.
struct Run {
    thread: Rank,
    elements: Range<usize>,
    /// The first one's index in the array, if the run is a single block.
    index: usize,
}

impl Reduction {
    fn phase(&self) -> usize {
        if self.block_size == 0 { 0 } else { self.source.phase() % self.block_size }
    }

    /// The array's blocks in order. Where order does not matter, one run for each thread.
    fn runs(&self, threads: usize) -> impl Iterator<Item = Run> {
        let block = if self.block_size == 0 { self.count.max(1) } else { self.block_size };
        let first = self.source.thread() as usize * block + self.phase();
        let end = first + self.count;
        let held_before = move |position: usize, thread: usize| {
            position / (block * threads) * block
                + (position % (block * threads)).saturating_sub(thread * block).min(block)
        };
        let merges = self.is_commutative && self.delivery != Delivery::Prefixes;
        let numbers = if merges { 0..threads } else { first / block..end.div_ceil(block) };
        let run = move |number: usize| {
            let (thread, start) = (number % threads, number * block);
            let (from, to) = if merges { (first, end) } else { (start.max(first), (start + block).min(end)) };
            Run {
                thread: thread as Rank,
                elements: held_before(from, thread)..held_before(to, thread),
                index: from - first,
            }
        };
        numbers.map(run).filter(|run| !run.elements.is_empty())
    }

    /// Where one of this thread's runs is.
    fn address(&self, run: &Run) -> *mut u8 {
        let offset = (self.source.offset() + run.elements.start * self.element_size)
            .wrapping_sub(self.phase() * self.element_size);
        job::get(self.call).own(self.call, Shared::new(0, offset), run.elements.len() * self.element_size)
    }

    /// Stores results from `index` on. Before UPC 1.3 the destination could have any thread and phase.
    fn store_prefixes(&self, index: usize, mut results: &[u8]) {
        let (block, size, threads) =
            (self.block_size, self.element_size, job::get(self.call).threads as usize);
        if block == 0 {
            return memory::write(self.call, self.dest.plus(index * size), results);
        }
        let phase = self.dest.phase() % block;
        let mut position = self.dest.thread() as usize * block + phase + index;
        while !results.is_empty() {
            let (piece, rest) = results.split_at(results.len().min((block - position % block) * size));
            let offset = self.dest.offset()
                + (position / (block * threads) * block + position % block) * size
                - phase * size;
            memory::write(self.call, Shared::new((position / block % threads) as Rank, offset), piece);
            (results, position) = (rest, position + piece.len() / size);
        }
    }

    /// An empty `total` starts as the first element.
    unsafe fn fold_into(
        &self,
        total: &mut Vec<u8>,
        mut elements: *const u8,
        mut count: usize,
        mut steps: *mut u8,
    ) {
        // SAFETY: the caller gives `count` elements, at least one, and null or room for as many steps.
        unsafe {
            if total.is_empty() {
                total.extend(std::slice::from_raw_parts(elements, self.element_size));
                if !steps.is_null() {
                    steps.copy_from(elements, self.element_size);
                    steps = steps.add(self.element_size);
                }
                (elements, count) = (elements.add(self.element_size), count - 1);
            }
            (self.fold)(self.context, total.as_mut_ptr().cast(), elements.cast(), count, steps.cast());
        }
    }

    /// # Safety
    /// `fold` is sound for `context` and for elements of `element_size` bytes at any alignment.
    pub unsafe fn run(&self, flags: i32) {
        let (call, job, nowhere) = (self.call, job::get(self.call), std::ptr::null_mut());
        let runs = || self.runs(job.threads as usize);
        collective::synchronized(call, flags, || {
            let (mut total, mut mine, mut steps) = (Vec::new(), Vec::new(), Vec::new());
            for run in runs().filter(|run| run.thread == job.me) {
                // SAFETY: the run's address has been checked.
                unsafe { self.fold_into(&mut total, self.address(&run), run.elements.len(), nowhere) };
                mine.append(&mut total);
            }
            let everyone = coll::all_gather_bytes(call, team::world(call), &mine);
            if self.delivery == Delivery::One && self.dest.thread() != job.me {
                return;
            }
            let mut partials: Vec<_> =
                everyone.iter().map(|bytes| bytes.chunks_exact(self.element_size)).collect();
            for run in runs() {
                let Some(partial) = partials[run.thread as usize].next() else {
                    crate::error::fatal!("{call}: thread {} was given other arguments", run.thread)
                };
                // SAFETY: a partial result is one element, and the run's address is checked.
                unsafe {
                    if self.delivery == Delivery::Prefixes && run.thread == job.me {
                        steps.resize(run.elements.len() * self.element_size, 0);
                        self.fold_into(
                            &mut total,
                            self.address(&run),
                            run.elements.len(),
                            steps.as_mut_ptr(),
                        );
                        self.store_prefixes(run.index, &steps);
                    } else {
                        self.fold_into(&mut total, partial.as_ptr(), 1, nowhere);
                    }
                }
            }
            if self.delivery != Delivery::Prefixes {
                // SAFETY: the place has been checked.
                unsafe { job.own(call, self.dest, total.len()).copy_from(total.as_ptr(), total.len()) };
            }
        });
    }
}
