//! Opening and closing one reliable endpoint with its completion queue.
//!
//! The domain is opened with `FI_THREAD_DOMAIN`, so its owner makes one call at a time.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;

use super::abi::*;
use super::library::{Errno, Offer};
use super::provider;
use crate::bootstrap::Table;
use crate::sys::memory::Mapping;
use crate::topology::Rank;
use crate::transport::fabric::{Fault, Limits, MOST_OPERATIONS, Refusal};

/// Some providers cannot tell when the queue overflows, and some put injected sends in it.
const QUEUE_SIZE: usize = 4 * MOST_OPERATIONS;
/// Providers fill in room for as many peers as they are told to expect, and add more as needed.
const ADDRESSES_AT_A_TIME: usize = 16;

pub struct Endpoint {
    pub(super) domain: *mut Domain,
    av: *mut Av,
    pub(super) cq: *mut Cq,
    pub(super) ep: *mut Ep,
    /// All that is open but the regions, in the order of opening.
    objects: Vec<*mut Fid>,
    pub(super) regions: Vec<*mut Fid>,
    /// Every rank's, in the host's one copy.
    addresses: Option<Table>,
    /// The complement of the provider's handle for each rank, so that zeros are ranks with none yet.
    peers: Box<[u64]>,
    accepts_strangers: bool,
    /// [`CONTEXT_SIZE`] bytes for each tag.
    pub(super) contexts: Mapping,
    pub(super) registration_modes: c_int,
    /// The modes that the provider did not ask for, and we obey for a test.
    pub(super) pretended_modes: c_int,
    pub(super) key_mask: u64,
    pub(super) can_sleep: bool,
    pub(super) limits: Limits,
    pub(super) name: String,
}

// SAFETY: libfabric's objects belong to no thread, and `&mut` keeps the calls apart.
unsafe impl Send for Endpoint {}

pub(super) fn check(call: &str, status: c_int) -> Result<(), String> {
    Errno::check(status as isize).map(drop).map_err(|errno| format!("{call}: {errno}"))
}

impl Endpoint {
    /// `strict` adds every restriction that some provider makes.
    pub fn open(offer: &Offer, ranks: usize, strict: bool) -> Result<Self, String> {
        // SAFETY: the entry has all its attributes, and nothing else is using it.
        let (domain, transmit, receive) = unsafe {
            let info = &*offer.info;
            (&mut *info.domain_attr, &*info.tx_attr, &*info.rx_attr)
        };
        let mut pretended_modes = 0;
        if strict {
            pretended_modes = (FI_MR_LOCAL | FI_MR_ENDPOINT) & !domain.mr_mode;
            if matches!(&*offer.provider, "tcp" | "net") {
                // These providers enforce the modes that their domain is opened with.
                domain.mr_mode |= FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
            }
        }
        let registration_modes = domain.mr_mode | pretended_modes;
        let mut limits = Limits {
            inject: transmit.inject_size,
            largest_transfer: offer.largest_message,
            transmits: transmit.size,
            receives: receive.size,
            needs_descriptors: registration_modes & FI_MR_LOCAL != 0,
            offloads: !provider::uses_sockets(&offer.provider),
        };
        if strict {
            limits = Limits { inject: 0, largest_transfer: 100_000, transmits: 8, receives: 8, ..limits };
        }
        let mut endpoint = Self {
            domain: ptr::null_mut(),
            av: ptr::null_mut(),
            cq: ptr::null_mut(),
            ep: ptr::null_mut(),
            objects: Vec::new(),
            regions: Vec::new(),
            addresses: None,
            peers: bytemuck::zeroed_slice_box(ranks),
            accepts_strangers: provider::accepts_strangers(&offer.provider),
            contexts: Mapping::private(MOST_OPERATIONS * CONTEXT_SIZE)
                .map_err(|error| format!("no memory: {error}"))?,
            registration_modes,
            pretended_modes,
            key_mask: u64::MAX >> (64 - 8 * domain.mr_key_size.clamp(1, 8)),
            can_sleep: provider::can_sleep(&offer.provider),
            limits,
            name: format!("{} on {}", offer.provider, offer.device),
        };
        endpoint.open_objects(offer, ranks)?;
        Ok(endpoint)
    }

    fn open_objects(&mut self, offer: &Offer, ranks: usize) -> Result<(), String> {
        let (info, none) = (offer.info, ptr::null_mut());
        let mut addresses = AvAttr {
            r#type: FI_AV_TABLE,
            rx_ctx_bits: 0,
            count: if self.accepts_strangers { ranks.min(ADDRESSES_AT_A_TIME) } else { ranks },
            ep_per_node: 0,
            name: 0,
            map_addr: 0,
            flags: 0,
        };
        let queue = |wait_obj| CqAttr {
            size: QUEUE_SIZE,
            flags: 0,
            format: FI_CQ_FORMAT_MSG,
            wait_obj,
            signaling_vector: 0,
            wait_cond: 0,
            wait_set: 0,
        };
        // SAFETY: each object is used only after the call that opens it has succeeded, and every
        // libfabric object begins with its `fid`.
        unsafe {
            let mut fabric = ptr::null_mut();
            check("fi_fabric", (offer.library.fabric)((*info).fabric_attr, &mut fabric, none))?;
            self.objects.push(fabric.cast());
            check("fi_domain", ((*(*fabric).ops).domain)(fabric, info, &mut self.domain, none))?;
            self.objects.push(self.domain.cast());

            let domain = &*(*self.domain).ops;
            check("fi_av_open", (domain.av_open)(self.domain, &mut addresses, &mut self.av, none))?;
            self.objects.push(self.av.cast());
            if !self.can_sleep
                || (domain.cq_open)(self.domain, &mut queue(FI_WAIT_UNSPEC), &mut self.cq, none) != 0
            {
                self.can_sleep = false;
                check(
                    "fi_cq_open",
                    (domain.cq_open)(self.domain, &mut queue(FI_WAIT_NONE), &mut self.cq, none),
                )?;
            }
            self.objects.push(self.cq.cast());
            // Calls without flags of their own are injected sends, which must not wait for delivery.
            (*(*info).tx_attr).op_flags = 0;
            check("fi_endpoint", (domain.endpoint)(self.domain, info, &mut self.ep, none))?;
            self.objects.push(self.ep.cast());

            let (ep, operations) = (self.ep.cast(), &*(*self.ep).fid.ops);
            check("fi_ep_bind", (operations.bind)(ep, self.av.cast(), 0))?;
            check("fi_ep_bind", (operations.bind)(ep, self.cq.cast(), FI_SEND | FI_RECV))?;
            check("fi_enable", (operations.control)(ep, FI_ENABLE, none))
        }
    }

    /// The address that peers give to [`Self::learn`].
    pub fn address(&mut self) -> Result<Vec<u8>, String> {
        let mut name = vec![0u8; 256];
        let mut len = name.len();
        // SAFETY: the endpoint is open, and the call writes `len` bytes at most.
        let status =
            unsafe { ((*(*self.ep).cm).getname)(self.ep.cast(), name.as_mut_ptr().cast(), &mut len) };
        check("fi_getname", status)?;
        name.truncate(len);
        Ok(name)
    }

    /// Learns every rank's address. Where it can, it tells the provider of one only at its first use.
    pub fn learn(&mut self, addresses: Table) -> Result<(), String> {
        self.addresses = Some(addresses);
        if self.accepts_strangers {
            return Ok(());
        }
        (0..addresses.count()).try_for_each(|rank| self.insert(rank))
    }

    /// The provider's handle for `rank`.
    #[inline]
    pub(super) fn peer(&mut self, rank: Rank) -> Result<u64, Refusal> {
        if self.peers[rank as usize] == 0 {
            self.insert(rank).map_err(|text| Refusal::Failed(Fault { is_local: true, text }))?;
        }
        Ok(!self.peers[rank as usize])
    }

    #[cold]
    fn insert(&mut self, rank: Rank) -> Result<(), String> {
        let name = self.addresses.expect("nothing is sent before `learn`").get(rank);
        // The provider decides how much to read, and expects alignment.
        let mut padded = [0u64; 32];
        bytemuck::cast_slice_mut(&mut padded)[..name.len()].copy_from_slice(name);
        let mut peer = FI_ADDR_UNSPEC;
        // SAFETY: the table is open, and no name is longer than the buffer.
        let inserted = unsafe {
            ((*(*self.av).ops).insert)(self.av, padded.as_ptr().cast(), 1, &mut peer, 0, ptr::null_mut())
        };
        check("fi_av_insert", inserted)?;
        self.peers[rank as usize] = !peer;
        if inserted == 1 { Ok(()) } else { Err("fi_av_insert refused a peer's address".to_owned()) }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // Regions go after the endpoint, which may be bound to them or have receives in them.
        let endpoint = self.objects.pop_if(|last| *last == self.ep.cast());
        for &object in endpoint.iter().chain(&self.regions).chain(self.objects.iter().rev()) {
            // SAFETY: each is open, and is closed before those that it was made from.
            unsafe { ((*(*object).ops).close)(object) };
        }
    }
}
