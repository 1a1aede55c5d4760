//! What the client lends to an endpoint: its functions and its memory.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use super::packet::{Header, Refusal};
use crate::am::call_with_args;

/// What a handler knows of its message, and its right to reply.
pub struct Token {
    pub header: Header,
    pub(super) replied: Cell<bool>,
}

#[derive(Clone, Copy)]
pub struct Handler(unsafe extern "C" fn());

impl Handler {
    /// # Safety
    /// `function` has the parameters that AM-2 gives to the messages sent to it, or at index 0 to
    /// returned messages.
    pub unsafe fn new(function: unsafe extern "C" fn()) -> Self {
        Self(function)
    }

    /// # Safety
    /// The handler may use the `data` until it returns.
    pub(super) unsafe fn run(self, token: &Token, data: Option<(*mut u8, usize)>, args: &[i32]) {
        // SAFETY: `new` was promised a function of the shape of its messages.
        unsafe {
            match data {
                None => call_with_args!(self.0, (token: &Token), args),
                Some((buffer, len)) => {
                    call_with_args!(self.0, (token: &Token, buffer: *mut u8, len: usize), args)
                }
            }
        }
    }

    pub(super) fn run_returned(self, refusal: Refusal, token: &Token) {
        type Returned = unsafe extern "C" fn(c_int, c_int, &Token);
        // SAFETY: `new` was promised this shape for the function at index 0.
        unsafe {
            std::mem::transmute::<unsafe extern "C" fn(), Returned>(self.0)(
                refusal as c_int,
                token.header.opcode(),
                token,
            )
        }
    }
}

/// Ordinary memory that transfers may write.
#[derive(Clone, Copy, Default)]
pub struct Segment {
    start: usize,
    len: usize,
}

impl Segment {
    /// # Safety
    /// Whatever part of the range a peer transfers to is writable while an endpoint has the segment.
    pub unsafe fn new(start: *mut c_void, len: usize) -> Self {
        Self { start: start as usize, len }
    }

    pub fn bounds(self) -> (*mut c_void, usize) {
        (self.start as *mut c_void, self.len)
    }

    /// Copies `data` in, all or nothing, and says where it went.
    pub(super) fn write(self, offset: usize, data: &[u8]) -> Result<*mut u8, Refusal> {
        // A client may give a segment that starts at 0, to use addresses as offsets.
        let place = self.start.wrapping_add(offset) as *mut u8;
        if offset > self.len || !data.is_empty() && (self.len == 0 || place.is_null()) {
            return Err(Refusal::Offset);
        }
        if data.len() > self.len - offset {
            return Err(Refusal::Length);
        }
        if !data.is_empty() {
            // SAFETY: the range was just checked to lie in what `new` was promised, and `data` is our own copy.
            unsafe { place.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        }
        Ok(place)
    }
}
