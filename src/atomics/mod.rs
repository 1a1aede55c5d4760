//! Remote atomic operations.

/// Registers this layer's system handlers. Start-up calls it before any message can arrive.
pub fn install() {}
