//! Settings for the network.

use std::time::Duration;

crate::config::declare_settings! {
    /// The network interface or adapter to use, as `gasnetrun --info` names it.
    OFI_DEVICE: Option<String> = ("GASNET_OFI_DEVICE", "");
    /// Most requests in flight to one peer, where each 4 KiB of payload counts as one more. Unset, 2 MiB of them.
    AM_THROTTLE: Option<u64> = ("GASNET_AM_THROTTLE", "");
    /// Whether small messages, puts, gets and atomics that come in a burst travel together.
    BATCHING: bool = ("GASNET_NETWORK_BATCHING", "yes");
    /// The share of a host's memory that may be registered; 0.7 if the provider pins it, else no limit.
    PINNABLE_RATIO: Option<f64> = ("GASNET_PHYSMEM_PINNABLE_RATIO", "");
    /// For testing: obey every restriction that a provider can make, whether or not this one does.
    OFI_STRICT: bool = ("GASNET_OFI_STRICT", "no");
    /// For testing: hold each message, put and get for a random time up to this, which reorders them.
    OFI_DELAY: Duration = ("GASNET_OFI_DELAY", "0");
}
