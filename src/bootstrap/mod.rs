//! How a process learns its place in the job, and talks to the others before any transport exists.

/// The program's arguments as the client passed them to start-up; empty if it passed none.
#[derive(Default)]
pub struct Arguments {
    pub words: Vec<std::ffi::CString>,
    /// How many words after the program's name were ours, and are to be taken out of `argv`.
    pub consumed: usize,
    /// Whether the client was built for the `udp` conduit.
    pub udp_client: bool,
}

/// Joins the job. It may fork.
pub fn start(_arguments: &mut Arguments) -> Result<(), String> {
    Ok(())
}

pub fn rank() -> u32 {
    0
}

pub fn size() -> u32 {
    1
}

/// Every rank's contribution, in rank order.
pub fn all_gather(mine: &[u8]) -> Vec<Vec<u8>> {
    vec![mine.to_vec()]
}

/// Waits for every rank, calling `poll` meanwhile.
pub fn barrier(poll: &mut dyn FnMut()) {
    poll();
}
