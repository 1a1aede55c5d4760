//! Messages matched by source and tag.

/// Registers this layer's system handlers. Start-up calls it before any message can arrive.
pub fn install() {}
