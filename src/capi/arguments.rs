//! `main`'s arguments, from which start-up takes its own.

use std::ffi::{CStr, CString, c_char, c_int};

use super::handles::array_mut;

pub(super) struct MainArguments<'a>(Option<(&'a mut c_int, &'a mut *mut *mut c_char)>);

impl MainArguments<'_> {
    /// The pointers are null, or lead to `main`'s count and its array of C strings.
    pub unsafe fn import(argc: *mut c_int, argv: *mut *mut *mut c_char) -> Self {
        // SAFETY: the caller vouches for pointers that are not null.
        Self(unsafe { argc.as_mut().zip(argv.as_mut().filter(|argv| !argv.is_null())) })
    }

    fn pointers(&mut self) -> &mut [*mut c_char] {
        // SAFETY: `import` was promised an array of this length.
        self.0.as_mut().map_or(&mut [], |(argc, argv)| unsafe { array_mut(**argv, **argc as usize) })
    }

    pub fn words(&mut self) -> Vec<CString> {
        let words = self.pointers().iter().take_while(|word| !word.is_null());
        // SAFETY: `import` was promised C strings.
        words.map(|&word| unsafe { CStr::from_ptr(word) }.to_owned()).collect()
    }

    /// Hides from the program the `count` words that follow its name.
    pub fn remove(mut self, count: usize) {
        let pointers = self.pointers();
        if count == 0 || count >= pointers.len() {
            return;
        }
        pointers[count] = pointers[0];
        if let Some((argc, argv)) = self.0 {
            *argv = argv.wrapping_add(count);
            *argc -= count as c_int;
        }
    }
}
