//! The hosts that the user or the batch system has listed.

use std::collections::HashSet;

use crate::setting;

/// Host names, without repeats, and the variable that they came from.
#[derive(Debug, Default)]
pub struct HostList {
    pub source: &'static str,
    pub names: Vec<String>,
}

#[derive(Clone, Copy)]
enum Form {
    /// Names with commas or blanks between them.
    Inline,
    /// A file with one name a line.
    File,
    /// A file whose lines begin with a name.
    Table,
}

/// In upstream's order of precedence.
const SOURCES: [(&str, Form); 6] = [
    ("GASNET_SSH_NODEFILE", Form::File),
    ("GASNET_SSH_SERVERS", Form::Inline),
    ("GASNET_NODEFILE", Form::File),
    ("PBS_NODEFILE", Form::File),
    ("LSB_HOSTS", Form::Inline),
    ("PE_HOSTFILE", Form::Table),
];

pub fn listed() -> Result<HostList, String> {
    let given = SOURCES.into_iter().find_map(|(source, form)| Some((source, form, setting(source)?)));
    let Some((source, form, value)) = given else { return Ok(HostList::default()) };
    let names = match form {
        Form::Inline => read(&value, form),
        _ => std::fs::read_to_string(&value)
            .map_err(|error| error.to_string())
            .and_then(|text| read(&text, form)),
    };
    names.map(|names| HostList { source, names }).map_err(|problem| format!("{source}='{value}': {problem}"))
}

fn read(text: &str, form: Form) -> Result<Vec<String>, String> {
    let mut seen = HashSet::new();
    let mut names = Vec::new();
    for (number, line) in
        (1..).zip(text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')))
    {
        let line = line.split('#').next().unwrap_or_default();
        let mut words: Vec<_> = line
            .split(|letter: char| letter == ',' || letter.is_whitespace())
            .filter(|word| !word.is_empty())
            .collect();
        match form {
            Form::Inline => {}
            Form::Table => words.truncate(1),
            Form::File if words.len() > 1 => {
                return Err(format!("line {number} is {:?}, not one host name", line.trim()));
            }
            Form::File => {}
        }
        for word in words {
            if !is_host_name(word) {
                let place =
                    if matches!(form, Form::Inline) { String::new() } else { format!("line {number}: ") };
                return Err(format!("{place}{word:?} is not a host name or an IPv4 address"));
            }
            if seen.insert(word.to_ascii_lowercase()) {
                names.push(word.to_owned());
            }
        }
    }
    if names.is_empty() { Err("it names no host".to_owned()) } else { Ok(names) }
}

/// Names go to mpiexec and on to ssh, where anything else could be read as an option or a command.
fn is_host_name(word: &str) -> bool {
    word.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._@".contains(letter))
}

/// Whether `name` means the host that calls itself `own_name`, judged without a name lookup.
pub fn is_this_host(name: &str, own_name: &str) -> bool {
    let short = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
    if let Ok(address) = name.parse::<std::net::Ipv4Addr>() {
        return address.is_loopback();
    }
    [
        (short(name), "localhost"),
        (short(name), own_name),
        (short(own_name), name),
        (name.to_owned(), own_name),
    ]
    .iter()
    .any(|(one, other)| one.eq_ignore_ascii_case(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_write_them() {
        for (text, form) in [
            ("a b,c", Form::Inline),
            ("# hosts\ra\rb\rc\r", Form::File),
            (" a,\tb , c, A", Form::Inline),
            ("\u{feff}# hosts\r\n\r\n a \r\nb # second\r\nb\r\nc", Form::File),
            ("a 4 all.q@a UNDEFINED\nb 4 all.q@b\nc 2\n", Form::Table),
        ] {
            assert_eq!(read(text, form).unwrap(), ["a", "b", "c"], "{text}");
        }
    }

    #[test]
    fn what_is_not_a_name_is_refused() {
        for (text, complaint) in [
            ("a\nb slots=4", "line 2 is \"b slots=4\""),
            ("a:4", "line 1: \"a:4\""),
            ("-v", "\"-v\""),
            ("a;b", "\"a;b\""),
            ("# none\n", "no host"),
        ] {
            let problem = read(text, Form::File).unwrap_err();
            assert!(problem.contains(complaint), "{problem}");
        }
    }

    #[test]
    fn this_host_is_known_by_its_names() {
        for name in ["localhost", "LOCALHOST.localdomain", "127.0.0.1", "n1", "n1.site.example"] {
            assert!(is_this_host(name, "n1.site.example"), "{name}");
        }
        for name in ["n10", "n1.other.example", "192.0.2.1"] {
            assert!(!is_this_host(name, "n1.site.example"), "{name}");
        }
    }
}
