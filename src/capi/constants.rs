//! The types and constants of `gasnet_fwd.h`. Their values are upstream's, because clients repeat them.

use std::ffi::c_void;

pub type gex_Rank_t = u32;
pub type gex_EP_Index_t = u16;
pub type gex_Addr_t = *mut c_void;
pub type gex_Flags_t = u32;
/// A data type of atomics and reductions.
pub type gex_DT_t = u32;
/// An operation of atomics and reductions.
pub type gex_OP_t = u32;
pub type gex_EP_Capabilities_t = u32;

pub struct _gex_event_s;
/// An operation that may not have completed yet.
pub type gex_Event_t = *mut _gex_event_s;

/// An endpoint anywhere in the job.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct gex_EP_Location_t {
    pub gex_rank: gex_Rank_t,
    pub gex_ep_index: gex_EP_Index_t,
}

pub const GEX_DT_I32: gex_DT_t = 1u32 << 0;
pub const GEX_DT_U32: gex_DT_t = 1u32 << 1;
pub const GEX_DT_I64: gex_DT_t = 1u32 << 2;
pub const GEX_DT_U64: gex_DT_t = 1u32 << 3;
pub const GEX_DT_FLT: gex_DT_t = 1u32 << 4;
pub const GEX_DT_DBL: gex_DT_t = 1u32 << 5;
pub const GEX_DT_USER: gex_DT_t = 1u32 << 6;

pub const GEX_OP_AND: gex_OP_t = 1u32 << 0;
pub const GEX_OP_OR: gex_OP_t = 1u32 << 1;
pub const GEX_OP_XOR: gex_OP_t = 1u32 << 2;
pub const GEX_OP_ADD: gex_OP_t = 1u32 << 3;
pub const GEX_OP_SUB: gex_OP_t = 1u32 << 4;
pub const GEX_OP_MULT: gex_OP_t = 1u32 << 5;
pub const GEX_OP_MIN: gex_OP_t = 1u32 << 6;
pub const GEX_OP_MAX: gex_OP_t = 1u32 << 7;
pub const GEX_OP_INC: gex_OP_t = 1u32 << 8;
pub const GEX_OP_DEC: gex_OP_t = 1u32 << 9;
pub const GEX_OP_SET: gex_OP_t = 1u32 << 10;
pub const GEX_OP_CAS: gex_OP_t = 1u32 << 11;
pub const GEX_OP_FAND: gex_OP_t = 1u32 << 15;
pub const GEX_OP_FOR: gex_OP_t = 1u32 << 16;
pub const GEX_OP_FXOR: gex_OP_t = 1u32 << 17;
pub const GEX_OP_FADD: gex_OP_t = 1u32 << 18;
pub const GEX_OP_FSUB: gex_OP_t = 1u32 << 19;
pub const GEX_OP_FMULT: gex_OP_t = 1u32 << 20;
pub const GEX_OP_FMIN: gex_OP_t = 1u32 << 21;
pub const GEX_OP_FMAX: gex_OP_t = 1u32 << 22;
pub const GEX_OP_FINC: gex_OP_t = 1u32 << 23;
pub const GEX_OP_FDEC: gex_OP_t = 1u32 << 24;
pub const GEX_OP_SWAP: gex_OP_t = 1u32 << 25;
pub const GEX_OP_FCAS: gex_OP_t = 1u32 << 26;
pub const GEX_OP_GET: gex_OP_t = 1u32 << 27;
pub const GEX_OP_USER: gex_OP_t = 1u32 << 30;
pub const GEX_OP_USER_NC: gex_OP_t = 1u32 << 31;
pub const GEX_OP_CSWAP: gex_OP_t = GEX_OP_FCAS;

pub const GEX_FLAG_IMMEDIATE: gex_Flags_t = 1u32 << 0;
pub const GEX_FLAG_SELF_SEG_UNKNOWN: gex_Flags_t = 1u32 << 3;
pub const GEX_FLAG_SELF_SEG_SOME: gex_Flags_t = 1u32 << 4;
pub const GEX_FLAG_SELF_SEG_BOUND: gex_Flags_t = 1u32 << 5;
pub const GEX_FLAG_SELF_SEG_OFFSET: gex_Flags_t = 1u32 << 6;
pub const GEX_FLAG_PEER_SEG_UNKNOWN: gex_Flags_t = 1u32 << 7;
pub const GEX_FLAG_PEER_SEG_SOME: gex_Flags_t = 1u32 << 8;
pub const GEX_FLAG_PEER_SEG_BOUND: gex_Flags_t = 1u32 << 9;
pub const GEX_FLAG_PEER_SEG_OFFSET: gex_Flags_t = 1u32 << 10;
pub const GEX_FLAG_ENABLE_LEAF_LC: gex_Flags_t = 1u32 << 11;
pub const GEX_FLAG_PEER_NEVER_NBRHD: gex_Flags_t = 1u32 << 14;
pub const GEX_FLAG_PEER_NEVER_SELF: gex_Flags_t = 1u32 << 15;

pub const GEX_FLAG_AM_PREPARE_LEAST_CLIENT: gex_Flags_t = 1u32 << 11;
pub const GEX_FLAG_AM_PREPARE_LEAST_ALLOC: gex_Flags_t = 1u32 << 12;
pub const GEX_FLAG_AM_SHORT: gex_Flags_t = 1u32 << 0;
pub const GEX_FLAG_AM_MEDIUM: gex_Flags_t = 1u32 << 1;
pub const GEX_FLAG_AM_LONG: gex_Flags_t = 1u32 << 2;
pub const GEX_FLAG_AM_MEDLONG: gex_Flags_t = GEX_FLAG_AM_MEDIUM | GEX_FLAG_AM_LONG;
pub const GEX_FLAG_AM_REQUEST: gex_Flags_t = 1u32 << 3;
pub const GEX_FLAG_AM_REPLY: gex_Flags_t = 1u32 << 4;
pub const GEX_FLAG_AM_REQREP: gex_Flags_t = GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_REPLY;

pub const GEX_FLAG_AD_FAVOR_MY_RANK: gex_Flags_t = 1u32 << 0;
pub const GEX_FLAG_AD_FAVOR_MY_NBRHD: gex_Flags_t = 1u32 << 1;
pub const GEX_FLAG_AD_FAVOR_REMOTE: gex_Flags_t = 1u32 << 2;
pub const GEX_FLAG_AD_REL: gex_Flags_t = 1u32 << 1;
pub const GEX_FLAG_AD_ACQ: gex_Flags_t = 1u32 << 2;
pub const GEX_FLAG_AD_MY_RANK: gex_Flags_t = 1u32 << 11;
pub const GEX_FLAG_AD_MY_NBRHD: gex_Flags_t = 1u32 << 12;
pub const GEX_FLAG_RANK_IS_JOBRANK: gex_Flags_t = 1u32 << 13;

pub const GEX_FLAG_USES_GASNET1: gex_Flags_t = 1u32 << 0;
pub const GEX_FLAG_DEFER_THREADS: gex_Flags_t = 1u32 << 1;

pub const GEX_FLAG_TM_SCRATCH_SIZE_MIN: gex_Flags_t = 1u32 << 0;
pub const GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED: gex_Flags_t = 1u32 << 1;
pub const GEX_FLAG_TM_GLOBAL_SCRATCH: gex_Flags_t = 1u32 << 2;
pub const GEX_FLAG_TM_LOCAL_SCRATCH: gex_Flags_t = 1u32 << 3;
pub const GEX_FLAG_TM_SYMMETRIC_SCRATCH: gex_Flags_t = 1u32 << 4;
pub const GEX_FLAG_TM_NO_SCRATCH: gex_Flags_t = 1u32 << 5;
pub const GEX_FLAG_SCRATCH_SEG_OFFSET: gex_Flags_t = 1u32 << 6;
pub const GEX_FLAG_GLOBALLY_QUIESCED: gex_Flags_t = 1u32 << 13;

pub const GEX_FLAG_HINT_ACCEL_AD: gex_Flags_t = 1u32 << 0;
pub const GEX_FLAG_HINT_ACCEL_COLL: gex_Flags_t = 1u32 << 1;
pub const GEX_FLAG_HINT_ACCEL_ALL: gex_Flags_t = GEX_FLAG_HINT_ACCEL_AD | GEX_FLAG_HINT_ACCEL_COLL;

pub const GEX_EP_CAPABILITY_RMA: gex_EP_Capabilities_t = 1u32 << 0;
pub const GEX_EP_CAPABILITY_AM: gex_EP_Capabilities_t = 1u32 << 1;
pub const GEX_EP_CAPABILITY_VIS: gex_EP_Capabilities_t = 1u32 << 2;
pub const GEX_EP_CAPABILITY_COLL: gex_EP_Capabilities_t = 1u32 << 3;
pub const GEX_EP_CAPABILITY_AD: gex_EP_Capabilities_t = 1u32 << 4;
pub const GEX_EP_CAPABILITY_ALL: gex_EP_Capabilities_t = (1u32 << 5) - 1;
