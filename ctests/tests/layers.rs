//! The layer rule of `docs/architecture.md`, checked on the library's sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The modules in which the files, too, import each other in one direction only.
const WITHOUT_CIRCLES: [&str; 4] = ["am", "coll/schedule", "tools", "transport/shm"];

/// A file's code, without its comments and the unit tests at its end.
fn code_of(file: &Path) -> String {
    let text = std::fs::read_to_string(file).expect("a source file");
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    code.lines().map(|line| line.split("//").next().unwrap_or_default()).collect::<Vec<_>>().join("\n")
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.expect("a folder entry").path())).collect(),
        Err(_) => Some(path.with_extension("rs")).into_iter().filter(|file| file.exists()).collect(),
    }
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or("")
}

/// The names that follow `prefix`: `a` and `d` in `crate::{a::{b, c}, d}`.
fn named_after<'a>(prefix: &str, code: &'a str) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for path in code.split(prefix).skip(1) {
        names.insert(first_word(path));
        let mut depth = 0;
        for (at, letter) in path.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (..=0, _) => break,
                (1, '{' | ',') => names.insert(first_word(&path[at + 1..])),
                _ => continue,
            };
        }
    }
    names
}

#[test]
fn paths_are_read_as_the_compiler_reads_them() {
    let code = "use crate::{a::{b, c},\n d}; fn f() { crate::e::g(h, i) }";
    assert_eq!(named_after("crate::", code), BTreeSet::from(["", "a", "d", "e"]));
}

#[test]
fn a_module_imports_only_from_those_listed_before_it() {
    let src = ctests::root().join("src");
    let root = code_of(&src.join("lib.rs"));
    let layers: Vec<_> = root.split("mod ").skip(1).map(first_word).collect();
    assert!(layers.len() > 10, "{layers:?}");
    for (level, layer) in layers.iter().enumerate() {
        for file in sources(&src.join(layer)) {
            let code = code_of(&file);
            // As many steps up as lead from this file to the root.
            let depth = file.strip_prefix(&src).unwrap().iter().filter(|&part| part != "mod.rs").count();
            let imports = &named_after("crate::", &code) | &named_after(&"super::".repeat(depth), &code);
            let above: Vec<_> = layers[level + 1..].iter().filter(|&name| imports.contains(name)).collect();
            assert!(above.is_empty(), "{} imports from {above:?}, which is above it", file.display());
        }
    }
}

#[test]
fn files_do_not_import_each_other_in_a_circle() {
    for module in WITHOUT_CIRCLES {
        let files = sources(&ctests::root().join("src").join(module));
        let code: BTreeMap<_, _> =
            files.iter().map(|file| (file.file_stem().unwrap().to_str().unwrap(), code_of(file))).collect();
        // A name that mod.rs passes on counts as the file that it comes from.
        let home = |name: &str| {
            let provides = |file| named_after(&format!(" use {file}::"), &code["mod"]).contains(name);
            code.keys().copied().find(|&file| file == name || !name.is_empty() && provides(file))
        };
        let imports_of = |code| named_after("super::", code).into_iter().filter_map(home).collect();
        let mut left: BTreeMap<_, Vec<_>> =
            code.iter().map(|(&file, code)| (file, imports_of(code))).collect();
        while let Some((&lowest, _)) =
            left.iter().find(|(_, imports)| imports.iter().all(|file| !left.contains_key(file)))
        {
            left.remove(lowest);
        }
        assert!(left.is_empty(), "in src/{module}, these are in a circle or above one: {left:?}");
    }
}
