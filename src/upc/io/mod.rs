//! UPC-IO. Every thread opens the file for itself, and reads and writes it at explicit offsets.
//!
//! A file's handle is a lock in thread 0, so it is the same pointer-to-shared in every thread.
#![allow(unsafe_code)]

pub mod file;
mod plan;
mod transfer;

use std::ffi::CStr;
use std::io::{self, Error};

use libc::{EBADF, EBUSY, EINVAL};
use parking_lot::Mutex;

use super::{Shared, heap, lock};
use crate::error::fatal;
use crate::topology::Call;
use file::{File, Hint, require};
pub use plan::{Direction, MemoryRange};
pub use transfer::Request;
use transfer::{ASYNCHRONOUS, FileAccess};

struct Open {
    handle: Shared,
    file: File,
    /// The asynchronous transfer that has yet to be completed.
    outstanding: Option<FileAccess>,
}

/// A file is out of this list while a call works on it, since calls poll.
static OPEN: Mutex<Vec<Open>> = Mutex::new(Vec::new());

fn take(handle: Shared) -> io::Result<Open> {
    let mut files = OPEN.lock();
    let index = files.iter().position(|open| open.handle == handle).ok_or(Error::from_raw_os_error(EBADF))?;
    Ok(files.swap_remove(index))
}

fn with_open<T>(handle: Shared, work: impl FnOnce(&mut Open) -> io::Result<T>) -> io::Result<T> {
    let mut open = take(handle)?;
    let outcome = work(&mut open);
    OPEN.lock().push(open);
    outcome
}

/// Lends a file that has no transfer outstanding.
pub fn with_file<T>(handle: Shared, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    with_open(handle, |open| require(open.outstanding.is_none(), EBUSY).and_then(|()| work(&mut open.file)))
}

pub fn has_outstanding(handle: Shared) -> io::Result<bool> {
    with_open(handle, |open| Ok(open.outstanding.is_some()))
}

/// `request` is the name and the hints, or what is wrong with them. If one thread fails, all do.
pub fn open(call: Call, request: io::Result<(&CStr, Vec<Hint>)>, flags: i32) -> io::Result<Shared> {
    let file = File::open(call, request, flags)?;
    let handle = heap::from_first_thread(call, 0, || lock::allocate(call));
    OPEN.lock().push(Open { handle, file, outstanding: None });
    Ok(handle)
}

pub fn close(call: Call, handle: Shared) -> io::Result<()> {
    require(!has_outstanding(handle)?, EBUSY)?;
    let outcome = take(handle)?.file.close(call);
    heap::free_together(call, handle);
    outcome
}

/// Closes the files that an ending program has left open.
pub fn close_all() {
    for Open { file, outstanding, .. } in std::mem::take(&mut *OPEN.lock()) {
        drop(outstanding.map(FileAccess::join));
        file.abandon();
    }
}

/// Returns the number of bytes moved, or 0 for an asynchronous transfer.
///
/// # Safety
/// The private regions stay valid until the transfer is complete.
pub unsafe fn transfer(call: Call, handle: Shared, request: Request) -> io::Result<u64> {
    let is_asynchronous = request.flags & ASYNCHRONOUS != 0;
    with_open(handle, |open| {
        if is_asynchronous && open.outstanding.is_some() {
            let name = open.file.name.to_string_lossy();
            fatal!(
                "{call}: {name} has an asynchronous operation outstanding: call upc_all_fwait_async first"
            );
        }
        require(open.outstanding.is_none(), EBUSY)?;
        // SAFETY: the caller vouches for the memory.
        let transfer = unsafe { FileAccess::start(call, &mut open.file, handle, request) };
        if is_asynchronous {
            open.outstanding = Some(transfer);
            return Ok(0);
        }
        transfer.finish(call, &mut open.file)
    })
}

/// Completes the outstanding transfer, and returns its bytes. Unless it `waits`, it returns none while
/// any thread is still at work.
pub fn complete(call: Call, handle: Shared, waits: bool) -> io::Result<Option<u64>> {
    with_open(handle, |open| {
        require(open.outstanding.is_some(), EINVAL)?;
        let transfer = open.outstanding.take_if(|transfer| waits || transfer.is_done_everywhere(call));
        transfer.map(|transfer| transfer.finish(call, &mut open.file)).transpose()
    })
}
