//! The largest segment that a rank may attach.

/// A bound on the size of one rank's segment.
pub struct Limit {
    /// A whole number of pages.
    pub bytes: usize,
    /// What sets the bound, for the message that refuses a larger segment.
    pub source: String,
}

/// The limit for a rank that shares its host's memory with `on_host` ranks, itself included, and
/// maps the segments of `in_neighbourhood` of them.
pub fn per_rank(on_host: usize, _in_neighbourhood: usize) -> Limit {
    let page = crate::sys::memory::page_size();
    Limit { bytes: (16 << 30) / on_host / page * page, source: "physical memory".to_owned() }
}
