//! Values as people write them: `Yes`, `0x40`, `128.0 MB`, `1.5s`.

use std::time::Duration;

/// The type of a setting. The error completes the sentence "this is not ...".
pub trait Value: Sized {
    fn parse(text: &str) -> Result<Self, String>;
}

/// A size in bytes, written with an optional fraction and a binary unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub u64);

/// Splits `1.5 MB` into the number and the unit in lower case.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = text[number.len()..].to_ascii_lowercase();
    number
        .trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .map(|value| (value, unit))
}

/// Reads a size in which a bare number counts in units of `bare_unit` bytes.
pub fn size(text: &str, bare_unit: u64) -> Result<u64, String> {
    let text = text.trim();
    let read = || {
        if let Ok(exact) = u64::parse(text) {
            return exact.checked_mul(bare_unit);
        }
        let (number, unit) = number_and_unit(text)?;
        let unit: u64 = match unit.as_str() {
            "" => bare_unit,
            "b" => 1,
            "k" | "kb" | "kib" => 1 << 10,
            "m" | "mb" | "mib" => 1 << 20,
            "g" | "gb" | "gib" => 1 << 30,
            "t" | "tb" | "tib" => 1 << 40,
            _ => return None,
        };
        let bytes = number * unit as f64;
        (bytes < u64::MAX as f64).then_some(bytes as u64)
    };
    read().ok_or_else(|| "a size such as 4096, 64K or 1.5 GB".to_owned())
}

impl Value for Bytes {
    fn parse(text: &str) -> Result<Self, String> {
        size(text, 1).map(Self)
    }
}

impl Value for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "1" | "y" | "yes" | "true" | "on" => Ok(true),
            "0" | "n" | "no" | "false" | "off" => Ok(false),
            _ => Err("yes or no".to_owned()),
        }
    }
}

impl Value for u64 {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let number =
            text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| Self::from_str_radix(digits, 16));
        number.map_err(|_| "a whole number, 0 or more".to_owned())
    }
}

impl Value for f64 {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim()
            .parse()
            .ok()
            .filter(|number: &Self| number.is_finite())
            .ok_or_else(|| "a number".to_owned())
    }
}

impl Value for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        let time = number_and_unit(text.trim()).and_then(|(number, unit)| {
            let seconds = match unit.as_str() {
                "ms" => number / 1e3,
                "" | "s" | "sec" => number,
                "m" | "min" => number * 60.0,
                _ => return None,
            };
            Self::try_from_secs_f64(seconds).ok()
        });
        time.ok_or_else(|| "a time such as 30, 1.5s or 200ms".to_owned())
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

/// A setting whose default is the empty text.
impl<T: Value> Value for Option<T> {
    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() { Ok(None) } else { T::parse(text).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_any_usual_spelling() {
        for text in ["134217728", "128M", "128.0 MB", "128mib", " 0.125 g\r", "0x8000000", "1.28e2MB"] {
            assert_eq!(Bytes::parse(text), Ok(Bytes(128 << 20)), "{text}");
        }
        assert_eq!(size("64", 1 << 20), Ok(64 << 20));
        for text in ["", "MB", "-1", "12 parsecs", "1,5G", "inf", "99999999T"] {
            assert!(Bytes::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn switches_and_times_ignore_case_and_blanks() {
        assert_eq!(bool::parse("YES\r"), Ok(true));
        assert_eq!(bool::parse("Off"), Ok(false));
        assert!(bool::parse("maybe").is_err());
        assert_eq!(Duration::parse("1.5 S"), Ok(Duration::from_millis(1500)));
        assert_eq!(Duration::parse("200ms"), Ok(Duration::from_millis(200)));
        assert_eq!(Option::<u64>::parse(" "), Ok(None));
    }
}
