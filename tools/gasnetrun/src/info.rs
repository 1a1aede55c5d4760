//! `--info`, and other calls of the library that was installed with this program.

use libloading::{Library, Symbol};

/// Where the library is, seen from this program's folder, so that an install can be moved.
const LIBDIR_FROM_BIN: &str = match option_env!("GASNET_LIBDIR_FROM_BIN") {
    Some(folder) => folder,
    None => "../lib",
};

/// Calls a function of the library that takes nothing.
fn call(function: &str) -> Result<(), String> {
    let path = crate::own_path()?.with_file_name(LIBDIR_FROM_BIN).join("libgasnet.so.1");
    let unusable = |error: libloading::Error| format!("cannot use the library: {error}");
    // SAFETY: the library is our own. It does nothing when loaded, and declares both functions below so.
    unsafe {
        let library = Library::new(path).map_err(unusable)?;
        let function: Symbol<extern "C" fn()> = library.get(function.as_bytes()).map_err(unusable)?;
        function();
    }
    Ok(())
}

pub fn print() -> Result<(), String> {
    call("gasnetrs_print_info")
}

/// Runs as one rank of `--check`, and ends the process.
pub fn check() -> Result<(), String> {
    call("gasnetrs_check")
}
