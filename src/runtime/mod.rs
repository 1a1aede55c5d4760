//! The order of start-up, and the end of the job.

pub mod exit;
