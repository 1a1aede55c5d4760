//! upcc: runs the C preprocessor, the translator, the C compiler and the linker.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use crate::options::{Goal, HELP, Input, Options};
use crate::translate::translate;
use crate::words;

const LIBRARY_FROM_BIN: &str = match option_env!("GASNET_LIBDIR_FROM_BIN") {
    Some(path) => path,
    None => "../lib",
};

const MACROS: [&str; 12] = [
    "__UPC__=1",
    "__UPC_VERSION__=201311L",
    "__UPC_COLLECTIVE__=1",
    "__UPC_TICK__=1",
    "__UPC_CASTABLE__=1",
    "__UPC_NB__=1",
    "__UPC_ATOMIC__=1",
    "__BERKELEY_UPC__=2",
    "__BERKELEY_UPC_MINOR__=22",
    "__BERKELEY_UPC_PATCHLEVEL__=0",
    "__BERKELEY_UPC_RUNTIME__=1",
    "__BERKELEY_UPC_PSHM__=1",
];

enum Failure {
    Message(String),
    /// The stage that failed has said why.
    Reported,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

struct Driver {
    options: Options,
    include_folder: PathBuf,
    library_folder: PathBuf,
    scratch: tempfile::TempDir,
}

fn command_from(line: &str) -> Result<Command, String> {
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or(format!("'{line}' is not a command"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

fn c_compiler() -> String {
    std::env::var("UPCC_CC").ok().filter(|line| !line.trim().is_empty()).unwrap_or_else(|| "cc".to_owned())
}

fn write(path: &Path, contents: &[u8]) -> Result<(), String> {
    std::fs::write(path, contents).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// The name, in the current folder, of a file made from `source`.
fn named_after(source: &Path, extension: &str) -> PathBuf {
    Path::new(source.file_name().unwrap_or_default()).with_extension(extension)
}

impl Driver {
    /// Runs a stage, and returns what it printed if that was piped.
    fn run(&self, command: &mut Command) -> Result<Vec<u8>, Failure> {
        if self.options.is_verbose {
            eprintln!("{}", words::shown(command));
        }
        let outcome = command.spawn().and_then(std::process::Child::wait_with_output);
        let outcome =
            outcome.map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
        match outcome.status.code() {
            Some(0) => Ok(outcome.stdout),
            Some(_) => Err(Failure::Reported),
            None => Err(format!("{} ended with {}", command.get_program().display(), outcome.status).into()),
        }
    }

    fn compiler(&self) -> Result<Command, String> {
        let mut command = command_from(&c_compiler())?;
        command.args(&self.options.compiler_flags);
        Ok(command)
    }

    fn preprocessor(&self, source: &Path) -> Result<Command, String> {
        let mut command = self.compiler()?;
        command.arg("-E").args(MACROS.map(|definition| format!("-D{definition}")));
        let widths = self.options.target.widths;
        command.arg(format!("-DUPC_MAX_BLOCK_SIZE={}", widths.max_block_size()));
        command.arg(format!("-DGASNETI_UPC_THREAD_BITS={}", widths.thread));
        command.arg(format!("-DGASNETI_UPC_OFFSET_BITS={}", widths.offset));
        match self.options.target.static_threads {
            Some(threads) => command.arg("-D__UPC_STATIC_THREADS__=1").arg(format!("-DTHREADS={threads}")),
            None => command.arg("-D__UPC_DYNAMIC_THREADS__=1"),
        };
        let network = self.options.network.as_deref().unwrap_or("smp").to_ascii_uppercase();
        command.arg(format!("-D__BERKELEY_UPC_{}_CONDUIT__=1", network.replace('-', "_")));
        command.arg("-include").arg(self.include_folder.join("upc_translated.h"));
        command.args(&self.options.preprocessor_flags);
        let folder = source.parent().filter(|folder| !folder.as_os_str().is_empty());
        command.arg("-I").arg(folder.unwrap_or(Path::new("."))).arg("-isystem").arg(&self.include_folder);
        command.args(["-x", "c"]).arg(source);
        Ok(command)
    }

    /// `-MD` names its file and its target after an output that the preprocessor here never sees.
    fn dependency_flags(&self, object: &Path) -> Vec<OsString> {
        let has = |start: &str| {
            self.options.preprocessor_flags.iter().any(|flag| flag.to_string_lossy().starts_with(start))
        };
        let mut flags = Vec::new();
        if has("-MD") || has("-MMD") {
            if !has("-MF") {
                flags.extend(["-MF".into(), object.with_extension("d").into()]);
            }
            if !has("-MT") && !has("-MQ") {
                flags.extend(["-MQ".into(), object.into()]);
            }
        }
        flags
    }

    fn translated(&self, source: &Path, target: &Path) -> Result<Vec<u8>, Failure> {
        let mut preprocessor = self.preprocessor(source)?;
        let preprocessed =
            self.run(preprocessor.args(self.dependency_flags(target)).stdout(Stdio::piped()))?;
        if self.options.keeps_files {
            write(&named_after(source, "i"), &preprocessed)?;
        }
        let translation = translate(&preprocessed, self.options.target).map_err(|error| {
            eprintln!("{error}");
            Failure::Reported
        })?;
        let has = |flag: &str| self.options.compiler_flags.iter().any(|given| given == flag);
        if !has("-w") && !translation.warnings.is_empty() {
            translation.warnings.iter().for_each(|warning| eprintln!("{warning}"));
            if has("-Werror") {
                return Err("warnings are errors under -Werror".to_owned().into());
            }
        }
        Ok(translation.c_source)
    }

    /// Takes one source as far as the goal, or to an object for the linker. Returns the file made.
    fn compile(&self, source: &Path, number: usize) -> Result<PathBuf, Failure> {
        let goal = self.options.goal;
        let named = |extension| self.options.output.clone().unwrap_or_else(|| named_after(source, extension));
        let output = match goal {
            Goal::Translate => named("trans.c"),
            Goal::Assembly => named("s"),
            Goal::Object => named("o"),
            _ => self.scratch.path().join(format!("{number}-{}", named_after(source, "o").display())),
        };
        if goal == Goal::Preprocess {
            let destination = self.options.output.iter().flat_map(|path| [Path::new("-o"), path]);
            return self.run(self.preprocessor(source)?.args(destination)).map(|_| output);
        }
        let c_source = self.translated(source, &named("o"))?;
        let c_file = match goal {
            Goal::Translate => output.clone(),
            _ if self.options.keeps_files => named_after(source, "trans.c"),
            _ => self.scratch.path().join(named_after(source, "i")),
        };
        write(&c_file, &c_source)?;
        if goal != Goal::Translate {
            let mut compiler = command_from(&c_compiler())?;
            // UPC programs define a variable in several files, as C long allowed.
            compiler.arg("-fcommon").args(&self.options.compiler_flags);
            compiler.arg(if goal == Goal::Assembly { "-S" } else { "-c" });
            self.run(compiler.args(["-x", "cpp-output"]).arg(c_file).arg("-o").arg(&output))?;
        }
        Ok(output)
    }

    /// An object that tells the runtime the heap size chosen at link time.
    fn heap_object(&self, bytes: u64) -> Result<PathBuf, Failure> {
        let (source, object) = (self.scratch.path().join("heap.c"), self.scratch.path().join("heap.o"));
        let text = format!(
            "void gasneti_upc_default_heap(unsigned long);\n\
             __attribute__((constructor(101))) static void set(void) {{ gasneti_upc_default_heap({bytes}UL); }}\n"
        );
        write(&source, text.as_bytes())?;
        self.run(self.compiler()?.args(["-fPIC", "-c"]).arg(source).arg("-o").arg(&object))?;
        Ok(object)
    }

    fn link(&self, inputs: Vec<OsString>) -> Result<(), Failure> {
        let mut linker = command_from(&self.options.linker.clone().unwrap_or_else(c_compiler))?;
        linker.args(&self.options.compiler_flags).args(inputs);
        if let Some(bytes) = self.options.heap_bytes {
            linker.arg(self.heap_object(bytes)?);
        }
        linker.arg("-o").arg(self.options.output.as_deref().unwrap_or(Path::new("a.out")));
        linker
            .arg("-L")
            .arg(&self.library_folder)
            .args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(&self.library_folder);
        self.run(linker.args(["-lgasnet", "-lm"])).map(drop)
    }

    fn build(&self) -> Result<(), Failure> {
        let Options { goal, inputs, output, .. } = &self.options;
        let sources = || {
            inputs.iter().filter_map(|input| if let Input::Source(path) = input { Some(path) } else { None })
        };
        if inputs.is_empty() || *goal != Goal::Program && sources().count() == 0 {
            return Err("no .upc or .c file was given (upcc --help lists the options)".to_owned().into());
        }
        if *goal != Goal::Program && output.is_some() && sources().count() > 1 {
            return Err("-o names one output, but there are several sources".to_owned().into());
        }
        if let Some(output) = output.as_ref().and_then(|path| path.canonicalize().ok())
            && sources().any(|source| source.canonicalize().is_ok_and(|source| source == output))
        {
            return Err(format!("the output would overwrite the source {}", output.display()).into());
        }
        let mut for_linker = Vec::new();
        for (number, input) in inputs.iter().enumerate() {
            for_linker.push(match input {
                Input::Source(source) => self.compile(source, number)?.into(),
                Input::Word(word) => word.clone(),
            });
        }
        if *goal == Goal::Program { self.link(for_linker) } else { Ok(()) }
    }
}

fn run() -> Result<(), Failure> {
    let options = Options::parse(words::arguments("UPCC_FLAGS")?)?;
    let installed = |relative: &str| {
        let path = words::own_folder()?.join(relative);
        path.canonicalize().map_err(|error| format!("the install is incomplete: {}: {error}", path.display()))
    };
    match options.goal {
        Goal::Help => print!("{HELP}"),
        Goal::Version => println!(
            "upcc (gasnet-rs) {}: UPC 1.3, for Berkeley UPC 2.22 programs",
            env!("CARGO_PKG_VERSION")
        ),
        Goal::IncludeFolder => println!("{}", installed("../include")?.display()),
        _ => {
            let scratch =
                tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
            let (include_folder, library_folder) = (installed("../include")?, installed(LIBRARY_FROM_BIN)?);
            Driver { options, include_folder, library_folder, scratch }.build()?;
        }
    }
    Ok(())
}

pub fn main() -> ExitCode {
    match run() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Message(message)) => eprintln!("upcc: {message}"),
        Err(Failure::Reported) => {}
    }
    ExitCode::FAILURE
}
