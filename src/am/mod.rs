//! Active Messages: handlers, tokens, sending, and the only poll loop.
//!
//! Why this cannot deadlock: a reply handler sends nothing, so replies always drain; a blocked reply
//! polls replies; a blocked request polls both; and nothing claimed is held while waiting.

mod client;
mod completion;
mod dispatch;
pub mod hsl;
mod idle;
mod long;
pub mod prepare;
mod progress;
mod send;
mod stall;
mod system;
pub mod thread;
mod wait;

pub(crate) use client::call_with_args;
pub use client::{ClientHandler, Signature, client_handler, register_client_handlers};
pub use completion::{SyncMode, blocking};
pub use dispatch::Token;
pub use idle::{WaitMode, set_wait_mode};
pub use progress::{Hook, poll, poll_if_allowed};
pub use send::{Message, WhenBusy, reply, request};
pub use stall::Awaited;
pub use system::{Family, SystemHandler, complete_remotely, register};
pub use wait::{client_poll, wait_for, wait_for_implicit, wait_step, wait_until};

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::config::settings::core::CHECKS;

static CHECKING: AtomicBool = AtomicBool::new(false);

/// Whether the costlier checks are on.
#[inline(always)]
pub fn checking() -> bool {
    CHECKING.load(Relaxed)
}

/// `oversubscribed` says that this host has more ranks than processors for them.
pub fn install(oversubscribed: bool) {
    CHECKING.store(*CHECKS.get(), Relaxed);
    progress::install();
    system::install();
    long::install();
    idle::install(oversubscribed);
    if oversubscribed || checking() {
        wait::poll_carefully();
    }
    stall::install();
}
