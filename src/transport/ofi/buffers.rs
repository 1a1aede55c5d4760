//! The memory that we lend to the provider: a fixed number of buffers and of operation contexts.
#![allow(unsafe_code)]

use std::slice;

use super::abi::CONTEXT_SIZE;
use super::endpoint::{Endpoint, Local};
use super::wire::LARGEST_FRAME;
use crate::sys::memory::Mapping;

/// Not a multiple of the page size, so that the buffers' first lines fall in different cache sets.
const STRIDE: usize = LARGEST_FRAME.next_multiple_of(64);

/// Room for the largest frame, aligned to a cache line. Whoever holds this value owns the memory.
pub struct Buffer {
    address: usize,
    descriptor: usize,
}

impl Buffer {
    pub fn bytes(&mut self, len: usize) -> &mut [u8] {
        assert!(len <= LARGEST_FRAME);
        // SAFETY: the memory is never unmapped, and no other value refers to it.
        unsafe { slice::from_raw_parts_mut(self.address as *mut u8, len) }
    }

    pub fn local(&self, len: usize) -> Local {
        Local { address: self.address, len, descriptor: self.descriptor }
    }
}

/// Makes buffers that last as long as the process. A page costs nothing until it is used or pinned.
pub fn allocate(endpoint: &mut Endpoint, count: usize) -> Result<Vec<Buffer>, String> {
    let len = count * STRIDE;
    let start = Mapping::private(len).map_err(|error| format!("no memory for buffers: {error}"))?.leak();
    let mut descriptor = 0;
    if endpoint.limits.needs_descriptors {
        descriptor = endpoint.register(start, len, false)?.whole.descriptor;
    }
    Ok((0..count).map(|index| Buffer { address: start + index * STRIDE, descriptor }).collect())
}

/// A table of operations that the provider has, each known by the address of its scratch space.
pub struct Contexts<T> {
    scratch: Mapping,
    operations: Box<[Option<T>]>,
    vacant: Vec<usize>,
}

impl<T> Contexts<T> {
    pub fn new(count: usize) -> Result<Self, String> {
        let scratch =
            Mapping::private(count * CONTEXT_SIZE).map_err(|error| format!("no memory: {error}"))?;
        Ok(Self { scratch, operations: (0..count).map(|_| None).collect(), vacant: (0..count).collect() })
    }

    /// The context that the next [`Self::occupy`] will fill.
    pub fn next(&self) -> Option<usize> {
        self.vacant.last().map(|index| self.scratch.address() + index * CONTEXT_SIZE)
    }

    pub fn occupy(&mut self, operation: T) {
        let index = self.vacant.pop().expect("a context was vacant");
        self.operations[index] = Some(operation);
    }

    /// Takes back the operation at `context`, if that is one of ours.
    pub fn release(&mut self, context: usize) -> Option<T> {
        let index = context.wrapping_sub(self.scratch.address()) / CONTEXT_SIZE;
        let operation = self.operations.get_mut(index)?.take()?;
        self.vacant.push(index);
        Some(operation)
    }

    pub fn occupied(&self) -> usize {
        self.operations.len() - self.vacant.len()
    }
}
