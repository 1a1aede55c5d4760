//! What ranks send to rank 0, as self-describing records that may come in any order.

use std::io;

/// One rank's record.
pub fn write(rank: u32, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    Ok([&rank.to_le_bytes(), &length.to_le_bytes(), bytes].concat())
}

/// Takes one record for each of `size` ranks off the front of `records`, and orders them by rank.
pub fn read(records: &mut &[u8], size: u32) -> io::Result<Vec<Vec<u8>>> {
    let mut all = vec![Vec::new(); size as usize];
    for _ in 0..size {
        let (rank, bytes) = take(records).ok_or(io::ErrorKind::InvalidData)?;
        *all.get_mut(rank as usize).ok_or(io::ErrorKind::InvalidData)? = bytes.to_vec();
    }
    Ok(all)
}

/// Takes the first record off `records`, with its rank.
pub fn take<'a>(records: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (rank, rest) = records.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *records = rest;
    Some((u32::from_le_bytes(*rank), bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_ordered_and_what_follows_is_left() {
        let bytes = [write(1, b"one").unwrap(), write(0, b"").unwrap(), b"next".to_vec()].concat();
        let mut rest = bytes.as_slice();
        assert_eq!(read(&mut rest, 2).unwrap(), [b"".to_vec(), b"one".to_vec()]);
        assert_eq!(rest, b"next");
        assert!(read(&mut &bytes[..10], 2).is_err(), "cut short");
        assert!(read(&mut &bytes[..], 1).is_err(), "rank 1 of 1");
    }
}
