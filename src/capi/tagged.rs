//! Tagged messages.
