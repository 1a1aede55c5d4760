//! Which providers and devices this host can use, best first.

use super::library::{self, Offer};
use crate::config::settings::network::OFI_DEVICE;
use crate::sys::environment;
use crate::sys::host::Resource;
use crate::transport::fabric::LARGEST_FRAME;
use gasnet_job::signals;

/// Fastest first. `psm3` comes late because it also offers itself on plain Ethernet; on its own
/// hardware `verbs` is there too.
const PREFERENCE: &[&str] =
    &["cxi", "efa", "opx", "psm2", "verbs;ofi_rxm", "tcp", "net", "tcp;ofi_rxm", "net;ofi_rxm", "psm3"];

/// Interfaces that lead to this host's containers and guests, and not to other hosts.
const LOCAL_BRIDGES: &[&str] = &["docker", "virbr", "br-", "cni", "podman", "lxcbr"];

/// Whether the provider runs on the kernel's sockets, and so pins no memory and moves no data unpolled.
pub fn uses_sockets(provider: &str) -> bool {
    matches!(provider.split(';').next(), Some("tcp" | "net" | "udp" | "sockets"))
}

pub struct Survey {
    /// The best device of each provider.
    pub usable: Vec<Offer>,
    /// For each of the other providers, its name and the reason.
    pub refusals: Vec<String>,
}

/// What the user and the job's shape ask of a device.
struct Wishes {
    spans_hosts: bool,
    device: Option<String>,
    /// `FI_TCP_IFACE`, which users set without knowing that `net` would ignore it.
    interface: Option<String>,
    providers: String,
}

impl Wishes {
    fn objection(&self, offer: &Offer) -> Option<String> {
        let is_ip = uses_sockets(&offer.provider) || offer.provider == "psm3";
        let is_loopback = offer.device == "lo";
        if offer.largest_message < LARGEST_FRAME {
            Some(format!("its messages hold only {} bytes", offer.largest_message))
        } else if self.spans_hosts && matches!(&*offer.provider, "shm" | "sm2") {
            Some("it works only within a host".to_owned())
        } else if let Some(device) = &self.device {
            (*device != offer.device).then(|| format!("it has no device '{device}' (GASNET_OFI_DEVICE)"))
        } else if let Some(interface) = self.interface.as_ref().filter(|_| is_ip) {
            (*interface != offer.device).then(|| format!("it has no interface '{interface}' (FI_TCP_IFACE)"))
        } else if self.spans_hosts && (is_loopback || offer.fabric.starts_with("fe80:")) {
            Some("it has no interface that reaches other hosts".to_owned())
        } else if !self.spans_hosts && uses_sockets(&offer.provider) && !is_loopback {
            Some("the loopback interface is down".to_owned())
        } else {
            None
        }
    }

    /// Lower is better.
    fn order(&self, offer: &Offer) -> impl Ord + use<> {
        let requested = self.providers.split(',').position(|name| name.trim() == offer.provider);
        let preferred = PREFERENCE.iter().position(|&name| name == offer.provider);
        let is_bridge = LOCAL_BRIDGES.iter().any(|prefix| offer.device.starts_with(prefix));
        (requested.unwrap_or(usize::MAX), preferred.unwrap_or(usize::MAX), is_bridge, offer.is_ipv6)
    }
}

/// Settings that providers read as they start, for a job of `size` ranks with the public name `job`.
pub fn prepare(size: u32, job: u64) {
    // A socket provider keeps a descriptor for each peer.
    let files = Resource(libc::RLIMIT_NOFILE as _);
    if files.limit().is_some_and(|limit| limit < 2 * u64::from(size)) {
        files.maximize();
    }
    environment::suggest("FI_UNIVERSE_SIZE", &size.to_string());
    // Without this, cxi ends the job when unexpected messages fill the adapter's own lists.
    environment::suggest("FI_CXI_RX_MATCH_MODE", "hybrid");
    let uuid = format!("00000000-0000-4000-{:04x}-{:012x}", job >> 48, job << 16 >> 16);
    environment::suggest("FI_PSM2_UUID", &uuid);
    environment::suggest("FI_PSM3_UUID", &uuid);
}

pub fn survey(spans_hosts: bool) -> Result<Survey, String> {
    let library = library::load()?;
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let wishes = Wishes {
        spans_hosts,
        device: OFI_DEVICE.get().clone(),
        interface: variable("FI_TCP_IFACE"),
        providers: variable("FI_PROVIDER").unwrap_or_default().to_lowercase(),
    };
    let mut offers = library.suitable_offers();
    offers.sort_by_key(|offer| wishes.order(offer));

    let (mut usable, mut refused) = (Vec::<Offer>::new(), Vec::new());
    for offer in offers {
        match wishes.objection(&offer) {
            Some(objection) => refused.push((offer.provider, objection)),
            None if usable.iter().any(|better| better.provider == offer.provider) => {}
            None => usable.push(offer),
        }
    }
    if usable.is_empty() && refused.is_empty() {
        let reason = "it has no reliable endpoint with messages, RMA and delivery completion";
        refused.extend(library.all_offers().into_iter().map(|offer| (offer.provider, reason.to_owned())));
    }

    let mut named: Vec<_> = usable.iter().map(|offer| offer.provider.clone()).collect();
    let mut refusals = Vec::new();
    for (provider, reason) in refused {
        if !named.contains(&provider) {
            refusals.push(format!("{provider}: {reason}"));
            named.push(provider);
        }
    }
    if usable.is_empty() && !wishes.providers.is_empty() {
        let (version, wanted) = (library.version(), wishes.providers);
        refusals
            .push(format!("libfabric {version} has nothing else here that FI_PROVIDER='{wanted}' allows"));
    } else if named.is_empty() {
        refusals.push(format!("libfabric {} finds no network on this host", library.version()));
    }
    Ok(Survey { usable, refusals })
}

/// The providers on this host, for `gasnetrun --info`. It needs no job.
pub fn describe() -> String {
    signals::keeping_handlers(|| {
        let library = library::load()?;
        let mut offers = library.suitable_offers();
        let wishes = Wishes { spans_hosts: true, device: None, interface: None, providers: String::new() };
        offers.sort_by_key(|offer| wishes.order(offer));
        let mut providers: Vec<(String, Vec<String>)> = Vec::new();
        for Offer { provider, device, .. } in offers {
            match providers.iter_mut().find(|(name, _)| *name == provider) {
                Some((_, devices)) if devices.contains(&device) => {}
                Some((_, devices)) => devices.push(device),
                None => providers.push((provider, vec![device])),
            }
        }
        let list: Vec<_> =
            providers.iter().map(|(name, devices)| format!("{name} ({})", devices.join(" "))).collect();
        let list = if list.is_empty() { "no usable provider".to_owned() } else { list.join(", ") };
        Ok(format!("{list}, in version {}", library.version()))
    })
    .unwrap_or_else(|error: String| format!("none: {error}"))
}
