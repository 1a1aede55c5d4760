//! The lists of numbers that ranks exchange during start-up.

/// Exchanges `mine` through an all-gather of bytes.
pub fn exchange(mine: &[u64], all_gather: impl FnOnce(&[u8]) -> Vec<Vec<u8>>) -> Vec<Vec<u64>> {
    let words = |bytes: &Vec<u8>| bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect();
    all_gather(bytemuck::cast_slice(mine)).iter().map(words).collect()
}
