//! Builds C programs against the install in `target/stage` (see `make stage`) and runs them as jobs.

mod job;
mod program;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use job::{Job, Outcome, Route};
pub use program::{Build, Program};

/// The programs that between them use each family of calls, with a threading mode and arguments for a
/// short run on two ranks. A new way to build or run a client is tested with all of them.
pub const CONFORMANCE: [(&str, &str, &[&str]); 7] = [
    ("am/shapes.c", "SEQ", &[]),
    ("am/negotiated.c", "SEQ", &[]),
    ("am/flood.c", "PAR", &["all", "2", "300"]),
    ("rma/transfers.c", "SEQ", &[]),
    ("atomics/operations.c", "SEQ", &["2"]),
    ("vis/shapes.c", "SEQ", &["100"]),
    ("coll/random.c", "SEQ", &["12", "12"]),
];

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("ctests is a folder of the repository")
}

/// The install under test.
pub fn prefix() -> PathBuf {
    let prefix = root().join("target/stage");
    assert!(prefix.join("lib/libgasnet.so.1").exists(), "nothing is staged: run the tests with `make test`");
    prefix
}

/// A new, empty folder for one test's files.
pub fn scratch(name: &str) -> PathBuf {
    let folder = root().join("target/ctests").join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).expect("the build tree is writable");
    folder
}

/// Whether a test can go on. If not it is skipped by name, which in CI is a failure.
#[must_use]
pub fn available(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "{what} is missing, and CI skips nothing");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Written directly, because the test runner would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: needs {what} (`make deps` installs it)");
    }
    present
}

/// [`available`] for a command on the path.
#[must_use]
pub fn has_command(command: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    available(command, std::env::split_paths(&path).any(|folder| folder.join(command).exists()))
}

/// [`available`] for libfabric.
#[must_use]
pub fn has_libfabric() -> bool {
    static FOUND: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let cache = std::process::Command::new("/sbin/ldconfig").arg("-p").output();
        cache.is_ok_and(|cache| String::from_utf8_lossy(&cache.stdout).contains("libfabric.so.1"))
    });
    available("libfabric", *FOUND)
}
