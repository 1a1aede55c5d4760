//! Berkeley's vector, indexed and strided copies. `bupc_noncontiguous.h` gives each its own name.
//! Lists and strides are not needed after the call returns.

use std::ffi::{c_int, c_ulong, c_void};

use smallvec::SmallVec;

use super::access::start;
use crate::capi::handles::array;
use crate::topology::Call;
use crate::upc::Shared;
use crate::upc::noncontiguous::{self, Chunks, Level, Place};

/// A copy from shared memory to shared memory.
pub const GASNETI_UPC_MEMCPY: c_int = 0;
/// A copy from private memory to shared memory.
pub const GASNETI_UPC_MEMPUT: c_int = 1;
/// A copy from shared memory to private memory.
pub const GASNETI_UPC_MEMGET: c_int = 2;

/// Which sides of a copy are shared.
#[derive(Clone, Copy)]
struct Sides(c_int);

impl Sides {
    fn call(self, names: [Call; 3]) -> Call {
        names[self.0 as usize]
    }

    fn place(is_private: bool, bits: c_ulong) -> Place {
        if is_private { Place::Private(bits as usize) } else { Place::Shared(Shared(bits)) }
    }

    fn dest(self, bits: c_ulong) -> Place {
        Self::place(self.0 == GASNETI_UPC_MEMGET, bits)
    }

    fn source(self, bits: c_ulong) -> Place {
        Self::place(self.0 == GASNETI_UPC_MEMPUT, bits)
    }
}

/// Each entry of a list is a pointer and a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_upc_copy_vlist(
    sides: c_int,
    dstcount: usize,
    dstlist: *const c_void,
    srccount: usize,
    srclist: *const c_void,
    completion: c_int,
) -> usize {
    let sides = Sides(sides);
    let call = sides.call(["bupc_memcpy_vlist", "bupc_memput_vlist", "bupc_memget_vlist"]);
    // SAFETY: the lists have these lengths, and private memory stays until the copy is complete.
    start(call, completion, |call, operation| unsafe {
        let entries = |list: *const c_void, count| array(list.cast::<[c_ulong; 2]>(), count).iter();
        let dests = entries(dstlist, dstcount).map(|&[bits, len]| (sides.dest(bits), len as usize));
        let sources = entries(srclist, srccount).map(|&[bits, len]| (sides.source(bits), len as usize));
        noncontiguous::copy_lists(call, dests, sources, operation);
    })
}

/// Each entry of a list is a pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_upc_copy_ilist(
    sides: c_int,
    dstcount: usize,
    dstlist: *const c_void,
    dstlen: usize,
    srccount: usize,
    srclist: *const c_void,
    srclen: usize,
    completion: c_int,
) -> usize {
    let sides = Sides(sides);
    let call = sides.call(["bupc_memcpy_ilist", "bupc_memput_ilist", "bupc_memget_ilist"]);
    // SAFETY: the lists have these lengths, and private memory stays until the copy is complete.
    start(call, completion, |call, operation| unsafe {
        let entries = |list: *const c_void, count| array(list.cast::<c_ulong>(), count).iter();
        let dests = entries(dstlist, dstcount).map(|&bits| (sides.dest(bits), dstlen));
        let sources = entries(srclist, srccount).map(|&bits| (sides.source(bits), srclen));
        noncontiguous::copy_lists(call, dests, sources, operation);
    })
}

/// Each side is `count` chunks of `len` bytes, whose starts are `stride` apart.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_upc_copy_fstrided(
    sides: c_int,
    dst: c_ulong,
    dstlen: usize,
    dststride: usize,
    dstcount: usize,
    src: c_ulong,
    srclen: usize,
    srcstride: usize,
    srccount: usize,
    completion: c_int,
) -> usize {
    let sides = Sides(sides);
    let call = sides.call(["bupc_memcpy_fstrided", "bupc_memput_fstrided", "bupc_memget_fstrided"]);
    let dest = Chunks { first: sides.dest(dst), len: dstlen, stride: dststride, count: dstcount };
    let source = Chunks { first: sides.source(src), len: srclen, stride: srcstride, count: srccount };
    // SAFETY: private memory stays until the copy is complete.
    start(call, completion, |call, operation| unsafe {
        noncontiguous::copy_chunks(call, dest, source, operation)
    })
}

/// `count` has the bytes of a run, and then the extent of each of the `levels` dimensions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_upc_copy_strided(
    sides: c_int,
    dst: c_ulong,
    dststrides: *const usize,
    src: c_ulong,
    srcstrides: *const usize,
    count: *const usize,
    levels: usize,
    completion: c_int,
) -> usize {
    let sides = Sides(sides);
    let call = sides.call(["bupc_memcpy_strided", "bupc_memput_strided", "bupc_memget_strided"]);
    // SAFETY: the arrays have these lengths, and private memory stays until the copy is complete.
    start(call, completion, |call, operation| unsafe {
        let counts = array(count, levels + 1);
        let strides = array(dststrides, levels).iter().zip(array(srcstrides, levels));
        let levels: SmallVec<[_; 6]> = (counts[1..].iter().zip(strides))
            .map(|(&count, (&dest_stride, &source_stride))| Level { count, dest_stride, source_stride })
            .collect();
        noncontiguous::copy_strided(
            call,
            (sides.dest(dst), sides.source(src)),
            counts[0],
            &levels,
            operation,
        );
    })
}
