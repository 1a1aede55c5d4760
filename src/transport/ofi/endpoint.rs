//! One reliable endpoint with its completion queue, and libfabric's calls on them.
//!
//! The domain is opened with `FI_THREAD_DOMAIN`, so its owner makes one call at a time.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{ptr, slice};

use libc::iovec;

use super::abi::*;
use super::library::{Errno, Offer};
use super::{RemoteKey, process};

/// What the provider allows.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most bytes that it copies during the call.
    pub inject: usize,
    pub largest_transfer: usize,
    /// The most remote ranges in one operation.
    pub destinations: usize,
    pub transmits: usize,
    pub receives: usize,
    /// Whether every local buffer must be registered.
    pub needs_descriptors: bool,
}

/// Local memory as an operation names it.
#[derive(Clone, Copy)]
pub struct Local {
    pub address: usize,
    pub len: usize,
    /// That of the region which holds it, or 0.
    pub descriptor: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Write,
    Read,
}

/// A registered range. It stays so until [`Endpoint::deregister`].
pub struct Region {
    handle: usize,
    pub whole: Local,
    pub key: RemoteKey,
}

/// An operation that failed. The context is 0 if it had none.
pub struct Failure {
    pub context: usize,
    pub errno: Errno,
}

pub struct Endpoint {
    domain: *mut Domain,
    av: *mut Av,
    cq: *mut Cq,
    ep: *mut Ep,
    /// All that is open, in the order of opening.
    objects: Vec<*mut Fid>,
    registration_modes: c_int,
    /// The modes that the provider did not ask for, and we obey for a test.
    pretended_modes: c_int,
    key_mask: u64,
    pub can_sleep: bool,
    pub limits: Limits,
}

// SAFETY: libfabric's objects belong to no thread, and `&mut` keeps the calls apart.
unsafe impl Send for Endpoint {}

/// Ends a sleep on the completion queue from another thread.
pub struct Alarm(usize);

impl Alarm {
    pub fn ring(&self) {
        let cq = self.0 as *mut Cq;
        // SAFETY: an alarm is kept only beside its endpoint, and this call is made to overlap a sleep.
        unsafe { ((*(*cq).ops).signal)(cq) };
    }
}

fn check(call: &str, status: c_int) -> Result<(), String> {
    Errno::check(status as isize).map(drop).map_err(|errno| format!("{call}: {errno}"))
}

impl Endpoint {
    /// `strict` adds every restriction that some provider makes.
    pub fn open(offer: &Offer, ranks: usize, completions: usize, strict: bool) -> Result<Self, String> {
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
            destinations: transmit.rma_iov_limit,
            transmits: transmit.size,
            receives: receive.size,
            needs_descriptors: registration_modes & FI_MR_LOCAL != 0,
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
            registration_modes,
            pretended_modes,
            key_mask: u64::MAX >> (64 - 8 * domain.mr_key_size.clamp(1, 8)),
            can_sleep: true,
            limits,
        };
        endpoint.open_objects(offer, ranks, completions)?;
        Ok(endpoint)
    }

    fn open_objects(&mut self, offer: &Offer, ranks: usize, completions: usize) -> Result<(), String> {
        let (info, none) = (offer.info, ptr::null_mut());
        let mut addresses = AvAttr {
            r#type: FI_AV_TABLE,
            rx_ctx_bits: 0,
            count: ranks,
            ep_per_node: 0,
            name: 0,
            map_addr: 0,
            flags: 0,
        };
        let queue = |wait_obj| CqAttr {
            size: completions,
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
            if (domain.cq_open)(self.domain, &mut queue(FI_WAIT_UNSPEC), &mut self.cq, none) != 0 {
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

    pub fn alarm(&self) -> Alarm {
        Alarm(self.cq as usize)
    }

    /// The address that peers give to [`Self::insert`].
    pub fn name(&mut self) -> Result<Vec<u8>, String> {
        let mut name = vec![0u8; 256];
        let mut len = name.len();
        // SAFETY: the endpoint is open, and the call writes `len` bytes at most.
        let status =
            unsafe { ((*(*self.ep).cm).getname)(self.ep.cast(), name.as_mut_ptr().cast(), &mut len) };
        check("fi_getname", status)?;
        name.truncate(len);
        Ok(name)
    }

    /// Learns a peer's name, and returns the handle that operations take.
    pub fn insert(&mut self, name: &[u8]) -> Result<u64, String> {
        // The provider decides how much to read, and expects alignment.
        let mut padded = [0u64; 32];
        bytemuck::cast_slice_mut(&mut padded)[..name.len()].copy_from_slice(name);
        let mut peer = FI_ADDR_UNSPEC;
        // SAFETY: the table is open, and no name is longer than the buffer.
        let inserted = unsafe {
            ((*(*self.av).ops).insert)(self.av, padded.as_ptr().cast(), 1, &mut peer, 0, ptr::null_mut())
        };
        check("fi_av_insert", inserted)?;
        if inserted == 1 { Ok(peer) } else { Err("fi_av_insert refused a peer's address".to_owned()) }
    }

    /// Registers memory for local use and, if `shared`, for peers that know the key.
    pub fn register(&mut self, address: usize, len: usize, shared: bool) -> Result<Region, String> {
        let remote = if shared { FI_REMOTE_READ | FI_REMOTE_WRITE } else { 0 };
        let access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | remote;
        let wanted_key = process::unguessable() & self.key_mask;
        let (mut mr, none) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the domain is open, and the region is used only once it exists.
        unsafe {
            let register = (*(*self.domain).mr).reg;
            let status =
                register(self.domain.cast(), address as _, len, access, 0, wanted_key, 0, &mut mr, none);
            check("fi_mr_reg", status)?;
            let operations = &*(*mr).fid.ops;
            let mut status = 0;
            if self.registration_modes & FI_MR_ENDPOINT != 0 {
                status = (operations.bind)(mr.cast(), self.ep.cast(), 0);
                if status == 0 {
                    status = (operations.control)(mr.cast(), FI_ENABLE, none);
                }
            }
            if status == -FI_ENOSYS && self.pretended_modes & FI_MR_ENDPOINT != 0 {
                status = 0;
            }
            if status == 0 && shared && (*mr).key == FI_KEY_NOTAVAIL {
                status = -FI_ENOSYS;
            }
            check("enabling a memory region", status).inspect_err(|_| {
                (operations.close)(mr.cast());
            })?;
            let base = if self.registration_modes & FI_MR_VIRT_ADDR != 0 { address as u64 } else { 0 };
            let whole = Local { address, len, descriptor: (*mr).mem_desc as usize };
            Ok(Region { handle: mr as usize, whole, key: [(*mr).key, base] })
        }
    }

    pub fn deregister(&mut self, region: Region) {
        let mr = region.handle as *mut Fid;
        // SAFETY: the region is open, and this consumes its only handle.
        unsafe { ((*(*mr).ops).close)(mr) };
    }

    /// Sends at most [`Limits::inject`] bytes, with no completion.
    pub fn inject(&mut self, peer: u64, frame: &[u8]) -> Result<(), Errno> {
        // SAFETY: the provider has copied the frame by the time it returns.
        let status = unsafe { ((*(*self.ep).msg).inject)(self.ep, frame.as_ptr().cast(), frame.len(), peer) };
        Errno::check(status).map(drop)
    }

    /// # Safety
    /// The buffer and the [`CONTEXT_SIZE`] bytes at `context` are the provider's until completion.
    pub unsafe fn receive(&mut self, buffer: Local, context: usize) -> Result<(), Errno> {
        let Local { address, len, descriptor } = buffer;
        // SAFETY: the endpoint is open, and the caller vouches for the memory.
        let status = unsafe {
            ((*(*self.ep).msg).recv)(
                self.ep,
                address as _,
                len,
                descriptor as _,
                FI_ADDR_UNSPEC,
                context as _,
            )
        };
        Errno::check(status).map(drop)
    }

    /// Completes as soon as the frame's memory is free.
    ///
    /// # Safety
    /// As for [`Self::receive`].
    pub unsafe fn send(&mut self, peer: u64, frame: Local, context: usize) -> Result<(), Errno> {
        let (vector, mut descriptor) = frame.parts();
        let message = Msg {
            msg_iov: &vector,
            desc: &mut descriptor,
            iov_count: 1,
            addr: peer,
            context: context as _,
            data: 0,
        };
        // SAFETY: the endpoint is open, and the caller vouches for the memory.
        let status =
            unsafe { ((*(*self.ep).msg).sendmsg)(self.ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE) };
        Errno::check(status).map(drop)
    }

    /// Writes or reads the `remote` ranges, and completes when the data is visible.
    ///
    /// # Safety
    /// As for [`Self::receive`], but a write of [`Limits::inject`] bytes or fewer frees its source at once.
    pub unsafe fn transfer(
        &mut self,
        direction: Direction,
        peer: u64,
        remote: &[RmaIov],
        local: Local,
        context: usize,
    ) -> Result<(), Errno> {
        let (vector, mut descriptor) = local.parts();
        let message = MsgRma {
            msg_iov: &vector,
            desc: &mut descriptor,
            iov_count: 1,
            addr: peer,
            rma_iov: remote.as_ptr(),
            rma_iov_count: remote.len(),
            context: context as _,
            data: 0,
        };
        let inject = if local.len <= self.limits.inject { FI_INJECT } else { 0 };
        // SAFETY: the endpoint is open, and the caller vouches for the memory.
        let status = unsafe {
            let rma = &*(*self.ep).rma;
            match direction {
                Direction::Write => {
                    (rma.writemsg)(self.ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE | inject)
                }
                Direction::Read => (rma.readmsg)(self.ep, &message, FI_COMPLETION),
            }
        };
        Errno::check(status).map(drop)
    }

    /// Drives the provider and collects what has finished, sleeping up to `wait` if nothing has.
    pub fn completions<'a>(
        &mut self,
        space: &'a mut [MaybeUninit<CqEntry>],
        wait: Option<Duration>,
    ) -> Result<&'a [CqEntry], Failure> {
        let (entries, room) = (space.as_mut_ptr().cast(), space.len());
        // SAFETY: the queue is open, and fills in as many entries as it reports, `room` at most.
        unsafe {
            let queue = &*(*self.cq).ops;
            let status = match wait {
                None => (queue.read)(self.cq, entries, room),
                Some(wait) => (queue.sread)(self.cq, entries, room, ptr::null(), wait.as_millis() as c_int),
            };
            match Errno::check(status) {
                Ok(count) => Ok(slice::from_raw_parts(entries, count)),
                Err(Errno(FI_EAVAIL)) => {
                    let mut error: CqError = std::mem::zeroed();
                    match (queue.readerr)(self.cq, &mut error, 0) {
                        1.. => Err(Failure { context: error.op_context, errno: Errno(error.err.abs()) }),
                        _ => Ok(&[]),
                    }
                }
                Err(Errno(FI_EAGAIN | libc::EINTR | libc::ETIMEDOUT | libc::ECANCELED)) => Ok(&[]),
                Err(errno) => Err(Failure { context: 0, errno }),
            }
        }
    }
}

impl Local {
    fn parts(self) -> (iovec, *mut c_void) {
        (iovec { iov_base: self.address as _, iov_len: self.len }, self.descriptor as _)
    }

    pub fn contains(&self, address: usize, len: usize) -> bool {
        address >= self.address && address + len <= self.address + self.len
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        for &object in self.objects.iter().rev() {
            // SAFETY: each is open, and is closed before those that it was made from.
            unsafe { ((*(*object).ops).close)(object) };
        }
    }
}
