//! An open file, and the operations on it that move no data. All of them are collective.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, Permissions};
use std::io::{self, Error};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libc::{EBADF, EINVAL, EIO, ENOENT};

use crate::topology::{self, Call};
use crate::upc::{job, relaxed};
use crate::{coll, error, team};

/// The flags of `upc_all_fopen`, as `upc_io.h` has them.
pub const READ_ONLY: i32 = 1 << 0;
pub const WRITE_ONLY: i32 = 1 << 1;
const READ_WRITE: i32 = 1 << 2;
pub const INDIVIDUAL_POINTER: i32 = 1 << 3;
pub const COMMON_POINTER: i32 = 1 << 4;
const APPEND: i32 = 1 << 5;
const CREATE: i32 = 1 << 6;
const EXCLUSIVE: i32 = 1 << 7;
pub const STRONG: i32 = 1 << 8;
const TRUNCATE: i32 = 1 << 9;
const DELETE_ON_CLOSE: i32 = 1 << 10;
const EVERY_FLAG: i32 = (1 << 11) - 1;

const SEEK_SET: i32 = 1;
const SEEK_CURRENT: i32 = 2;
const SEEK_END: i32 = 4;

/// A key and its value.
pub type Hint = [CString; 2];

pub struct File {
    pub(super) contents: Arc<fs::File>,
    /// As this thread gave it.
    pub name: CString,
    /// It outlasts a change of the working directory.
    path: PathBuf,
    pub flags: i32,
    /// This thread's file pointer, or its copy of the common one.
    pub(super) position: u64,
    /// Whether this thread has changed the file since it last flushed it.
    pub(super) is_dirty: bool,
    hints: Vec<Hint>,
    /// The hints as an array of `struct upc_hint`.
    hint_addresses: Vec<[usize; 2]>,
}

pub fn require(condition: bool, otherwise: i32) -> io::Result<()> {
    if condition { Ok(()) } else { Err(Error::from_raw_os_error(otherwise)) }
}

pub fn error_number(error: &Error) -> i32 {
    error.raw_os_error().unwrap_or(EIO)
}

/// Every thread's value, or in all threads the error of the lowest that failed. No thread returns
/// before all have called.
pub(super) fn gather(call: Call, mine: io::Result<u64>) -> io::Result<Vec<u64>> {
    relaxed::settle(call);
    let words = mine.map_or_else(|error| [0, error_number(&error) as u64], |value| [value, 0]);
    let everyone = coll::all_gather_words(call, team::world(call), words).into_iter();
    everyone.map(|[value, error]| require(error == 0, error as i32).map(|()| value)).collect()
}

pub(super) fn agree(call: Call, mine: io::Result<()>) -> io::Result<()> {
    gather(call, mine.map(|()| 0)).map(drop)
}

/// Thread 0 does the work, and all learn the outcome.
fn in_first_thread(call: Call, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    agree(call, if job::get(call).me == 0 { work() } else { Ok(()) })
}

/// Whether the threads see the file through the caches of several hosts.
pub(super) fn spans_hosts() -> bool {
    topology::get().host.members.len() < topology::get().size as usize
}

fn check_flags(flags: i32) -> io::Result<()> {
    let has_one_of = |choices: i32| (flags & choices).count_ones() == 1;
    let is_complete =
        has_one_of(READ_ONLY | WRITE_ONLY | READ_WRITE) && has_one_of(INDIVIDUAL_POINTER | COMMON_POINTER);
    let is_contradictory =
        flags & (EXCLUSIVE | CREATE) == EXCLUSIVE || flags & (TRUNCATE | READ_ONLY) == TRUNCATE | READ_ONLY;
    require(is_complete && !is_contradictory && flags & !EVERY_FLAG == 0, EINVAL)
}

fn open_path(path: &Path, flags: i32, mode: u32) -> io::Result<fs::File> {
    let creation = [(CREATE, libc::O_CREAT), (EXCLUSIVE, libc::O_EXCL), (TRUNCATE, libc::O_TRUNC)];
    let creation = creation.iter().filter(|(ours, _)| flags & ours != 0).map(|(_, posix)| posix).sum();
    let mut options = fs::File::options();
    options
        .read(flags & WRITE_ONLY == 0)
        .write(flags & READ_ONLY == 0)
        .custom_flags(creation)
        .mode(mode)
        .open(path)
}

/// The `file_perm` hint, which is in octal.
fn permissions(hints: &[Hint]) -> Option<u32> {
    let [_, value] = hints.iter().rfind(|[key, _]| key.as_c_str() == c"file_perm")?;
    u32::from_str_radix(value.to_str().ok()?.trim(), 8).ok()
}

impl File {
    /// Thread 0 opens it first, so that only one thread creates or truncates it.
    pub(super) fn open(call: Call, request: io::Result<(&CStr, Vec<Hint>)>, flags: i32) -> io::Result<Self> {
        let (me, mut contents, mut new_mode, mut opening) = (job::get(call).me, None, None, None);
        let prepare = || {
            let (name, hints) = check_flags(flags).and(request)?;
            require(!name.is_empty(), ENOENT)?;
            let path = std::path::absolute(OsStr::from_bytes(name.to_bytes()))?;
            if me == 0 {
                // The mode that was asked for might keep the other threads out.
                new_mode = permissions(&hints).filter(|_| !path.exists());
                contents = Some(open_path(&path, flags, if new_mode.is_some() { 0o600 } else { 0o666 })?);
            }
            opening = Some((name, hints, path));
            Ok(())
        };
        agree(call, prepare())?;
        let (name, hints, path) = opening.expect("this thread did not fail");
        let contents =
            contents.map_or_else(|| open_path(&path, flags & !(CREATE | EXCLUSIVE | TRUNCATE), 0), Ok);
        if contents.as_ref().is_err_and(|error| error_number(error) == ENOENT) {
            let path = path.display();
            error::report(format_args!(
                "{call}: thread 0 has opened its file, but there is no {path} here: all hosts must share the file system"
            ));
        }
        let contents = match contents {
            Ok(contents) => agree(call, Ok(())).map(|()| Arc::new(contents))?,
            Err(error) => return Err(agree(call, Err(error)).expect_err("this thread failed")),
        };
        let set_mode = |mode| contents.set_permissions(Permissions::from_mode(mode));
        in_first_thread(call, || new_mode.map_or(Ok(()), set_mode))?;
        let (name, hint_addresses) = (name.to_owned(), Vec::new());
        let mut file = Self {
            contents,
            name,
            path,
            flags,
            position: 0,
            is_dirty: false,
            hints: Vec::new(),
            hint_addresses,
        };
        hints.into_iter().for_each(|hint| file.set_hint(hint));
        if flags & APPEND != 0 {
            file.position = file.size(call)?;
        }
        Ok(file)
    }

    pub(super) fn close(mut self, call: Call) -> io::Result<()> {
        if self.flags & DELETE_ON_CLOSE == 0 {
            return agree(call, self.flush());
        }
        let Self { contents, path, .. } = self;
        drop(contents);
        agree(call, Ok(()))?;
        in_first_thread(call, || fs::remove_file(path))
    }

    /// Closes it without the other threads.
    pub(super) fn abandon(mut self) {
        // The program is ending, so nobody could be told of a failure. Another thread may delete it first.
        let _ = if self.flags & DELETE_ON_CLOSE == 0 { self.flush() } else { fs::remove_file(self.path) };
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.is_dirty).then(|| self.contents.sync_data()) {
            // A device such as /dev/null has nothing to flush.
            Some(Err(error)) if error_number(&error) != EINVAL => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes this host see what others have flushed. NFS checks its cache when a file is opened.
    pub(super) fn refresh(&self) {
        if spans_hosts() {
            drop(open_path(&self.path, self.flags & (READ_ONLY | WRITE_ONLY), 0));
        }
    }

    pub fn sync(&mut self, call: Call) -> io::Result<()> {
        agree(call, self.flush()).inspect(|()| self.refresh())
    }

    /// It includes what every thread has written before the call.
    pub fn size(&self, call: Call) -> io::Result<u64> {
        let sizes = gather(call, self.contents.metadata().map(|metadata| metadata.len()))?;
        Ok(sizes.into_iter().max().unwrap_or(0))
    }

    pub fn seek(&mut self, call: Call, offset: i64, origin: i32) -> io::Result<u64> {
        // The threads find the size together, so that none sees what another writes after its seek.
        let needs_size = gather(call, Ok((origin == SEEK_END).into()))?.contains(&1);
        let size = if needs_size { self.size(call)? } else { 0 };
        let base = match origin {
            SEEK_SET => Some(0),
            SEEK_CURRENT => Some(self.position),
            SEEK_END => Some(size),
            _ => None,
        };
        let position = base.and_then(|base| u64::try_from((base as i64).checked_add(offset)?).ok());
        self.position = position.ok_or(Error::from_raw_os_error(EINVAL))?;
        Ok(self.position)
    }

    /// Has thread 0 apply `change` for a size of `size`, between two synchronisations.
    fn resize(
        &mut self,
        call: Call,
        size: i64,
        change: impl FnOnce(&fs::File) -> io::Result<()>,
    ) -> io::Result<()> {
        require(self.flags & READ_ONLY == 0, EBADF)?;
        require(size >= 0, EINVAL)?;
        self.sync(call)?;
        in_first_thread(call, || change(&self.contents)).inspect(|()| self.refresh())
    }

    pub fn set_size(&mut self, call: Call, size: i64) -> io::Result<()> {
        self.resize(call, size, |contents| contents.set_len(size as u64))
    }

    pub fn preallocate(&mut self, call: Call, size: i64) -> io::Result<()> {
        self.resize(call, size, |contents| {
            if size == 0 {
                return Ok(());
            }
            // SAFETY: the descriptor is open, and the call touches no memory.
            let error = unsafe { libc::posix_fallocate(contents.as_raw_fd(), 0, size) };
            require(error == 0, error)
        })
    }

    /// `pointer` is [`INDIVIDUAL_POINTER`] or [`COMMON_POINTER`].
    pub fn set_pointer(&mut self, pointer: i32) {
        self.flags = self.flags & !(INDIVIDUAL_POINTER | COMMON_POINTER) | pointer;
        self.position = 0;
    }

    pub fn set_hint(&mut self, hint: Hint) {
        match self.hints.iter_mut().find(|[key, _]| *key == hint[0]) {
            Some(known) => *known = hint,
            None => self.hints.push(hint),
        }
        self.hint_addresses =
            self.hints.iter().map(|hint| hint.each_ref().map(|text| text.as_ptr() as usize)).collect();
    }

    /// They stay valid until the next hint is set, or the file is closed.
    pub fn hint_addresses(&self) -> &[[usize; 2]] {
        &self.hint_addresses
    }
}
