//! The copy loops. The size of an element is settled once, outside them.

use std::ptr::copy_nonoverlapping;

/// One dimension of a copy: how many steps, and how far each moves in the source and destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub count: usize,
    pub source: isize,
    pub dest: isize,
}

impl Dimension {
    const SINGLE: Self = Self { count: 1, source: 0, dest: 0 };

    #[inline(always)]
    fn step(&self, steps: usize, (source, dest): Ends) -> Ends {
        let steps = steps as isize;
        (
            source.wrapping_offset(self.source.wrapping_mul(steps)),
            dest.wrapping_offset(self.dest.wrapping_mul(steps)),
        )
    }
}

pub type Ends = (*const u8, *mut u8);

/// A way to copy a number of bytes that lies in a known range.
pub trait Mover: Copy {
    /// # Safety
    /// The bytes are readable at the source and writable at the destination, which are apart.
    unsafe fn copy(self, ends: Ends);
}

#[derive(Clone, Copy)]
pub struct Exactly<const LEN: usize>;

impl<const LEN: usize> Mover for Exactly<LEN> {
    #[inline(always)]
    unsafe fn copy(self, (source, dest): Ends) {
        // SAFETY: the caller vouches for both ranges.
        unsafe { copy_nonoverlapping(source, dest, LEN) }
    }
}

/// From `HALF` to twice as many bytes, as a head and a tail that may overlap.
#[derive(Clone, Copy)]
pub struct InTwo<const HALF: usize>(pub usize);

impl<const HALF: usize> Mover for InTwo<HALF> {
    #[inline(always)]
    unsafe fn copy(self, (source, dest): Ends) {
        let tail = self.0 - HALF;
        // SAFETY: both parts lie within the ranges that the caller vouches for.
        unsafe {
            copy_nonoverlapping(source, dest, HALF);
            copy_nonoverlapping(source.add(tail), dest.add(tail), HALF);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Any(pub usize);

impl Mover for Any {
    #[inline(always)]
    unsafe fn copy(self, (source, dest): Ends) {
        // SAFETY: the caller vouches for both ranges.
        unsafe { copy_nonoverlapping(source, dest, self.0) }
    }
}

/// Evaluates `$body` with `$mover` bound to the best [`Mover`] for `$len` bytes.
macro_rules! with_mover {
    ($len:expr, |$mover:ident| $body:expr) => {{
        use $crate::vis::kernel::{Any, Exactly, InTwo};
        match $len {
            1 => {
                let $mover = Exactly::<1>;
                $body
            }
            4 => {
                let $mover = Exactly::<4>;
                $body
            }
            8 => {
                let $mover = Exactly::<8>;
                $body
            }
            16 => {
                let $mover = Exactly::<16>;
                $body
            }
            len @ 2..4 => {
                let $mover = InTwo::<2>(len);
                $body
            }
            len @ 5..8 => {
                let $mover = InTwo::<4>(len);
                $body
            }
            len @ 9..16 => {
                let $mover = InTwo::<8>(len);
                $body
            }
            len @ 17..=32 => {
                let $mover = InTwo::<16>(len);
                $body
            }
            len @ 33..=64 => {
                let $mover = InTwo::<32>(len);
                $body
            }
            len => {
                let $mover = Any(len);
                $body
            }
        }
    }};
}
pub(super) use with_mover;

/// Copies one run of bytes, with no call if it is short.
///
/// # Safety
/// As for [`Mover::copy`].
#[inline(always)]
pub unsafe fn copy_run(ends: Ends, len: usize) {
    // SAFETY: the mover copies exactly the `len` bytes that the caller vouches for.
    unsafe { with_mover!(len, |mover| mover.copy(ends)) }
}

/// Copies a block of elements. `dimensions` start with the innermost.
///
/// # Safety
/// As for [`Mover::copy`], for each element.
pub unsafe fn copy_block(ends: Ends, element: usize, dimensions: &[Dimension]) {
    // SAFETY: the mover copies exactly one element, and the caller vouches for each.
    unsafe { with_mover!(element, |mover| nest(mover, ends, dimensions)) }
}

unsafe fn nest(mover: impl Mover, ends: Ends, dimensions: &[Dimension]) {
    // SAFETY: each arm visits exactly the elements that the caller vouches for.
    unsafe {
        match *dimensions {
            [] => mover.copy(ends),
            [row] => plane(mover, ends, row, Dimension::SINGLE),
            [row, rows] => plane(mover, ends, row, rows),
            [ref inner @ .., outer] => {
                (0..outer.count).for_each(|index| nest(mover, outer.step(index, ends), inner))
            }
        }
    }
}

/// How many source lines a transposition keeps in use. Lines that are a power of two apart share a
/// cache set, so this is small.
const STRIP: usize = 8;

#[inline(always)]
unsafe fn plane(mover: impl Mover, ends: Ends, row: Dimension, rows: Dimension) {
    // If the source is denser across rows than along them, work in strips, to use each line fully.
    let transposes = rows.count > 1 && rows.source.unsigned_abs() < row.source.unsigned_abs().min(64);
    let width = if transposes { STRIP } else { row.count };
    let mut first = 0;
    while first < row.count {
        let columns = width.min(row.count - first);
        let mut row_start = row.step(first, ends);
        for _ in 0..rows.count {
            let mut at = row_start;
            for _ in 0..columns {
                // SAFETY: this is one of the elements that the caller vouches for.
                unsafe { mover.copy(at) };
                at = row.step(1, at);
            }
            row_start = rows.step(1, row_start);
        }
        first += columns;
    }
}
