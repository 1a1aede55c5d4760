//! Describes a library and its headers as lines of text, with the help of nm and clang.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

pub type Facts = BTreeSet<String>;

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn exports(library: &Path) -> Facts {
    let symbols =
        stdout(Command::new("nm").args(["--dynamic", "--defined-only", "--just-symbols"]).arg(library));
    symbols.lines().map(str::to_owned).collect()
}

/// Everything public that `headers` declare. An internal name counts only if it is `exported`,
/// because then programs already compiled refer to it.
pub fn of_headers(include: &Path, headers: &[&str], exported: &Facts, work: &Path) -> Facts {
    let unit =
        Unit { include, work, text: headers.iter().map(|name| format!("#include <{name}>\n")).collect() };
    let system = unit.system_part().names();
    let mut names = unit.names();
    names.facts.retain(|fact| {
        let name = fact.split(':').next().unwrap();
        !system.facts.contains(fact) && (exported.contains(name) || !is_internal(name))
    });
    names.values.retain(|name| !system.values.contains(name) && !is_internal(name));
    names.facts.extend(unit.evaluate(names.values));
    names.facts
}

/// Names for the headers' own use, and those that describe the compiler and not the library.
fn is_internal(name: &str) -> bool {
    let is_type = name.ends_with("_t") || name.contains([' ', '(']);
    let prefixes = ["_", "gasneti_", "GASNETI_", "PLATFORM_COMPILER_"];
    !is_type && prefixes.iter().any(|prefix| name.starts_with(prefix))
}

#[derive(Default)]
struct Names {
    facts: Facts,
    /// Expressions that may be integer constants.
    values: BTreeSet<String>,
}

/// A C file that includes some headers.
struct Unit<'a> {
    include: &'a Path,
    work: &'a Path,
    text: String,
}

impl Unit<'_> {
    fn clang(&self, more_text: &str, flags: &[&str]) -> Command {
        fs::write(self.work.join("unit.c"), self.text.clone() + more_text).unwrap();
        let mut command = Command::new("clang");
        command.current_dir(self.work).args(["-std=gnu17", "-w", "-D_GNU_SOURCE", "-I"]).arg(self.include);
        command.args(flags).arg("unit.c");
        command
    }

    /// The system headers that this unit brings in, without ours.
    fn system_part(&self) -> Self {
        let preprocessed = stdout(&mut self.clang("", &["-E", "-dI"]));
        let mut in_system_header = false;
        let mut text = String::new();
        for line in preprocessed.lines() {
            if line.starts_with("# ") {
                in_system_header = line.rsplit('"').next().unwrap().contains('3');
            } else if let Some((name, _)) =
                line.strip_prefix("#include <").and_then(|rest| rest.split_once('>'))
                && !in_system_header
                && !self.include.join(name).exists()
            {
                writeln!(text, "#include <{name}>").unwrap();
            }
        }
        Self { text, ..*self }
    }

    fn names(&self) -> Names {
        let mut names = Names::default();
        for line in stdout(&mut self.clang("", &["-E", "-dM"])).lines() {
            let name = line.split([' ', '(']).nth(1).unwrap();
            names.facts.insert(format!("{name}: macro"));
            if line.starts_with(&format!("#define {name} ")) {
                names.values.insert(name.to_owned());
            }
        }
        names.add_declarations(&stdout(&mut self.clang("", &["-fsyntax-only", "-Xclang", "-ast-dump"])));
        names
    }

    /// The value and width of each of `expressions` that is a constant.
    fn evaluate(&self, expressions: BTreeSet<String>) -> Facts {
        // One line each, so that clang's errors tell which are not constants.
        let mut probe = "#line 1 \"probe\"\n".to_owned();
        for (index, expression) in expressions.iter().enumerate() {
            writeln!(probe, "enum {{ probe{index} = (long long)({expression}) % 3 }};").unwrap();
        }
        let errors = self.clang(&probe, &["-fsyntax-only", "-ferror-limit=0"]).output().unwrap().stderr;
        let errors = String::from_utf8(errors).unwrap();
        let rejected: BTreeSet<usize> = errors
            .lines()
            .filter_map(|line| line.strip_prefix("probe:")?.split(':').next()?.parse().ok())
            .collect();

        let mut program = "int main(void) {\n".to_owned();
        for (_, name) in (1..).zip(&expressions).filter(|(line, _)| !rejected.contains(line)) {
            let print = format!("\"{name}: %lld in %zu bytes\\n\", (long long)({name}), sizeof({name})");
            writeln!(program, "__builtin_printf({print});").unwrap();
        }
        // The headers hold a constructor that calls the library.
        let lib = ctests::prefix().join("lib");
        stdout(self.clang(&(program + "}\n"), &["-o", "values"]).arg(lib.join("libgasnet.so")));
        let values = stdout(Command::new(self.work.join("values")).env("LD_LIBRARY_PATH", lib));
        values.lines().map(str::to_owned).collect()
    }
}

impl Names {
    /// Reads clang's syntax tree, whose lines look like ``|-FieldDecl 0x1 <place> col:5 name 'type'``.
    fn add_declarations(&mut self, tree: &str) {
        // A structure's fields come before the typedef that names it.
        let mut fields = Vec::new();
        let mut record = None;
        let mut in_function = false;
        for line in tree.lines() {
            let node = line.trim_start_matches(['|', '`', '-', ' ']);
            let at_top = line.len() - node.len() == 2;
            let kind = node.split(' ').next().unwrap();
            let (before, after) = node.split_once(" '").unwrap_or((node, ""));
            let name = before.rsplit(' ').next().filter(|name| !name.contains([':', '>'])).unwrap_or("_");
            let of_type = without_places(after.split('\'').next().unwrap());

            if at_top {
                in_function = kind == "FunctionDecl";
                let unnamed = (kind == "TypedefDecl").then(|| name.to_owned());
                if let Some(owner) = record.take().or(unnamed).filter(|_| !fields.is_empty()) {
                    self.facts.insert(format!("{owner}: {{ {} }}", fields.join("; ")));
                    self.values.extend([format!("sizeof({owner})"), format!("_Alignof({owner})")]);
                }
                fields.clear();
            }
            match kind {
                "FunctionDecl" | "VarDecl" | "TypedefDecl" if at_top => {
                    self.facts.insert(format!("{name}: {of_type}"));
                }
                "RecordDecl" if at_top => {
                    record = match node.rsplit(' ').collect::<Vec<_>>()[..] {
                        ["definition", name, keyword @ ("struct" | "union"), ..] => {
                            Some(format!("{keyword} {name}"))
                        }
                        _ => None,
                    };
                }
                "FieldDecl" if !in_function => fields.push(format!("{name}: {of_type}")),
                "EnumConstantDecl" if !in_function => {
                    self.values.insert(name.to_owned());
                }
                _ => {}
            }
        }
    }
}

/// Clang names an anonymous type by the file and line that declare it.
fn without_places(of_type: &str) -> String {
    match of_type.split_once(" at ") {
        Some(_) => of_type.split(' ').next().unwrap().to_owned(),
        None => of_type.to_owned(),
    }
}
