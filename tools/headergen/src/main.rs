//! Writes `include/gasnet/<family>.h` and `ctests/exports/<family>.txt` for each module of
//! `src/capi`. Run it from the top of the repository, through `make headers`.

#[path = "../../../build/am_families.rs"]
mod am_families;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use cbindgen::{Builder, Config};
use regex_lite::Regex;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CONFIG: &str = include_str!("../cbindgen.toml");

fn main() -> Result<()> {
    let generated = PathBuf::from("target/am_families.rs");
    fs::create_dir_all("target")?;
    fs::write(&generated, am_families::rust_source())?;
    write_family("am_families", &generated)?;

    let modules = fs::read_to_string("src/capi/mod.rs")?;
    for module in Regex::new(r"(?m)^pub mod (\w+);")?.captures_iter(&modules) {
        let file = PathBuf::from(format!("src/capi/{}.rs", &module[1]));
        let source = if file.exists() { file } else { file.with_extension("").join("mod.rs") };
        write_family(&module[1], &source)?;
    }
    Ok(())
}

fn write_family(family: &str, source: &Path) -> Result<()> {
    let settings = PathBuf::from("target/cbindgen.toml");
    fs::write(&settings, CONFIG)?;
    let mut config = Config::from_file(settings)?;
    config.include_guard = Some(format!("GASNETI_GENERATED_{}_H", family.to_uppercase()));
    config.export.include = public_types(source)?;

    let mut header = Vec::new();
    Builder::new().with_config(config).with_src(source).generate()?.write(&mut header);
    let header = String::from_utf8(header)?;

    let declaration = Regex::new(
        r"(?m)^GASNETI_API\s[^(;]*?(\w+)\(|^extern [^;]*?(\w+)(?:\[\w*\])?;|^extern \w+ \(\*(\w+)\)",
    )?;
    let mut exports: Vec<_> = declaration
        .captures_iter(&header)
        .filter_map(|found| found.iter().skip(1).flatten().next())
        .map(|name| format!("{}\n", name.as_str()))
        .collect();
    exports.sort();
    write_if_changed(&format!("ctests/exports/{family}.txt"), &exports.concat())?;
    write_if_changed(&format!("include/gasnet/{family}.h"), &header)
}

/// cbindgen prints only the types that a function uses, unless it is given their names.
fn public_types(source: &Path) -> Result<Vec<String>> {
    let mut text = fs::read_to_string(source)?;
    if let Some(folder) = source.parent().filter(|_| source.ends_with("mod.rs")) {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_file() {
                text += &fs::read_to_string(path)?;
            }
        }
    }
    let named_for_c = Regex::new(r"(?m)^pub (?:type|struct|union|enum) (\w+_t)\b")?;
    Ok(named_for_c.captures_iter(&text).map(|found| found[1].to_owned()).collect())
}

/// Leaves an unchanged file alone, so that nothing that depends on it is rebuilt.
fn write_if_changed(path: &str, text: &str) -> Result<()> {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::write(path, text)?;
    }
    Ok(())
}
