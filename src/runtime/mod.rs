//! The order of start-up, and the end of the job.

pub mod exit;
mod files;
pub mod info;
mod records;
pub mod segments;
mod start;
pub mod tagged;
pub mod upc;

pub use crate::am::shut_down as mark_shut_down;
use start::is_shared;
pub use start::{Conduit, allows_further_endpoints, declare_conduit, start};
