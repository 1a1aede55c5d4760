//! Berkeley's vector, indexed and strided copies, as VIS transfers.
//!
//! Either side may be private or shared. What goes from one unmapped thread to another passes through
//! this one, and is done on return.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use super::{Shared, job, relaxed};
use crate::am::{self, WhenBusy};
use crate::error::fatal;
use crate::event::Operation;
use crate::rma::SourceUse;
use crate::segment::Target;
use crate::tools::observe;
use crate::topology::{Call, Rank};
use crate::vis::{self, Direction, Layout, Lists, Options, Piece, Strided};

const PUT: Direction = Direction::Put(SourceUse::Deferred);

/// Where some bytes start.
#[derive(Clone, Copy)]
pub enum Place {
    Private(usize),
    Shared(Shared),
}

/// A [`Place`] that has been checked.
#[derive(Clone, Copy)]
struct End {
    /// None if the address is one of this process.
    far_thread: Option<Rank>,
    address: usize,
}

impl Place {
    pub fn plus(self, bytes: usize) -> Self {
        match self {
            Self::Private(address) => Self::Private(address + bytes),
            Self::Shared(pointer) => Self::Shared(pointer.plus(bytes)),
        }
    }

    /// The copy moves `bytes` of the `len` that start here.
    fn locate(self, call: Call, len: usize, bytes: usize, is_written: bool) -> End {
        let job = job::get(call);
        match self {
            Self::Private(address) => End { far_thread: None, address },
            Self::Shared(pointer) => match job.local(call, pointer, len) {
                Some(address) => {
                    observe::record(
                        if is_written { "vis_put" } else { "vis_get" },
                        Some(pointer.thread()),
                        bytes,
                    );
                    End { far_thread: None, address: address as usize }
                }
                None => {
                    relaxed::before_transfer(call, pointer, len, is_written);
                    End { far_thread: Some(pointer.thread()), address: job.remote(call, pointer, len).1 }
                }
            },
        }
    }
}

/// # Safety
/// As for [`vis::start`].
unsafe fn start(
    call: Call,
    direction: Direction,
    thread: Rank,
    layout: &impl Layout,
    operation: &mut Operation,
) {
    let options = Options { call, direction, when_busy: WhenBusy::Wait };
    // SAFETY: the caller vouches for the local side.
    unsafe { vis::start(options, layout, || Target::primordial(thread), operation) }
        .expect("a transfer that waits is never busy");
}

/// The sources and destinations of the runs that go to, or come from, each thread.
#[derive(Default)]
struct ByThread(BTreeMap<Rank, [Vec<Piece>; 2]>);

impl ByThread {
    fn add(&mut self, thread: Rank, source: usize, dest: usize, len: usize) {
        let [sources, dests] = self.0.entry(thread).or_default();
        sources.push(Piece { address: source, len });
        dests.push(Piece { address: dest, len });
    }

    /// # Safety
    /// The local runs stay valid until `operation` is done.
    unsafe fn start(&self, call: Call, direction: Direction, operation: &mut Operation) {
        for (&thread, [sources, dests]) in &self.0 {
            // SAFETY: the caller vouches for the local runs.
            unsafe {
                start(call, direction, thread, &Lists { source: &sources[..], dest: &dests[..] }, operation)
            };
        }
    }
}

/// Copies one list of runs to another. The lists may be cut in different places, and name any threads.
///
/// # Safety
/// The private runs stay valid until `operation` is done.
pub unsafe fn copy_lists(
    call: Call,
    dests: impl Iterator<Item = (Place, usize)> + Clone,
    sources: impl Iterator<Item = (Place, usize)> + Clone,
    operation: &mut Operation,
) {
    let (room, bytes): (u128, u128) =
        (dests.clone().map(|(_, len)| len as u128).sum(), sources.clone().map(|(_, len)| len as u128).sum());
    if room != bytes {
        fatal!("{call}: the source has {bytes} bytes, but the destination has {room}");
    }
    let (mut puts, mut gets, mut relayed) = (ByThread::default(), ByThread::default(), Vec::new());
    let mut sources =
        sources.filter(|(_, len)| *len > 0).map(|(place, len)| (place.locate(call, len, len, false), len));
    let (mut from, mut available) = (End { far_thread: None, address: 0 }, 0);
    for (place, mut wanted) in dests.filter(|(_, len)| *len > 0) {
        let mut to = place.locate(call, wanted, wanted, true);
        while wanted > 0 {
            if available == 0 {
                (from, available) = sources.next().expect("the lists have equally many bytes");
            }
            let len = wanted.min(available);
            match (from.far_thread, to.far_thread) {
                // SAFETY: shared runs have been checked, and the caller vouches for private ones.
                (None, None) => unsafe {
                    std::ptr::copy(from.address as *const u8, to.address as *mut u8, len)
                },
                (None, Some(thread)) => puts.add(thread, from.address, to.address, len),
                (Some(thread), None) => gets.add(thread, from.address, to.address, len),
                (Some(giver), Some(taker)) => relayed.push(((giver, from.address), (taker, to.address), len)),
            }
            (from.address, available) = (from.address + len, available - len);
            (to.address, wanted) = (to.address + len, wanted - len);
        }
    }
    let mut relay = vec![0_u8; relayed.iter().map(|(.., len)| len).sum()];
    let (mut inward, mut outward, mut here) =
        (ByThread::default(), ByThread::default(), relay.as_mut_ptr() as usize);
    for ((giver, source), (taker, dest), len) in relayed {
        inward.add(giver, source, here, len);
        outward.add(taker, here, dest, len);
        here += len;
    }
    // SAFETY: the caller vouches for its runs, and the relay outlives the two waits.
    unsafe {
        puts.start(call, PUT, operation);
        gets.start(call, Direction::Get, operation);
        am::blocking(call, |own| inward.start(call, Direction::Get, own));
        am::blocking(call, |own| outward.start(call, PUT, own));
    }
}

/// One dimension of a strided copy. The strides are in bytes.
#[derive(Clone, Copy)]
pub struct Level {
    pub count: usize,
    pub dest_stride: usize,
    pub source_stride: usize,
}

/// Copies runs of `element` bytes. Each shared side lies in one thread.
///
/// # Safety
/// The private side stays valid until `operation` is done.
pub unsafe fn copy_strided(
    call: Call,
    (dest, source): (Place, Place),
    element: usize,
    levels: &[Level],
    operation: &mut Operation,
) {
    if element == 0 || levels.iter().any(|level| level.count == 0) {
        return;
    }
    let extent = |stride: fn(&Level) -> usize| {
        let spans = levels.iter().map(|level| (level.count - 1).saturating_mul(stride(level)));
        spans.fold(element, usize::saturating_add)
    };
    let bytes = levels.iter().map(|level| level.count).fold(element, usize::saturating_mul);
    let from = source.locate(call, extent(|level| level.source_stride), bytes, false);
    let to = dest.locate(call, extent(|level| level.dest_stride), bytes, true);
    let dimensions =
        levels.iter().map(|level| (level.count, level.source_stride as isize, level.dest_stride as isize));
    let layout = Strided::new(call, (from.address, to.address), element, dimensions.clone());
    // SAFETY: shared sides have been checked, the caller vouches for a private one, and the relay holds
    // every element and outlives the two waits.
    unsafe {
        match (from.far_thread, to.far_thread) {
            (None, None) => layout.copy(0, 0),
            (None, Some(thread)) => start(call, PUT, thread, &layout, operation),
            (Some(thread), None) => start(call, Direction::Get, thread, &layout, operation),
            (Some(giver), Some(taker)) => {
                let mut relay = vec![0_u8; layout.len(call)];
                let here = relay.as_mut_ptr() as usize;
                let dense = levels
                    .iter()
                    .scan(element, |size, level| Some(std::mem::replace(size, *size * level.count) as isize));
                let both = dimensions.zip(dense);
                let packing = both.clone().map(|((count, source, _), dense)| (count, source, dense));
                let unpacking = both.map(|((count, _, dest), dense)| (count, dense, dest));
                let inward = Strided::new(call, (from.address, here), element, packing);
                let outward = Strided::new(call, (here, to.address), element, unpacking);
                am::blocking(call, |own| start(call, Direction::Get, giver, &inward, own));
                am::blocking(call, |own| start(call, PUT, taker, &outward, own));
            }
        }
    }
}

/// Evenly spaced chunks.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub first: Place,
    pub len: usize,
    pub stride: usize,
    pub count: usize,
}

impl Chunks {
    fn total(self) -> Option<usize> {
        self.len.checked_mul(self.count)
    }

    /// The stride of these bytes when they are taken `len` at a time, if they have one.
    fn stride_of(self, len: usize) -> Option<usize> {
        let is_dense = self.count == 1 || self.stride == self.len;
        if len == self.len { Some(self.stride) } else { is_dense.then_some(len) }
    }

    fn runs(self) -> impl Iterator<Item = (Place, usize)> + Clone {
        (0..self.count).map(move |index| (self.first.plus(index * self.stride), self.len))
    }
}

/// Copies chunks of one length to chunks of another.
///
/// # Safety
/// The private side stays valid until `operation` is done.
pub unsafe fn copy_chunks(call: Call, dest: Chunks, source: Chunks, operation: &mut Operation) {
    let Some(total) = dest.total().filter(|total| source.total() == Some(*total)) else {
        fatal!(
            "{call}: the source has {} chunks of {} bytes, but the destination has {} of {}",
            source.count,
            source.len,
            dest.count,
            dest.len
        )
    };
    if total == 0 {
        return;
    }
    let level = |len| {
        let (dest_stride, source_stride) = (dest.stride_of(len)?, source.stride_of(len)?);
        Some((len, Level { count: total / len, dest_stride, source_stride }))
    };
    // SAFETY: the caller vouches for the private side.
    unsafe {
        match level(dest.len).or_else(|| level(source.len)) {
            Some((len, level)) => copy_strided(call, (dest.first, source.first), len, &[level], operation),
            None => copy_lists(call, dest.runs(), source.runs(), operation),
        }
    }
}
