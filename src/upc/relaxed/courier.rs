//! A thread that sends held writes when the program makes no further call, as when it computes or spins
//! on its own memory. It starts with the first write that is held, and runs no handler.

use std::sync::LazyLock;
use std::thread::{self, Thread};
use std::time::Duration;

use super::BUFFERS;
use crate::error::fatal;

const DELAY: Duration = Duration::from_millis(1);

static COURIER: LazyLock<Thread> = LazyLock::new(|| {
    let builder = thread::Builder::new().name("upc-writes".to_owned());
    match gasnet_job::signals::while_blocked(|| builder.spawn(run)) {
        Ok(courier) => courier.thread().clone(),
        Err(error) => fatal!("cannot start the thread that sends UPC's buffered writes: {error}"),
    }
});

/// Says that a write is being held.
pub fn alert() {
    COURIER.unpark();
}

fn run() {
    loop {
        thread::park();
        thread::sleep(DELAY);
        while !try_to_send() {
            thread::sleep(DELAY);
        }
    }
}

fn try_to_send() -> bool {
    let Some(mut buffers) = BUFFERS.try_lock() else { return false };
    buffers.as_mut().is_none_or(|buffers| buffers.writes.try_release_held("a shared access"))
}
