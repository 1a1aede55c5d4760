//! Questions to an MPI library that shares this process, and so its connection to the launcher.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

use libloading::os::unix::Library;

use crate::bootstrap::Parting;

fn says(question: &[u8]) -> bool {
    let mut answer = 0;
    // SAFETY: the MPI standard gives both calls this signature, and allows them in any thread at any time.
    unsafe {
        if let Ok(call) = Library::this().get::<unsafe extern "C" fn(*mut c_int) -> c_int>(question) {
            call(&mut answer);
        }
    }
    answer != 0
}

pub fn has_started() -> bool {
    says(b"MPI_Initialized")
}

/// Whether `MPI_Finalize` has told the launcher that this process is done, or still may.
pub fn takes_leave(parting: Parting) -> bool {
    (parting == Parting::BeforeExitHooks && has_started()) || says(b"MPI_Finalized")
}

/// The major version, if the process has Open MPI.
pub fn open_mpi_version() -> Option<u32> {
    /// Twice MPICH's `MPI_MAX_LIBRARY_VERSION_STRING`, which is the largest known.
    const ROOM: usize = 16 << 10;
    type Call = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
    let mut text = vec![0u8; ROOM];
    // SAFETY: as in `says`, and the text has room.
    unsafe {
        Library::this().get::<Call>(b"MPI_Get_library_version").ok()?(text.as_mut_ptr().cast(), &mut 0)
    };
    String::from_utf8_lossy(&text).strip_prefix("Open MPI v")?.split('.').next()?.parse().ok()
}
