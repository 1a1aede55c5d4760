//! Environment variables.

use std::ffi::{c_char, c_int};
use std::io;

use super::text;
use crate::error::fatal;
use crate::tools::{environment, numbers};

/// The value of a variable, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_getenv(name: *const c_char) -> *mut c_char {
    // SAFETY: the name is a C string.
    if name.is_null() { std::ptr::null_mut() } else { unsafe { libc::getenv(name) } }
}

/// Sets a variable in this process only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_setenv(name: *const c_char, value: *const c_char) {
    // SAFETY: both are C strings.
    unsafe {
        if libc::setenv(name, value, 1) != 0 {
            fatal!("gasnett_setenv of '{}': {}", text(name), io::Error::last_os_error());
        }
    }
}

/// Removes a variable from this process only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_unsetenv(name: *const c_char) {
    // SAFETY: the name is a C string.
    unsafe { libc::unsetenv(name) };
}

/// The value of a variable, or `fallback` if it is not set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_getenv_withdefault(
    name: *const c_char,
    fallback: *const c_char,
) -> *mut c_char {
    // SAFETY: each is null or a C string.
    unsafe {
        let given = gasnett_getenv(name);
        let value = if given.is_null() { fallback.cast_mut() } else { given };
        gasnett_envstr_display(name, value, given.is_null().into());
        value
    }
}

/// A variable as 1 (yes) or 0 (no), or `fallback` if it is unset or blank. Anything else is fatal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_getenv_yesno_withdefault(name: *const c_char, fallback: c_int) -> c_int {
    // SAFETY: the name is a C string.
    environment::switch(&unsafe { text(name) }, fallback != 0).into()
}

/// A variable as an integer, or `fallback` if it is unset or blank. If `bare_unit` is not 0 it is a
/// size such as "1.5 GB", and a number with no unit is multiplied by `bare_unit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_getenv_int_withdefault(
    name: *const c_char,
    fallback: i64,
    bare_unit: u64,
) -> i64 {
    // SAFETY: the name is a C string.
    environment::integer(&unsafe { text(name) }, fallback, bare_unit)
}

/// A variable as a number such as "1.5" or "3/8", or `fallback` if it is unset or blank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_getenv_dbl_withdefault(name: *const c_char, fallback: f64) -> f64 {
    // SAFETY: the name is a C string.
    environment::real(&unsafe { text(name) }, fallback)
}

/// Whether this process reports settings, as GASNET_VERBOSEENV asks.
#[unsafe(no_mangle)]
pub extern "C" fn gasnett_verboseenv() -> c_int {
    environment::verbose().into()
}

/// Reports a text setting, once, if gasnett_verboseenv().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_envstr_display(
    name: *const c_char,
    value: *const c_char,
    is_default: c_int,
) {
    // SAFETY: each is null or a C string.
    let (name, value) = unsafe { (text(name), (!value.is_null()).then(|| text(value))) };
    environment::display(&name, value.as_deref(), is_default != 0);
}

/// Reports an integer or a size, once, if gasnett_verboseenv().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_envint_display(
    name: *const c_char,
    value: i64,
    is_default: c_int,
    is_size: c_int,
) {
    // SAFETY: the name is a C string.
    let name = unsafe { text(name) };
    environment::display(&name, Some(&numbers::format_integer(value, is_size != 0)), is_default != 0);
}

/// Reports a real number, once, if gasnett_verboseenv().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_envdbl_display(name: *const c_char, value: f64, is_default: c_int) {
    // SAFETY: the name is a C string.
    environment::display(&unsafe { text(name) }, Some(&value.to_string()), is_default != 0);
}
