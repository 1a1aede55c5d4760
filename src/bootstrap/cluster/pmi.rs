//! A client of the PMI-1 wire protocol, which MPICH's mpiexec and `srun --mpi=pmi2` speak.
//!
//! An MPI library in the same process uses the same socket. That works because both sides wait for
//! each answer, and because we use it only during start-up and at the very end.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use libloading::os::unix::Library;

use super::service::Service;
use super::sockets;
use crate::bootstrap::Parting;

pub struct Pmi {
    socket: BufReader<UnixStream>,
    rank: u32,
    size: u32,
    store: String,
}

fn field<'a>(answer: &'a str, name: &str) -> Option<&'a str> {
    answer.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

impl Pmi {
    pub fn connect(descriptor: u32, rank: u32, size: u32) -> Result<Self, String> {
        if rank >= size {
            return Err(format!("PMI_RANK={rank} is not below PMI_SIZE={size}"));
        }
        let socket = sockets::share_inherited(descriptor as c_int).map(UnixStream::from);
        // Only a socket has an error slot, and no command must be written into some other file.
        let socket = socket.and_then(|socket| socket.take_error().map(|_| socket));
        let socket =
            socket.map_err(|error| format!("PMI_FD={descriptor} is not the launcher's socket: {error}"))?;
        let mut pmi = Self { socket: BufReader::new(socket), rank, size, store: String::new() };
        pmi.ask("init pmi_version=1 pmi_subversion=1", "cmd")?;
        pmi.store = pmi.ask("get_my_kvsname", "kvsname")?;
        Ok(pmi)
    }

    fn send(&mut self, command: &str) -> io::Result<()> {
        self.socket.get_mut().write_all(format!("cmd={command}\n").as_bytes())
    }

    /// Sends a command, and returns the field `wanted` of its answer.
    fn ask(&mut self, command: &str, wanted: &str) -> Result<String, String> {
        let mut answer = String::new();
        let outcome = self.send(command).and_then(|()| self.socket.read_line(&mut answer));
        let name = command.split(' ').next().unwrap_or_default();
        match (outcome, field(&answer, "rc"), field(&answer, wanted)) {
            (Ok(_), None | Some("0"), Some(value)) => Ok(value.to_owned()),
            (Ok(0), ..) => Err(format!("the launcher closed the PMI connection at '{name}'")),
            (Ok(_), ..) => Err(format!("the launcher answered PMI's '{name}' with '{}'", answer.trim())),
            (Err(error), ..) => Err(format!("cannot send PMI's '{name}' to the launcher: {error}")),
        }
    }
}

/// Asks an MPI library, if the process has one, `MPI_Initialized` or `MPI_Finalized`.
fn mpi_says(question: &[u8]) -> bool {
    let mut answer = 0;
    // SAFETY: the MPI standard gives both calls this signature, and allows them in any thread at any time.
    unsafe {
        if let Ok(call) = Library::this().get::<unsafe extern "C" fn(*mut c_int) -> c_int>(question) {
            call(&mut answer);
        }
    }
    answer != 0
}

impl Service for Pmi {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn publish(&mut self, key: &str, word: Option<&str>) -> Result<(), String> {
        if let Some(word) = word {
            self.ask(&format!("put kvsname={} key={key}.{} value={word}", self.store, self.rank), "cmd")?;
        }
        self.ask("barrier_in", "cmd").map(drop)
    }

    fn fetch(&mut self, key: &str, rank: u32) -> Result<String, String> {
        self.ask(&format!("get kvsname={} key={key}.{rank}", self.store), "value")
    }

    fn finalize(&mut self, parting: Parting) {
        let left_to_mpi = parting == Parting::BeforeExitHooks && mpi_says(b"MPI_Initialized");
        if !left_to_mpi && !mpi_says(b"MPI_Finalized") {
            // If the launcher has gone, there is nobody left to tell.
            let _ = self.ask("finalize", "cmd");
        }
    }

    fn abort(&mut self, status: u8) {
        // As above.
        let _ = self.send(&format!("abort exitcode={status}"));
    }
}
