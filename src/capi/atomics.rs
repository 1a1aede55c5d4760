//! Remote atomics.
