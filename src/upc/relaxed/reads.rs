//! Copies of other threads' memory, in lines.
//!
//! A read far from any other fetches only its own bytes, and leaves a mark. One beside a mark fetches a
//! line, and one beside a fetched run of lines fetches a longer run. So any number of sweeps, in either
//! direction, speed up on their own, and random reads cost what they would anyway.
#![allow(unsafe_code)]

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::units;
use crate::am::{self, WhenBusy};
use crate::rma::{self, Transfer};
use crate::topology::Call;
use crate::upc::Shared;
use crate::upc::job::{self, Job};

const LINE: usize = 256;
const MOST_LINES: usize = 16 << 10;
const GROWTH: u16 = 4;
const LONGEST_RUN: usize = 64;

/// The default is a mark.
#[derive(Clone, Copy, Default)]
struct Line {
    /// Where its bytes are kept.
    at: u32,
    /// The number of lines that came with it, or 0 if its bytes are not here.
    run: u16,
    hits: u16,
}

pub struct Reads {
    lines: FxHashMap<u64, Line>,
    bytes: Vec<u8>,
    longest_run: u16,
}

/// Reads `dest` from `before` bytes ahead of the object at `pointer`.
fn get(call: Call, pointer: Shared, before: usize, dest: &mut [u8]) {
    let (target, object) = job::get(call).remote(call, pointer, 0);
    let (remote, local, len) = (object - before, dest.as_mut_ptr(), dest.len());
    let transfer = Transfer { call, target, remote, local, len, when_busy: WhenBusy::Wait };
    // SAFETY: the slice is borrowed until the get is done.
    am::blocking(call, |operation| unsafe { rma::get(transfer, operation) })
        .expect("a get that waits is never busy");
}

impl Reads {
    pub fn new(job: &Job) -> Self {
        // A sweep of a cyclic array needs a run from every thread at once, and several arrays should fit.
        let longest_run = (MOST_LINES / 4 / job.threads as usize).clamp(GROWTH.into(), LONGEST_RUN) as u16;
        Self { lines: FxHashMap::default(), bytes: Vec::new(), longest_run }
    }

    pub fn is_full(&self) -> bool {
        self.lines.len().max(self.bytes.len() / LINE) >= MOST_LINES
    }

    pub fn clear(&mut self) {
        units::clear(&mut self.lines);
        self.bytes.clear();
    }

    pub fn forget(&mut self, pointer: Shared, len: usize) {
        if len / LINE > self.lines.len() {
            return self.clear();
        }
        for unit in units::span::<LINE>(pointer, len) {
            self.lines.remove(&unit);
        }
    }

    /// If the whole object is here, copies it and returns how often its busiest line has been read.
    #[inline]
    pub fn copy_out(&mut self, pointer: Shared, dest: &mut [u8]) -> Option<u16> {
        let mut hits = 0;
        for part in units::parts::<LINE>(pointer, dest.len()) {
            let line = self.lines.get_mut(&part.unit).filter(|line| line.run > 0)?;
            dest[part.in_object].copy_from_slice(&self.bytes[line.at as usize..][part.in_unit]);
            line.hits += 1;
            hits = hits.max(line.hits);
        }
        Some(hits)
    }

    /// Reads the object from its thread, and with it the lines that are likely to be wanted next.
    pub fn fetch(&mut self, call: Call, pointer: Shared, dest: &mut [u8]) {
        let own = units::span::<LINE>(pointer, dest.len());
        let Some(wanted) = self.lines_to_fetch(job::get(call), pointer, own.clone()) else {
            self.lines.insert(own.end - 1, Line::default());
            return get(call, pointer, 0, dest);
        };
        let (start, run) = (self.bytes.len(), (wanted.end - wanted.start) as u16);
        let before = (own.start - wanted.start) as usize * LINE + pointer.offset() % LINE;
        self.bytes.resize(start + usize::from(run) * LINE, 0);
        get(call, pointer, before, &mut self.bytes[start..]);
        dest.copy_from_slice(&self.bytes[start + before..][..dest.len()]);
        let places = (start as u32..).step_by(LINE);
        self.lines.extend(wanted.zip(places).map(|(unit, at)| (unit, Line { at, run, hits: 0 })));
    }

    /// None if nothing near the object, whose lines are `own`, has been read.
    fn lines_to_fetch(&self, job: &Job, pointer: Shared, own: Range<u64>) -> Option<Range<u64>> {
        let run_of = |unit: u64| self.lines.get(&unit).map(|line| line.run);
        let behind = run_of(own.start - 1).max(run_of(own.start));
        let ahead = run_of(own.end).max(run_of(own.end - 1));
        let run = (behind.max(ahead)? * GROWTH).min(self.longest_run);
        let extra = usize::from(run).saturating_sub(own.clone().count());
        let is_missing = |unit: &u64| run_of(*unit).unwrap_or(0) == 0;
        let first_of_thread = own.start - (pointer.offset() / LINE) as u64;
        let [lowest, end] = [job::statics_start(job.threads), job.segment_size]
            .map(|offset| first_of_thread + (offset / LINE) as u64);
        Some(if behind >= ahead {
            own.start..own.end + (own.end..end).take(extra).take_while(is_missing).count() as u64
        } else {
            own.start - (lowest..own.start).rev().take(extra).take_while(is_missing).count() as u64..own.end
        })
    }
}
