//! The order of start-up, and the end of the job.

pub mod exit;
pub mod info;
mod records;
pub mod segments;
mod start;

pub use crate::am::thread::shut_down as mark_shut_down;
pub use start::{Conduit, allows_further_endpoints, declare_conduit, is_shared, start};
