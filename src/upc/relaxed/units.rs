//! Shared memory cut into aligned units, which are numbered across all threads.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::upc::Shared;

/// The bytes that an object and a unit have in common.
pub struct Part {
    pub unit: u64,
    pub in_unit: Range<usize>,
    pub in_object: Range<usize>,
}

/// The units of `SIZE` bytes that hold some of the `len` at `pointer`, which are at least one.
#[inline(always)]
pub fn span<const SIZE: usize>(pointer: Shared, len: usize) -> Range<u64> {
    let start = pointer.with_phase(0).0;
    start / SIZE as u64..(start + len as u64).div_ceil(SIZE as u64)
}

#[inline(always)]
pub fn parts<const SIZE: usize>(pointer: Shared, len: usize) -> impl Iterator<Item = Part> {
    let (mut done, mut lead) = (0, pointer.offset() % SIZE);
    span::<SIZE>(pointer, len).map(move |unit| {
        let size = (SIZE - lead).min(len - done);
        let part = Part { unit, in_unit: lead..lead + size, in_object: done..done + size };
        (done, lead) = (done + size, 0);
        part
    })
}

/// Emptying a table takes time in proportion to its capacity, so one that is mostly unused starts afresh.
pub fn clear<T>(table: &mut FxHashMap<u64, T>) {
    if table.len() < table.capacity() / 64 { *table = FxHashMap::default() } else { table.clear() }
}
