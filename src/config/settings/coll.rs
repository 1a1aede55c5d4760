//! Settings for collectives.

crate::config::declare_settings! {}
