//! Settings for memory limits, statistics and traces.

crate::config::declare_settings! {}
