//! Settings for AM-2 and tagged messages.

use crate::config::Bytes;

crate::config::declare_settings! {
    /// Memory that a rank may spend on MPI_Send messages that await their receive. Each sender has
    /// an equal share, past which its sends wait until they are matched.
    TAGGED_BACKLOG: Bytes = ("GASNET_TAGGED_BACKLOG", "256MB");
}
