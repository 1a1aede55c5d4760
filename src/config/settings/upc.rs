//! Settings for UPC.

crate::config::declare_settings! {}
