//! Settings for the network.

crate::config::declare_settings! {}
