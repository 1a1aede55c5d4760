//! AM-2's numbers. Many are here only to be printed in the header.

use std::ffi::c_int;

use super::tag_t;
use crate::am2::{self, Refusal};

pub type op_t = c_int;

pub const AM_OK: c_int = 0;
pub const AM_ERR_NOT_INIT: c_int = 1;
pub const AM_ERR_BAD_ARG: c_int = 2;
pub const AM_ERR_RESOURCE: c_int = 3;
pub const AM_ERR_NOT_SENT: c_int = 4;
pub const AM_ERR_IN_USE: c_int = 5;

/// The tag of an endpoint that accepts no message, as a new one does.
pub const AM_NONE: tag_t = 0;
/// The tag of an endpoint that accepts every message.
pub const AM_ALL: tag_t = 1;

/// Handler 0 receives the messages that come back, as `(int status, op_t opcode, void *token)`.
/// This and the next nine are the statuses.
pub const EBADARGS: c_int = 1;
pub const EBADENTRY: c_int = 2;
pub const EBADTAG: c_int = 3;
pub const EBADHANDLER: c_int = 4;
pub const EBADSEGOFF: c_int = 5;
pub const EBADLENGTH: c_int = 6;
pub const EBADENDPOINT: c_int = 7;
pub const ECONGESTION: c_int = 8;
pub const EUNREACHABLE: c_int = 9;
pub const EREPLYREJECTED: c_int = 10;

pub const AM_REQUEST_M: op_t = 1;
pub const AM_REQUEST_IM: op_t = 2;
pub const AM_REQUEST_XFER_M: op_t = 3;
pub const AM_REPLY_M: op_t = 4;
pub const AM_REPLY_IM: op_t = 5;
pub const AM_REPLY_XFER_M: op_t = 6;

pub const AMUDP_MAX_SHORT: c_int = 16;
pub const AMUDP_MAX_MEDIUM: c_int = 65000;
pub const AMUDP_MAX_LONG: c_int = 65000;
pub const AMUDP_MAX_NUMHANDLERS: c_int = 256;

const _: () = {
    assert!(AM_NONE == am2::ACCEPT_NONE && AM_ALL == am2::ACCEPT_ALL);
    assert!(EBADTAG == Refusal::Tag as c_int && EBADENDPOINT == Refusal::Endpoint as c_int);
    assert!(AMUDP_MAX_MEDIUM as usize == am2::MAX_DATA && AMUDP_MAX_LONG as usize == am2::MAX_DATA);
    assert!(AMUDP_MAX_NUMHANDLERS as usize == am2::HANDLERS);
};
