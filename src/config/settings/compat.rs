//! Settings for AM-2 and tagged messages.

crate::config::declare_settings! {}
