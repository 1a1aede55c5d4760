//! The environment, as the launcher and the library both read it.

use crate::parse::Value;

/// A variable of the environment. A blank value counts as none.
pub fn setting(name: &str) -> Option<String> {
    let text = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!text.is_empty()).then_some(text)
}

/// A setting of upstream's udp conduit, whose prefix is optional: the name that was used, and the value.
pub fn with_any_prefix(name: &str) -> Option<(String, String)> {
    ["GASNET_", "AMUDP_", ""].into_iter().find_map(|prefix| {
        let name = format!("{prefix}{name}");
        setting(&name).map(|value| (name, value))
    })
}

/// The value of a setting, or a message that names it.
pub fn parsed<T: Value>(name: &str, default: &str) -> Result<T, String> {
    let text = setting(name).unwrap_or_else(|| default.to_owned());
    T::parse(&text).map_err(|expected| format!("{name}='{text}' is not {expected}"))
}
