//! `--info`, which the library that was installed with this program answers.

use libloading::{Library, Symbol};

/// Where the library is, seen from this program's folder, so that an install can be moved.
const LIBDIR_FROM_BIN: &str = match option_env!("GASNET_LIBDIR_FROM_BIN") {
    Some(folder) => folder,
    None => "../lib",
};

pub fn print() -> Result<(), String> {
    let path = crate::own_path()?.with_file_name(LIBDIR_FROM_BIN).join("libgasnet.so.1");
    let unusable = |error: libloading::Error| format!("cannot use the library: {error}");
    // SAFETY: the library is our own. It does nothing when loaded, and declares this function so.
    unsafe {
        let library = Library::new(path).map_err(unusable)?;
        let print_info: Symbol<extern "C" fn()> = library.get(b"gasnetrs_print_info").map_err(unusable)?;
        print_info();
    }
    Ok(())
}
