//! Leaving the client's floating-point state as it was.
#![allow(unsafe_code)]

use std::ffi::c_int;

/// Room for `fenv_t`, which is at most 32 bytes on the architectures that Linux supports.
type Environment = [u64; 8];

unsafe extern "C" {
    fn feholdexcept(saved: *mut Environment) -> c_int;
    fn fesetenv(saved: *const Environment) -> c_int;
}

/// Runs `work` with traps off, and drops the flags that it raises. Fortran runtimes report those at
/// exit, and some clients trap on them.
pub fn preserving_flags<T>(work: impl FnOnce() -> T) -> T {
    let mut saved = Environment::default();
    // SAFETY: `saved` is writable and large enough.
    unsafe { feholdexcept(&mut saved) };
    let result = std::hint::black_box(work());
    // SAFETY: `saved` was filled above.
    unsafe { fesetenv(&saved) };
    result
}
