//! Changing the environment while other threads, such as PMIx's or the client's, may be reading it.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use parking_lot::Mutex;

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

/// Gives a variable a value unless the user has. `setenv` might free the table under a reader, so
/// the table is replaced by a longer copy, and neither is ever freed.
pub fn suggest(name: &str, value: &str) {
    let (None, Ok(added)) = (std::env::var_os(name), CString::new(format!("{name}={value}"))) else { return };
    let table = [entries(), vec![added.into_raw(), std::ptr::null()]].concat().leak().as_mut_ptr();
    // A client's leak checker would report the tables that are no longer in use.
    static TABLES: Mutex<Vec<AtomicPtr<*const c_char>>> = Mutex::new(Vec::new());
    TABLES.lock().push(AtomicPtr::new(table));
    // SAFETY: the new table is C strings and then a null pointer, and all of it lives for ever.
    unsafe { environ.store(table, SeqCst) };
}

fn entries() -> Vec<*const c_char> {
    // SAFETY: `environ` is null or a table that ends with a null pointer. As for any getenv, the
    // client must not call setenv meanwhile.
    unsafe {
        let table = environ.load(SeqCst);
        let places = (0..).take_while(|_| !table.is_null()).map(|index| *table.add(index));
        places.take_while(|entry| !entry.is_null()).collect()
    }
}

/// Takes a variable out, so that programs which this one starts do not see it.
pub fn take(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    // SAFETY: unsetenv frees nothing and only moves pointers down the table, so a thread that reads
    // the environment at this moment still sees valid strings.
    unsafe { std::env::remove_var(name) };
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_adds_to_the_environment_and_overrides_nothing() {
        let before = entries();
        suggest("GASNETI_SUGGESTED", "first");
        suggest("GASNETI_SUGGESTED", "second");
        assert_eq!(take("GASNETI_SUGGESTED"), Some("first".into()));
        assert_eq!(entries(), before);
    }
}
