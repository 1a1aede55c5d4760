//! The memory that a supervisor shares with its ranks.
//!
//! It is an anonymous file, so nothing is left behind however the job ends. The start of the
//! file is mapped. The ranks' records are appended behind that, and are read and written by offset.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::SeqCst};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use crate::MAX_LOCAL_RANKS;

/// Names the layout, which programs that hold the static library keep for ever.
const MAGIC: [u8; 8] = *b"gasnet01";

/// How far a rank has come. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Absent,
    Running,
    /// Exiting and writing out its buffers, which takes as long as their reader likes.
    Flushing,
    /// Exiting or shut down, with nothing left to lose.
    Done,
}

#[repr(C)]
pub struct Board {
    magic: AtomicU64,
    /// The packed cause of the first exit with status 0, or zero.
    pub first_success: AtomicU64,
    /// The packed cause of the first other ending, or zero.
    pub first_failure: AtomicU64,
    /// `GASNET_EXITTIMEOUT` in milliseconds, as the ranks read it, or zero before one has joined.
    pub grace_ms: AtomicU64,
    /// Where the next record goes.
    pub file_end: AtomicU64,
    pub size: AtomicU32,
    /// Advanced to wake the supervisor.
    pub news: AtomicU32,
    /// Advanced once, when no rank needs another any more.
    pub released: AtomicU32,
    /// Non-zero once the job has failed or its ranks have been told to quit.
    pub stopping: AtomicU32,
    pub barrier_arrivals: AtomicU32,
    pub barrier_round: AtomicU32,
    stages: [AtomicU8; MAX_LOCAL_RANKS as usize],
}

/// Whether no other living process has claimed `number`. A claim is a lock on that byte of the file.
pub fn claim(file: &File, number: u32) -> bool {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let byte = libc::flock { l_type, l_whence, l_start: number.into(), l_len: 1, l_pid: 0 };
    // SAFETY: the command only reads the record.
    let refused = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &byte) } != 0;
    !(refused && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock)
}

impl Board {
    pub fn create(size: u32) -> io::Result<(File, &'static Self)> {
        let file = File::from(memfd_create(c"gasnet-job", MemfdFlags::empty())?);
        file.set_len(size_of::<Self>() as u64)?;
        file.write_all_at(&MAGIC, 0)?;
        let board = Self::map(&file)?;
        board.size.store(size, SeqCst);
        board.file_end.store(size_of::<Self>() as u64, SeqCst);
        Ok((file, board))
    }

    /// Maps a board for the rest of the process's life.
    pub fn map(file: &File) -> io::Result<&'static Self> {
        let mut magic = [0; MAGIC.len()];
        file.read_exact_at(&mut magic, 0)?;
        if magic != MAGIC {
            return Err(io::Error::other("it is not from this version of gasnetrun"));
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let address = unsafe { mmap(ptr::null_mut(), size_of::<Self>(), access, MapFlags::SHARED, file, 0)? };
        // SAFETY: the mapping is aligned and never removed, the magic number shows that the file
        // is long enough, and every field is an atomic for which any bits are valid.
        Ok(unsafe { &*address.cast() })
    }

    pub fn stage(&self, rank: u32) -> Stage {
        Self::decode(self.stages[rank as usize].load(SeqCst))
    }

    /// Moves a rank on to `stage` unless it is further, and returns where it was.
    pub fn reach(&self, rank: u32, stage: Stage) -> Stage {
        Self::decode(self.stages[rank as usize].fetch_max(stage as u8, SeqCst))
    }

    fn decode(stage: u8) -> Stage {
        match stage {
            0 => Stage::Absent,
            1 => Stage::Running,
            2 => Stage::Flushing,
            _ => Stage::Done,
        }
    }
}
