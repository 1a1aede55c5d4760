//! Segments, their bounds, and where each peer's lies.

pub mod limit;
