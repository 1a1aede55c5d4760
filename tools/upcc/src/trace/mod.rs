//! upc_trace: which source lines communicate, how much, and how long their barriers take.

mod options;
mod reading;
mod report;

use std::io::Write;
use std::process::ExitCode;

use options::Options;
use reading::Totals;

fn run() -> Result<(), String> {
    let options = Options::parse(std::env::args_os().skip(1))?;
    if options.wants_help {
        print!("{}", options::HELP);
        return Ok(());
    }
    if options.files.is_empty() {
        return Err("no trace file was given (upcrun -trace writes them)".to_owned());
    }
    let mut totals = Totals::default();
    for pattern in &options.files {
        for file in reading::files(pattern)? {
            reading::add_file(&mut totals, &file)?;
        }
    }
    if totals.keys().any(|site| site.source.is_some()) {
        totals.retain(|site, _| site.source.is_some() || options.shows_internal);
    } else {
        eprintln!(
            "upc_trace: the trace names no source lines: compile with upcc -trace, or with -g and no -O"
        );
    }
    let text = report::write(&totals, &options);
    match &options.output {
        Some(path) => std::fs::write(path, text).map_err(|error| format!("cannot write {path}: {error}")),
        None => {
            std::io::stdout().write_all(text.as_bytes()).map_err(|error| format!("cannot print: {error}"))
        }
    }
}

pub fn main() -> ExitCode {
    let Err(problem) = run() else { return ExitCode::SUCCESS };
    eprintln!("upc_trace: {problem}");
    ExitCode::FAILURE
}
