//! Settings for the network.

use std::time::Duration;

use crate::config::values::Ranks;

crate::config::declare_settings! {
    /// The network interface or adapter to use, as `gasnetrun --info` names it.
    OFI_DEVICE: Option<String> = ("GASNET_OFI_DEVICE", "");
    /// What picks a rank's GASNET_OFI_DEVICE_0, _1 and so on: Socket, Node, Core, HRank or JRank, with / or % a number.
    OFI_DEVICE_TYPE: String = ("GASNET_OFI_DEVICE_TYPE", "Socket");
    /// Whether ranks print their providers and devices at start-up.
    OFI_LIST_DEVICES: bool = ("GASNET_OFI_LIST_DEVICES", "no");
    /// The ranks that do so.
    OFI_LIST_DEVICES_NODES: Ranks = ("GASNET_OFI_LIST_DEVICES_NODES", "*");
    /// Whether to tell libfabric the size of the job, in FI_UNIVERSE_SIZE.
    OFI_SET_UNIVERSE_SIZE: bool = ("GASNET_OFI_SET_UNIVERSE_SIZE", "yes");
    /// Leave out the warnings of a slow provider and of a low `ulimit -l`.
    QUIET: bool = ("GASNET_QUIET", "no");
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
