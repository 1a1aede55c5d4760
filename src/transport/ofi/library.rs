//! Loading libfabric, and asking what it offers.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::net::IpAddr;
use std::{fmt, mem, ptr};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::abi::*;
use crate::sys::environment;

const FILE_NAME: &str = "libfabric.so.1";

pub struct Library {
    version: unsafe extern "C" fn() -> u32,
    getinfo:
        unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const Info, *mut *mut Info) -> c_int,
    dupinfo: unsafe extern "C" fn(*const Info) -> *mut Info,
    freeinfo: unsafe extern "C" fn(*mut Info),
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub fabric: unsafe extern "C" fn(*mut FabricAttr, *mut *mut Fabric, *mut c_void) -> c_int,
}

static LIBRARY: OnceCell<Library> = OnceCell::new();
/// The lists that offers point into. A client's leak checker must see that they are still held.
static LISTS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Loads the library on first use. It is never unloaded.
pub fn load() -> Result<&'static Library, String> {
    LIBRARY.get_or_try_init(|| {
        // The PSM libraries would otherwise take a signal that arrives while they load.
        environment::suggest("IPATH_NO_BACKTRACE", "1");
        // SAFETY: libfabric's initialisers have no preconditions.
        let handle = unsafe { libloading::os::unix::Library::new(FILE_NAME) }
            .map_err(|error| format!("{error}; install libfabric, or add its directory to LD_LIBRARY_PATH"))?
            .into_raw();
        // SAFETY: the handle is open, and each type is that of the symbol in the version named.
        unsafe {
            Ok(Library {
                version: symbol(handle, c"fi_version", c"FABRIC_1.0")?,
                getinfo: symbol(handle, c"fi_getinfo", c"FABRIC_1.3")?,
                dupinfo: symbol(handle, c"fi_dupinfo", c"FABRIC_1.3")?,
                freeinfo: symbol(handle, c"fi_freeinfo", c"FABRIC_1.3")?,
                strerror: symbol(handle, c"fi_strerror", c"FABRIC_1.0")?,
                fabric: symbol(handle, c"fi_fabric", c"FABRIC_1.1")?,
            })
        }
    })
}

/// # Safety
/// `handle` is an open library, and `F` is the function pointer type of the symbol.
unsafe fn symbol<F>(handle: *mut c_void, name: &CStr, version: &CStr) -> Result<F, String> {
    // SAFETY: the caller vouches for the handle, and both strings are terminated.
    let address = unsafe { libc::dlvsym(handle, name.as_ptr(), version.as_ptr()) };
    if address.is_null() {
        return Err(format!("{FILE_NAME} lacks {name:?} of {version:?}; install libfabric 1.17 or later"));
    }
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { mem::transmute_copy(&address) })
}

/// One of libfabric's error numbers, as a positive value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

impl Errno {
    pub const AGAIN: Self = Self(FI_EAGAIN);

    pub fn check(status: isize) -> Result<usize, Self> {
        usize::try_from(status).map_err(|_| Self(-status as c_int))
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let library = LIBRARY.get().ok_or(fmt::Error)?;
        // SAFETY: fi_strerror returns a string for any number.
        formatter.write_str(&unsafe { text((library.strerror)(self.0)) })
    }
}

/// # Safety
/// `string` is null or a C string.
pub unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for a string that is not null.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into()
}

/// # Safety
/// `info` is an entry of libfabric's.
unsafe fn ip_address(info: &Info) -> Option<IpAddr> {
    if !matches!(info.addr_format, FI_SOCKADDR | FI_SOCKADDR_IN | FI_SOCKADDR_IN6) {
        return None;
    }
    // SAFETY: in these formats the address is null, or a socket address of the family that it states.
    unsafe {
        match c_int::from(info.src_addr.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some((*info.src_addr.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some((*info.src_addr.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}

/// The interface to ask of a library. 1.11 has all that we need, but before 1.18 efa does not let its
/// first two generations of adapter read and write by themselves.
fn api_version(library: u32) -> u32 {
    let version = |minor: u32| 1 << 16 | minor;
    if library >= version(18) { version(18) } else { version(11) }
}

/// One provider on one device.
pub struct Offer {
    pub library: &'static Library,
    /// Part of a list that is never freed.
    pub info: *mut Info,
    pub provider: String,
    pub device: String,
    /// For providers that use IP, the subnet.
    pub fabric: String,
    /// For providers that have one, this host's address.
    pub address: Option<IpAddr>,
    pub largest_message: usize,
}

impl Library {
    pub fn version(&self) -> String {
        // SAFETY: fi_version has no preconditions.
        let version = unsafe { (self.version)() };
        format!("{}.{}", version >> 16, version & 0xffff)
    }

    /// What meets our needs, in libfabric's order. Providers that can register local buffers by
    /// themselves do it better than our copying, so those offers come first.
    pub fn suitable_offers(&'static self) -> Vec<Offer> {
        let modes = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
        [modes, modes | FI_MR_LOCAL].into_iter().flat_map(|modes| self.offers_with(modes)).collect()
    }

    /// Everything on this host, to explain why none of it will do.
    pub fn all_offers(&'static self) -> Vec<Offer> {
        self.offers(ptr::null())
    }

    fn offers_with(&'static self, registration_modes: c_int) -> Vec<Offer> {
        // SAFETY: given null, fi_dupinfo returns a zeroed fi_info with all its attributes, or null.
        unsafe {
            let Some(hints) = (self.dupinfo)(ptr::null()).as_mut() else { return Vec::new() };
            hints.caps = FI_MSG | FI_RMA;
            hints.mode = FI_CONTEXT | FI_CONTEXT2;
            (*hints.ep_attr).r#type = FI_EP_RDM;
            (*hints.tx_attr).op_flags = FI_DELIVERY_COMPLETE;
            let domain = &mut *hints.domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.data_progress = FI_PROGRESS_MANUAL;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.av_type = FI_AV_TABLE;
            domain.mr_mode = registration_modes;
            let offers = self.offers(hints);
            (self.freeinfo)(hints);
            offers
        }
    }

    fn offers(&'static self, hints: *const Info) -> Vec<Offer> {
        let (mut offers, mut next) = (Vec::new(), ptr::null_mut());
        // SAFETY: the hints are null or libfabric's own. Each entry that it returns has all its attributes.
        unsafe {
            if (self.getinfo)(api_version((self.version)()), ptr::null(), ptr::null(), 0, hints, &mut next)
                != 0
            {
                return offers;
            }
            LISTS.lock().push(next as usize);
            while let Some(info) = next.as_ref() {
                offers.push(Offer {
                    library: self,
                    info: next,
                    provider: text((*info.fabric_attr).prov_name),
                    device: text((*info.domain_attr).name),
                    fabric: text((*info.fabric_attr).name),
                    address: ip_address(info),
                    largest_message: (*info.ep_attr).max_msg_size,
                });
                next = info.next;
            }
        }
        offers
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_library_that_knows_1_18_is_asked_for_it() {
        assert_eq!([0x1_0011, 0x1_0012, 0x2_0006].map(super::api_version), [0x1_000b, 0x1_0012, 0x1_0012]);
    }
}
