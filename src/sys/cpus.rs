//! How much processor this process may use.

/// The number of CPUs that the affinity mask and the CPU quota leave to this process.
pub fn usable() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
