//! upcrun: turns Berkeley's options into gasnetrun's, and becomes gasnetrun.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use crate::translate::THREADS_MARKER;
use crate::words::{self, heap_bytes, split_option, thread_count, value};

const HELP: &str = "\
Usage: upcrun [options] program [arguments]

  -n, -np THREADS     how many UPC threads to start; optional for a program compiled with -T
  -N, -nodes COUNT    spread the threads over this many hosts
  -c CPUS             processors for each thread, under Slurm
  -shared-heap SIZE   the shared heap of each thread; a bare number is in MB
  -polite-sync        give up the processor while waiting
  -backtrace          print a backtrace after a fatal error
  -v                  say what is started
  -t                  say what would be started, and start nothing
  -version            print the version

Options in UPCRUN_FLAGS come first. -q, -pthreads, -bind-threads and Berkeley's other options are accepted.
Hosts come from UPC_NODEFILE, UPC_NODES, or wherever gasnetrun finds them.
";

/// The count that a program was compiled for with `-T`, if it can be read.
fn compiled_threads(program: &OsStr) -> Option<u32> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::iter::once(PathBuf::new()).chain(std::env::split_paths(&path));
    let image =
        std::fs::read(places.find_map(|folder| Some(folder.join(program)).filter(|file| file.is_file()))?)
            .ok()?;
    let after = &image[memchr::memmem::find(&image, THREADS_MARKER.as_bytes())? + THREADS_MARKER.len()..];
    std::str::from_utf8(after.split(|byte| *byte == b' ').next()?).ok()?.parse().ok()
}

/// Passes on the hosts, and the variables that must reach them.
fn apply_environment(launcher: &mut Command) {
    for (ours, gasnets) in [("UPC_NODEFILE", "GASNET_SSH_NODEFILE"), ("UPC_NODES", "GASNET_SSH_SERVERS")] {
        if let Some(value) = std::env::var_os(ours) {
            launcher.env(gasnets, value);
        }
    }
    let extra = std::env::var("UPC_ENVPREFIX").unwrap_or_default();
    let prefixes: Vec<_> =
        extra.split([',', ' ']).filter(|prefix| !prefix.is_empty()).chain(["UPC_"]).collect();
    let inherited = std::env::vars_os().map(|(name, _)| name);
    let names = inherited.chain(launcher.get_envs().map(|(name, _)| name.to_owned()));
    let names = names.filter_map(|name| name.into_string().ok());
    let names: Vec<_> = names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix))).collect();
    if !names.is_empty() {
        launcher.arg("-E").arg(names.join(","));
    }
}

/// The gasnetrun command, or nothing if the request has been answered already.
fn launcher(words: Vec<OsString>) -> Result<Option<Command>, String> {
    let mut launcher = Command::new(words::own_folder()?.join("gasnetrun"));
    let mut words = words.into_iter();
    let mut threads = None;
    let no_program = || "no program was given (upcrun -help lists the options)".to_owned();
    let program = loop {
        let raw = words.next().ok_or_else(no_program)?;
        let word = raw.to_string_lossy();
        let (name, attached) = match split_option(&word) {
            (name, None) if name.as_bytes().get(2).is_some_and(u8::is_ascii_digit) => {
                name.split_at_checked(2).map_or((name, None), |(name, digits)| (name, Some(digits)))
            }
            split => split,
        };
        let mut value = || value(name, attached, &mut words);
        match name {
            _ if word == "--" => break words.next().ok_or_else(no_program)?,
            _ if !word.starts_with('-') => break raw,
            "-h" | "-help" | "-?" => {
                print!("{HELP}");
                return Ok(None);
            }
            "-version" | "-V" => {
                println!("upcrun (gasnet-rs) {}", env!("CARGO_PKG_VERSION"));
                return Ok(None);
            }
            "-n" | "-np" => threads = Some(thread_count(name, &value()?)?),
            "-N" | "-nodes" => _ = launcher.arg("-N").arg(value()?),
            "-c" | "-cpus-per-node" => _ = launcher.arg("-c").arg(value()?),
            "-shared-heap" => {
                launcher.env("UPC_SHARED_HEAP_SIZE", format!("{}KB", heap_bytes(&value()?)?.div_ceil(1024)));
            }
            "-polite-sync" => _ = launcher.env("UPC_POLITE_SYNC", "1"),
            "-nopolite-sync" => _ = launcher.env("UPC_POLITE_SYNC", "0"),
            "-backtrace" => _ = launcher.env("GASNET_BACKTRACE", "1"),
            "-v" | "-verbose" => _ = launcher.arg("-v"),
            "-t" | "-test" => _ = launcher.arg("-t"),
            "-p" | "-pthreads" | "-fca_enable" | "-shared-heap-max" => drop(value()?),
            "-q" | "-quiet" | "-nowarn" | "-bind-threads" | "-nobind-threads" | "-nobacktrace" | "-norc" => {}
            _ => return Err(format!("unknown option '{word}' (upcrun -help lists the options)")),
        }
    };
    let threads = match (threads, compiled_threads(&program)) {
        (Some(asked), Some(compiled)) if asked != compiled => {
            return Err(format!("{} was compiled for {compiled} threads, not {asked}", program.display()));
        }
        (asked, compiled) => asked.or(compiled).ok_or("give the number of threads with -n")?,
    };
    apply_environment(&mut launcher);
    // Berkeley's upcrun finds a program in the current folder without "./".
    let program = if std::path::Path::new(&program).is_file() {
        PathBuf::from(".").join(program)
    } else {
        program.into()
    };
    launcher
        .arg("-n")
        .arg(threads.to_string())
        .arg("--")
        .arg(program.components().collect::<PathBuf>())
        .args(words);
    Ok(Some(launcher))
}

pub fn main() -> ExitCode {
    let problem = match words::arguments("UPCRUN_FLAGS").and_then(launcher) {
        Ok(None) => return ExitCode::SUCCESS,
        Ok(Some(mut launcher)) => {
            let error = launcher.exec();
            format!("cannot run {}: {error}", launcher.get_program().display())
        }
        Err(problem) => problem,
    };
    eprintln!("upcrun: {problem}");
    ExitCode::FAILURE
}
