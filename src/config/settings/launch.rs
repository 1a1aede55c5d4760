//! Settings for starting and ending a job.

crate::config::declare_settings! {}
