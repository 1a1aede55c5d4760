//! Settings for tagged messages and the receive thread.

use crate::config::Bytes;

crate::config::declare_settings! {
    /// Memory that a rank may spend on MPI_Send messages that await their receive. Each sender has
    /// an equal share, past which its sends wait until they are matched.
    TAGGED_BACKLOG: Bytes = ("GASNET_TAGGED_BACKLOG", "256MB");
    /// Run handlers on a thread of the library's own too. Only for clients of the ibv conduit.
    RCV_THREAD: bool = ("GASNET_RCV_THREAD", "no");
    /// Nanoseconds for which that thread goes on polling after a message, before it sleeps.
    RCV_THREAD_IDLE: u64 = ("GASNET_RCV_THREAD_IDLE", "0");
    /// Most times in a second that it wakes. 0 is no limit.
    RCV_THREAD_RATE: u64 = ("GASNET_RCV_THREAD_RATE", "0");
}
