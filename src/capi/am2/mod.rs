//! The AM-2 interface, which amudp.h and amudp_spmd.h complete.

pub mod constants;
pub mod endpoints;
pub mod messages;
pub mod spmd;
pub mod statistics;
pub mod tables;

use std::ffi::c_int;

use constants::*;

use crate::am2::{self, Id, Name};
use crate::error::{self, Error};
use crate::topology::Call;

pub type tag_t = u64;
pub type handler_t = u8;
/// An index in a translation table.
pub type amudp_node_t = u32;

pub struct amudp_eb;
pub struct amudp_ep;
/// A bundle: endpoints that are polled together.
pub type eb_t = *mut amudp_eb;
pub type ep_t = *mut amudp_ep;

/// An endpoint's name. It may be copied to any rank of the job.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct en_t {
    pub _rank: u32,
    pub _id: u32,
}

/// While this is not 0, a call that returns an error also prints its cause.
#[unsafe(no_mangle)]
pub static mut AMX_VerboseErrors: c_int = 1;

impl From<Name> for en_t {
    fn from(name: Name) -> Self {
        Self { _rank: name.rank, _id: name.id }
    }
}

impl From<en_t> for Name {
    fn from(name: en_t) -> Self {
        Self { rank: name._rank, id: name._id }
    }
}

/// A value that was never a handle gives 0, which nothing has.
fn id<T>(handle: *mut T) -> Id {
    handle.addr().try_into().unwrap_or(0)
}

fn handle<T>(id: Id) -> *mut T {
    std::ptr::without_provenance_mut(id as usize)
}

fn status(call: Call, outcome: Result<(), Error>) -> c_int {
    let Err(failure) = outcome else { return AM_OK };
    // SAFETY: clients set this before their threads call in.
    if unsafe { AMX_VerboseErrors } != 0 {
        error::report(format_args!("{call}: {failure}"));
    }
    match failure {
        Error::WrongPhase(_) => AM_ERR_NOT_INIT,
        Error::BadArgument(_) => AM_ERR_BAD_ARG,
        Error::Resource(_) => AM_ERR_RESOURCE,
    }
}

fn null_pointer() -> Error {
    Error::BadArgument("a pointer is null".to_owned())
}

/// Where a call puts its result. It is null or writable, by the caller's promise.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

/// The status of a call with one result. Nothing is done if there is no place for it.
fn answer<T>(call: Call, place: Out<T>, work: impl FnOnce() -> Result<T, Error>) -> c_int {
    status(call, place.ok_or_else(null_pointer).and_then(|place| work().map(|value| _ = place.write(value))))
}
