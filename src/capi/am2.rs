//! The AM-2 interface.
