//! Atomic domains. Every domain uses the processor's atomics, so making one needs no communication.

use std::ffi::c_void;

use crate::atomics::{Op, Scalar, Value, Windows};
use crate::capi::constants::*;
use crate::capi::handles::*;
use crate::endpoint::ClientData;
use crate::error::fatal;
use crate::segment::Target;
use crate::topology::Call;

pub struct gasneti_ad_s;
pub type gex_AD_t = *mut gasneti_ad_s;

impl Opaque for gasneti_ad_s {
    type Object = Domain;
    const NAME: &str = "atomic domain";
}

const TYPE_NAMES: [&str; Scalar::ALL.len()] =
    ["int32_t", "uint32_t", "int64_t", "uint64_t", "float", "double"];
const FETCHING_SHIFT: u32 = GEX_OP_FAND.ilog2();
const NON_FETCHING: gex_OP_t = (GEX_OP_CAS << 1) - 1;
const EVERY_OP: gex_OP_t = NON_FETCHING | NON_FETCHING << FETCHING_SHIFT | GEX_OP_GET;
const BITWISE: gex_OP_t = GEX_OP_AND | GEX_OP_OR | GEX_OP_XOR | GEX_OP_FAND | GEX_OP_FOR | GEX_OP_FXOR;

pub(in crate::capi) struct Domain {
    windows: Windows,
    /// The operations by type, so that one test checks both. Only the domain's own type has any.
    ops: [gex_OP_t; Scalar::ALL.len()],
    /// `GEX_FLAG_RANK_IS_JOBRANK`, unless that flag makes no difference in this team.
    renumbering_flag: gex_Flags_t,
    scalar: Scalar,
    tm: gex_TM_t,
    flags: gex_Flags_t,
    data: ClientData,
}

impl Domain {
    #[inline(always)]
    pub(super) fn allows<T: Value>(&self, opcode: gex_OP_t) -> bool {
        self.ops[T::SCALAR as usize] & opcode != 0
    }

    /// Where the target is mapped, if that is quick to tell. The domain allows something on `T`.
    #[inline(always)]
    pub(super) fn place<T: Value>(
        &self,
        rank: gex_Rank_t,
        address: usize,
        flags: gex_Flags_t,
    ) -> Option<*mut T> {
        if flags & self.renumbering_flag == 0 { self.windows.find(rank, address) } else { None }
    }

    pub(super) fn target(&self, call: Call, rank: gex_Rank_t, flags: gex_Flags_t) -> Target {
        // SAFETY: a team outlives its domains.
        if flags & GEX_FLAG_RANK_IS_JOBRANK == 0 {
            unsafe { target(self.tm, rank, call) }
        } else {
            job_target(rank, call)
        }
    }

    /// The operation that `opcode` names, and whether it fetches. Ends the job if it is not allowed.
    #[inline(always)]
    pub(super) fn decode<T: Value>(&self, call: Call, opcode: gex_OP_t) -> (Op, bool) {
        if !self.allows::<T>(opcode) || !opcode.is_power_of_two() {
            self.refuse(call, T::SCALAR, opcode);
        }
        match opcode {
            GEX_OP_SET => (Op::Set, false),
            _ if opcode & NON_FETCHING != 0 => (Op::ALL[opcode.ilog2() as usize], false),
            _ => (Op::ALL[(opcode.ilog2() - FETCHING_SHIFT) as usize], true),
        }
    }

    #[cold]
    #[inline(never)]
    fn refuse(&self, call: Call, scalar: Scalar, opcode: gex_OP_t) -> ! {
        let own = self.scalar as usize;
        if scalar != self.scalar {
            fatal!("{call}: the domain is for {}", TYPE_NAMES[own]);
        }
        fatal!(
            "{call}: opcode {opcode:#x} is not one of the domain's operations, which are {:#x}",
            self.ops[own]
        )
    }
}

/// Makes a domain for the operations `ops` on the type `dt`. The `GEX_FLAG_AD_FAVOR_*` hints change nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_Create(
    ad_p: *mut gex_AD_t,
    tm: gex_TM_t,
    dt: gex_DT_t,
    ops: gex_OP_t,
    flags: gex_Flags_t,
) {
    const CALL: Call = "gex_AD_Create";
    // SAFETY: the handle is the library's own.
    let team = unsafe { team(tm, CALL) };
    let Some(&scalar) = Scalar::ALL.iter().find(|&&scalar| dt == 1 << scalar as u32) else {
        fatal!(
            "{CALL}: {dt:#x} is not a type for atomics: use one of GEX_DT_I32, _U32, _I64, _U64, _FLT and _DBL"
        )
    };
    let unsuitable = ops & (!EVERY_OP | if scalar.is_float() { BITWISE } else { 0 });
    if unsuitable != 0 {
        fatal!("{CALL}: the operations {unsuitable:#x} do not apply to {}", TYPE_NAMES[scalar as usize]);
    }
    let members = || (0..team.size).filter_map(|rank| team.member(rank));
    let has_job_ranks = members().eq((0..team.size).map(Target::primordial));
    let domain = Box::new(Domain {
        windows: Windows::new(members(), scalar),
        ops: Scalar::ALL.map(|other| if other == scalar { ops } else { 0 }),
        renumbering_flag: if has_job_ranks { 0 } else { GEX_FLAG_RANK_IS_JOBRANK },
        scalar,
        tm,
        flags,
        data: ClientData::default(),
    });
    // SAFETY: the caller gives a place for the handle.
    unsafe { ad_p.write(Box::into_raw(domain).cast()) };
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_Destroy(ad: gex_AD_t) {
    // SAFETY: the handle is the box that `gex_AD_Create` made, and the caller is done with it.
    unsafe {
        import(ad, "gex_AD_Destroy");
        drop(Box::from_raw(ad.cast::<Domain>()));
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_QueryFlags(ad: gex_AD_t) -> gex_Flags_t {
    // SAFETY: the handle is the library's own.
    unsafe { import(ad, "gex_AD_QueryFlags") }.flags
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_QueryTM(ad: gex_AD_t) -> gex_TM_t {
    // SAFETY: the handle is the library's own.
    unsafe { import(ad, "gex_AD_QueryTM") }.tm
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_QueryDT(ad: gex_AD_t) -> gex_DT_t {
    // SAFETY: the handle is the library's own.
    1 << unsafe { import(ad, "gex_AD_QueryDT") }.scalar as u32
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_QueryOps(ad: gex_AD_t) -> gex_OP_t {
    // SAFETY: the handle is the library's own.
    let domain = unsafe { import(ad, "gex_AD_QueryOps") };
    domain.ops[domain.scalar as usize]
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_SetCData(ad: gex_AD_t, value: *const c_void) {
    // SAFETY: the handle is the library's own.
    unsafe { import(ad, "gex_AD_SetCData") }.data.set(value);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_AD_QueryCData(ad: gex_AD_t) -> *mut c_void {
    // SAFETY: the handle is the library's own.
    unsafe { import(ad, "gex_AD_QueryCData") }.data.get()
}
