//! Numbers and bit masks as text, and back.

use crate::config::parse;

/// A size in the largest unit that is exact, or that leaves at least two digits when rounding down.
pub fn format_size(bytes: u64) -> String {
    let units = [(1 << 40, "TB"), (1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB"), (1, "B")];
    match units
        .into_iter()
        .find(|&(unit, _)| bytes >= 10 * unit || (bytes >= unit && bytes.is_multiple_of(unit)))
    {
        Some((unit, name)) => format!("{} {name}", bytes / unit),
        None => "0".to_owned(),
    }
}

pub fn format_integer(value: i64, is_size: bool) -> String {
    if !is_size {
        return value.to_string();
    }
    format!("{}{}", if value < 0 { "-" } else { "" }, format_size(value.unsigned_abs()))
}

/// Reads a signed integer or size, in which a bare number counts in units of `bare_unit` bytes
/// (0 for a plain number).
pub fn parse_integer(text: &str, bare_unit: u64) -> Result<i64, String> {
    let text = text.trim();
    let (digits, sign) = text.strip_prefix('-').map_or((text, 1), |digits| (digits, -1));
    match parse::size(digits, bare_unit.max(1)) {
        // Values above `i64::MAX` wrap, so that a client can read a 64-bit mask.
        Ok(magnitude) => Ok((magnitude as i64).wrapping_mul(sign)),
        Err(_) if bare_unit == 0 => Err("a whole number".to_owned()),
        Err(expected) => Err(expected),
    }
}

/// Like `atoi`: the number that the text starts with, or 0.
pub fn parse_leading_integer(text: &str, bare_unit: u64) -> i64 {
    const LONGEST_NUMBER: usize = 80;
    let text = text.trim_start();
    let mut starts = (1..=LONGEST_NUMBER).rev().filter_map(|len| text.get(..len));
    starts.find_map(|start| parse_integer(start, bare_unit).ok()).unwrap_or(0)
}

/// The names of the bits in `mask`, joined by `|`. `names` has a word for each bit, `-` if unused.
pub fn format_mask(mask: u32, prefix: &str, names: &str) -> String {
    let name = |bit| Some(format!("{prefix}{}", names.split(' ').nth(bit).filter(|&name| name != "-")?));
    match (0..32).filter(|bit| mask >> bit & 1 == 1).map(name).collect::<Option<Vec<_>>>() {
        None => "(invalid)".to_owned(),
        Some(names) if names.is_empty() => "(empty)".to_owned(),
        Some(names) => names.join("|"),
    }
}

/// A quick, insecure hash (FNV-1a).
pub fn checksum(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

pub fn count_zeros(bytes: &[u8]) -> usize {
    // Counting in bytes lets the compiler use whole vectors.
    let in_chunk = |chunk: &[u8]| chunk.iter().fold(0u8, |zeros, &byte| zeros + u8::from(byte == 0));
    bytes.chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum()
}
