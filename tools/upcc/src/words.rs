//! What the command lines of upcc and upcrun have in common.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::Command;

use upc_widths::Widths;

/// The words of the variable `defaults`, and then those of the command line.
pub fn arguments(defaults: &str) -> Result<Vec<OsString>, String> {
    let flags = std::env::var_os(defaults).unwrap_or_default();
    let flags = shlex::bytes::split(flags.as_bytes()).ok_or(format!("{defaults} has an unclosed quote"))?;
    Ok(flags.into_iter().map(OsString::from_vec).chain(std::env::args_os().skip(1)).collect())
}

/// Splits `-name=value` or `--name=value` into `-name` and the value.
pub fn split_option(word: &str) -> (&str, Option<&str>) {
    let word = if word.starts_with("--") { &word[1..] } else { word };
    word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)))
}

/// An option's value: the one attached to it, or else the next word.
pub fn value(
    name: &str,
    attached: Option<&str>,
    rest: &mut impl Iterator<Item = OsString>,
) -> Result<String, String> {
    let next = || rest.next().map(|word| word.to_string_lossy().into_owned());
    attached.map(str::to_owned).or_else(next).ok_or(format!("{name} needs a value"))
}

pub fn thread_count(name: &str, text: &str) -> Result<u32, String> {
    let most = 1 << Widths::MOST_THREAD_BITS;
    let count = text.trim().parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or(format!("{name} needs a number of threads from 1 to {most}, not '{text}'"))
}

/// Reads a heap size such as `64`, `512KB` or `1.5 GB`. A bare number is in megabytes.
pub fn heap_bytes(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let shift = match unit.trim_end_matches("ib").trim_end_matches('b') {
        "k" => Some(10),
        "m" => Some(20),
        "g" => Some(30),
        "t" => Some(40),
        _ => unit.is_empty().then_some(20),
    };
    let bytes =
        number.trim().parse::<f64>().ok().zip(shift).map(|(number, shift)| number * (1_u64 << shift) as f64);
    let bytes = bytes.filter(|bytes| *bytes >= 1.0).map(|bytes| bytes as u64);
    bytes.ok_or(format!("-shared-heap needs a size such as 256MB or 2GB, not '{text}'"))
}

/// The folder that this program is installed in.
pub fn own_folder() -> Result<PathBuf, String> {
    let mut path =
        std::env::current_exe().map_err(|error| format!("cannot find my own executable: {error}"))?;
    path.pop();
    Ok(path)
}

/// A command as it could be typed.
pub fn shown(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args()).map(OsStr::as_bytes);
    String::from_utf8_lossy(&shlex::bytes::try_join(words).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::heap_bytes;

    #[test]
    fn heap_sizes_are_read_as_people_write_them() {
        for (text, bytes) in [("64", 64 << 20), ("512kb", 512 << 10), (" 1.5 GB", 3 << 29), ("2GiB", 2 << 30)]
        {
            assert_eq!(heap_bytes(text), Ok(bytes), "{text}");
        }
        for text in ["", "lots", "-1", "0", "5 parsecs"] {
            assert!(heap_bytes(text).is_err(), "{text}");
        }
    }
}
