//! Memory maps, and files in memory that the processes of a host share.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};

pub fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A file with no name in any directory: it vanishes with its last user, and the size of
/// `/dev/shm` does not limit it.
pub struct SharedFile(pub(super) OwnedFd);

impl SharedFile {
    pub fn create(label: &CStr) -> io::Result<Self> {
        Ok(Self(memfd_create(label, MemfdFlags::CLOEXEC)?))
    }

    /// Sets the length and maps all of it. Every process must ask for the same length.
    pub fn map(&self, len: usize) -> io::Result<Mapping> {
        ftruncate(&self.0, len as u64)?;
        Mapping::new(len, libc::MAP_SHARED, self.0.as_raw_fd())
    }

    /// Gives the memory back, once no process uses its mapping any more.
    pub fn empty(&self) {
        // At worst the pages stay until the job ends.
        let _ = ftruncate(&self.0, 0);
    }
}

/// Zeroed, page-aligned memory whose pages are committed on first touch.
pub struct Mapping {
    address: usize,
    len: usize,
}

impl Mapping {
    pub fn private(len: usize) -> io::Result<Self> {
        Self::new(len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
    }

    fn new(len: usize, flags: i32, descriptor: RawFd) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), len, access, flags | libc::MAP_NORESERVE, descriptor, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { address: start as usize, len })
    }

    /// Asks for transparent huge pages. A system that has none to offer keeps the small ones.
    pub fn with_huge_pages(self) -> Self {
        // SAFETY: this value owns the range, and the advice does not change its contents.
        unsafe { libc::madvise(self.address as *mut _, self.len, libc::MADV_HUGEPAGE) };
        self
    }

    pub fn address(&self) -> usize {
        self.address
    }

    /// Keeps the memory for the life of the process and returns its address.
    pub fn leak(self) -> usize {
        std::mem::ManuallyDrop::new(self).address
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range, and hands out no reference that outlives it.
        unsafe { libc::munmap(self.address as *mut _, self.len) };
    }
}

/// Commits the pages of a range, where the kernel can (since Linux 5.14). Their contents do not change.
pub fn populate(address: usize, len: usize) {
    let start = address / page_size() * page_size();
    // SAFETY: this advice changes no contents, and fails for a range that is not mapped.
    unsafe { libc::madvise(start as _, address + len - start, libc::MADV_POPULATE_WRITE) };
}

/// `memmove`, without the call for the sizes of single values.
///
/// # Safety
/// `len` bytes are readable at `source` and writable at `dest`.
#[inline(always)]
pub unsafe fn copy(source: *const u8, dest: *mut u8, len: usize) {
    // SAFETY: every arm touches exactly the `len` bytes that the caller vouches for.
    unsafe {
        match len {
            8 => dest.cast::<u64>().write_unaligned(source.cast::<u64>().read_unaligned()),
            4 => dest.cast::<u32>().write_unaligned(source.cast::<u32>().read_unaligned()),
            _ => ptr::copy(source, dest, len),
        }
    }
}
