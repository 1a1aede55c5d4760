//! Berkeley's `~/.upccrc`: lines of `name = value` that stand for options.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::options::Options;

fn settings(text: &str) -> Result<HashMap<String, &str>, String> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let mut settings = HashMap::new();
    for (number, line) in lines.enumerate().filter(|(_, line)| !line.is_empty()) {
        let (name, value) =
            line.split_once('=').ok_or(format!("line {} is not 'name = value': {line}", number + 1))?;
        settings.insert(name.trim().to_ascii_lowercase(), value.trim());
    }
    Ok(settings)
}

/// The options that the file stands for. Its other names describe Berkeley's installation.
fn words(text: &str, network: Option<&str>) -> Result<Vec<OsString>, String> {
    let settings = settings(text)?;
    let get = |name: &str| settings.get(name).copied().filter(|value| !value.is_empty());
    let split =
        |name: &str| shlex::split(get(name).unwrap_or("")).ok_or(format!("{name} has an unclosed quote"));
    let mut words = Vec::new();
    words.extend(get("default_network").map(|name| format!("-network={name}")));
    words.extend(get("shared_heap").map(|size| format!("-shared-heap={size}")));
    if get("smart_output").is_some_and(|value| value.starts_with(['y', 'Y', '1'])) {
        words.push("-smart-output".to_owned());
    }
    words.extend(split("default_options")?);
    let so_far = Options::parse(words.iter().map(OsString::from).collect())?;
    words.extend(split(&format!("{}_options", network.unwrap_or(so_far.network())))?);
    Ok(words.into_iter().map(OsString::from).collect())
}

/// Parses the command line, after the options of the user's file.
pub fn options(command_line: Vec<OsString>) -> Result<Options, String> {
    let given = Options::parse(command_line.clone())?;
    let at_home = std::env::var_os("HOME").map(|home| PathBuf::from(home).join(".upccrc"));
    let is_wanted = !given.skips_defaults && std::env::var_os("UPCC_NORC").is_none();
    let Some(path) = given.defaults_file.clone().or(at_home.filter(|path| is_wanted && path.is_file()))
    else {
        return Ok(given);
    };
    let text = std::fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut all = words(&String::from_utf8_lossy(&text), given.network.as_deref())
        .map_err(|problem| format!("{}: {problem}", path.display()))?;
    all.extend(command_line);
    Options::parse(all)
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn the_file_is_read_as_people_write_it() {
        let text = "# mine\r\n\r\nDefault_Network = udp\r\nshared_heap=128 MB # more\r\n\
                    default_options = -DA='b c'\r\nudp_options = -g\r\nibv_options = -O\r\ntranslator = x\r\n";
        assert_eq!(words(text, None).unwrap(), ["-network=udp", "-shared-heap=128 MB", "-DA=b c", "-g"]);
        assert_eq!(words(text, Some("ibv")).unwrap()[3], "-O");
        assert!(words("\nshared_heap 1GB", None).unwrap_err().contains("line 2"));
    }
}
