//! Making endpoints and segments, and finding those of other ranks.

use std::ffi::{c_int, c_void};

use super::constants::*;
use super::handles::*;
use crate::endpoint::Segment;
use crate::error::{Error, fatal};
use crate::event::Handle;
use crate::runtime::{self, segments};
use crate::segment::everything::{self, Mode};
use crate::segment::{self, MAX_ENDPOINTS, View};
use crate::topology::Call;

pub const GASNETI_MAX_ENDPOINTS: usize = 64;
const _: () = assert!(GASNETI_MAX_ENDPOINTS == MAX_ENDPOINTS);

pub struct gasneti_memkind_s;
/// A kind of memory. There is one, `GEX_MK_HOST`.
pub type gex_MK_t = *mut gasneti_memkind_s;
const HOST_KIND: usize = 1;

/// If set, it is called with the primordial segment's address and size before any peer can use it.
#[unsafe(no_mangle)]
pub static mut gasnet_client_attach_hook: Option<unsafe extern "C" fn(*mut c_void, usize)> = None;

fn bad_argument<T>(why: &str) -> Result<T, Error> {
    Err(Error::BadArgument(why.to_owned()))
}

pub(super) fn attach(call: Call, size: usize) -> Result<Option<&'static Segment>, Error> {
    if everything::mode() == Mode::InsteadOfSegments {
        segments::finish_attach(call);
        super::rma::publish_windows(call);
        return Ok(None);
    }
    let segment = segments::attach(call, size, |address, size| {
        // SAFETY: the client sets the hook before it attaches, to a function of this type.
        unsafe {
            if let Some(hook) = gasnet_client_attach_hook {
                hook(address as *mut c_void, size);
            }
        }
    })?;
    super::rma::publish_windows(call);
    Ok(Some(segment))
}

/// Gives this rank's primordial endpoint a segment of `length` bytes, a multiple of the page size.
/// Collective over the primordial team; if it fails in one rank it fails in all. Under
/// `GASNET_SEGMENT_EVERYTHING` it is only a barrier, and yields `GEX_SEGMENT_INVALID`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_Segment_Attach(
    segment_p: *mut gex_Segment_t,
    tm: gex_TM_t,
    length: usize,
) -> c_int {
    const CALL: Call = "gex_Segment_Attach";
    // SAFETY: the handle is the library's own, and `segment_p` is null or writable.
    unsafe {
        if !std::ptr::eq(team(tm, CALL), crate::team::world(CALL)) {
            return status(CALL, bad_argument("the team must be the primordial one"));
        }
        status(
            CALL,
            attach(CALL, length)
                .map(|segment| store_if_wanted(segment_p, segment.map_or(std::ptr::null_mut(), export))),
        )
    }
}

/// Makes a segment of the client's memory at `address`, or of new memory if that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_Segment_Create(
    segment_p: *mut gex_Segment_t,
    client: gex_Client_t,
    address: gex_Addr_t,
    length: usize,
    kind: gex_MK_t,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_Segment_Create";
    let segment = if kind as usize != HOST_KIND {
        bad_argument("the only memory kind is GEX_MK_HOST")
    } else if length == 0 || flags != 0 {
        bad_argument("the length must not be 0, and flags must be")
    } else if address.is_null() {
        Segment::allocate(length)
    } else {
        // SAFETY: the client gives this memory over until it destroys the segment.
        Ok(unsafe { Segment::over(address as usize, length) })
    };
    // SAFETY: the handle is the library's own, and `segment_p` is writable.
    unsafe {
        import(client, CALL);
        status(CALL, segment.map(|segment| segment_p.write(export(Box::leak(Box::new(segment))))))
    }
}

/// Frees a segment that is not bound to an endpoint.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_Segment_Destroy(segment: gex_Segment_t, _flags: gex_Flags_t) {
    const CALL: Call = "gex_Segment_Destroy";
    // SAFETY: every segment is a leaked box, and nothing in the library refers to an unbound one.
    unsafe {
        import(segment, CALL).check_unbound(CALL);
        drop(Box::from_raw(segment.cast::<Segment>()));
    }
}

/// Adds an endpoint. As upstream, further endpoints serve RMA only.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_EP_Create(
    ep_p: *mut gex_EP_t,
    client: gex_Client_t,
    capabilities: gex_EP_Capabilities_t,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_EP_Create";
    if !runtime::allows_further_endpoints() {
        let why = "GASNET_MAXEPS is 1 for the smp, udp and mpi conduits: build for ofi to have more";
        return status(CALL, Err(Error::Resource(why.to_owned())));
    }
    if capabilities != GEX_EP_CAPABILITY_RMA {
        return status(CALL, bad_argument("a further endpoint has GEX_EP_CAPABILITY_RMA and no other"));
    }
    // SAFETY: the handle is the library's own, and `ep_p` is writable.
    unsafe {
        status(CALL, import(client, CALL).create_endpoint(flags).map(|endpoint| ep_p.write(export(endpoint))))
    }
}

/// Binds a segment for the rest of the job. Other ranks can use it once it is published.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_EP_BindSegment(
    ep: gex_EP_t,
    segment: gex_Segment_t,
    flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_EP_BindSegment";
    if ep.is_null() || segment.is_null() || flags != 0 {
        return status(CALL, bad_argument("the endpoint and the segment must be valid, and flags must be 0"));
    }
    // SAFETY: the handles are the library's own.
    status(CALL, unsafe { import(ep, CALL).bind(import(segment, CALL)) })
}

/// Tells the team about the segments bound to `eps`. Collective; the list may be empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_EP_PublishBoundSegment(
    tm: gex_TM_t,
    eps: *mut gex_EP_t,
    num_eps: usize,
    _flags: gex_Flags_t,
) -> c_int {
    const CALL: Call = "gex_EP_PublishBoundSegment";
    // SAFETY: the handles are the library's own, and there are `num_eps` of them.
    unsafe {
        let endpoints: Vec<_> = array(eps, num_eps).iter().map(|&ep| import(ep, CALL)).collect();
        segments::publish(CALL, team(tm, CALL), &endpoints);
    }
    GASNET_OK
}

/// Stands for a team in point-to-point calls: job ranks, with endpoint `remote_ep_index` in each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_TM_Pair(local_ep: gex_EP_t, remote_ep_index: gex_EP_Index_t) -> gex_TM_t {
    const CALL: Call = "gex_TM_Pair";
    if usize::from(remote_ep_index) >= MAX_ENDPOINTS {
        fatal!("{CALL}: endpoint index {remote_ep_index} is not below GASNET_MAXEPS, {MAX_ENDPOINTS}");
    }
    // SAFETY: the handle is the library's own.
    Pair { local: unsafe { import(local_ep, CALL) }.index, remote: remote_ep_index }.export()
}

unsafe fn describe(
    view: &View,
    owneraddr_p: *mut *mut c_void,
    localaddr_p: *mut *mut c_void,
    size_p: *mut usize,
) {
    // SAFETY: each pointer is null or writable.
    unsafe {
        store_if_wanted(owneraddr_p, view.base as *mut c_void);
        store_if_wanted(localaddr_p, view.local.map_or(0, usize::from) as *mut c_void);
        store_if_wanted(size_p, view.size);
    }
}

/// Where an endpoint's segment lies in its owner and here (null if it is not mapped), and its size
/// (0 if none is known). It never communicates. Any pointer may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_EP_QueryBoundSegmentNB(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    owneraddr_p: *mut *mut c_void,
    localaddr_p: *mut *mut c_void,
    size_p: *mut usize,
    _flags: gex_Flags_t,
) -> gex_Event_t {
    // SAFETY: the handle is the library's own, and each pointer is null or writable.
    unsafe {
        match &segment::peek(target(tm, rank, "gex_EP_QueryBoundSegmentNB")) {
            Some(view) => describe(view, owneraddr_p, localaddr_p, size_p),
            None => store_if_wanted(size_p, 0),
        }
    }
    export_event(Handle::DONE)
}

/// The older form: with no known segment it returns non-zero and stores nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_Segment_QueryBound(
    tm: gex_TM_t,
    rank: gex_Rank_t,
    owneraddr_p: *mut *mut c_void,
    localaddr_p: *mut *mut c_void,
    size_p: *mut usize,
) -> c_int {
    // SAFETY: the handle is the library's own, and each pointer is null or writable.
    unsafe {
        let view = segment::peek(target(tm, rank, "gex_Segment_QueryBound"));
        view.map(|view| describe(&view, owneraddr_p, localaddr_p, size_p)).is_none().into()
    }
}

/// Always fails: the host kind exists already, and device kinds are not supported.
#[unsafe(no_mangle)]
pub extern "C" fn gasneti_MK_Create() -> c_int {
    status("gex_MK_Create", bad_argument("the only memory kind is GEX_MK_HOST, which needs no creating"))
}

/// Ends the job: the host kind cannot be destroyed, and no other can be made.
#[unsafe(no_mangle)]
pub extern "C" fn gex_MK_Destroy(kind: gex_MK_t, _flags: gex_Flags_t) {
    fatal!("gex_MK_Destroy: {kind:p} is not a kind that gex_MK_Create made")
}
