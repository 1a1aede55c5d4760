//! Linking.
//!
//! A thread may store a function's address in shared memory for another to call, so each function must
//! have one address in every process. A program that is not position-independent gives that to its own
//! functions. It gives it to a shared library's too, if code of that kind takes the address: the linker
//! then makes the program's stub for the function stand for it everywhere.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use upc_widths::Stamp;

use crate::compile::{Driver, Failure, command_from, write};
use crate::image;

impl Driver {
    /// An object that runs `statements` before the job starts.
    fn start_up_object(&self, statements: &[String]) -> Result<PathBuf, Failure> {
        let (source, object) = (self.scratch.path().join("start.c"), self.scratch.path().join("start.o"));
        let text = format!(
            "int setenv(const char *, const char *, int);\n\
             void gasneti_upc_default_heap(unsigned long);\n\
             void gasneti_upc_announce(const void *, const void *, unsigned);\n\
             __attribute__((constructor(101))) static void start(void) {{\n{}\n}}\n",
            statements.join("\n")
        );
        write(&source, text.as_bytes())?;
        let position = if self.has_fixed_addresses() { "-fno-pic" } else { "-fPIC" };
        self.run(
            self.compiler()?.args([position, "-fno-lto", "-w", "-c"]).arg(source).arg("-o").arg(&object),
        )?;
        Ok(object)
    }

    fn has_fixed_addresses(&self) -> bool {
        !["-shared", "-r", "-pie", "-static-pie"].iter().any(|flag| self.options.has_flag(flag))
    }

    fn run_linker(&self, inputs: &[OsString], at_start_up: &[String], output: &Path) -> Result<(), Failure> {
        let mut linker = command_from(&self.options.linker.clone().unwrap_or_else(|| self.c_compiler()))?;
        if self.has_fixed_addresses() && !self.options.has_flag("-static") {
            linker.arg("-no-pie");
        }
        linker.args(&self.options.compiler_flags).args(inputs);
        if !at_start_up.is_empty() {
            linker.arg(self.start_up_object(at_start_up)?);
        }
        linker.arg("-o").arg(output).arg("-L").arg(&self.library_folder);
        linker.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&self.library_folder);
        self.run(linker.args(["-lgasnet", "-lm"])).map(drop)
    }

    pub(crate) fn link(&self, inputs: &[OsString], output: &Path) -> Result<(), Failure> {
        let heap = self.options.heap_bytes.map(|bytes| format!("gasneti_upc_default_heap({bytes}UL);"));
        let settings =
            self.options.settings.iter().map(|(name, value)| format!("setenv(\"{name}\", \"{value}\", 0);"));
        let mut at_start_up: Vec<_> = heap.into_iter().chain(settings).collect();
        self.run_linker(inputs, &at_start_up, output)?;
        if !output.is_file() {
            return Ok(());
        }

        // Only now is it known which members of libraries are part of the program.
        let linked =
            std::fs::read(output).map_err(|error| format!("cannot read {}: {error}", output.display()))?;
        let (mut stamps, imports) = (image::stamps(&linked), image::imports(&linked).unwrap_or_default());
        let is_mixed = imports.has_released_table && !stamps.is_empty();
        stamps.extend(imports.has_released_table.then(Stamp::of_first_release));
        if let Err(problem) = stamps.iter().try_for_each(|stamp| stamps[0].check_agrees(stamp)) {
            // make must not take it for a finished program.
            std::fs::remove_file(output)
                .map_err(|error| format!("cannot remove {}: {error}", output.display()))?;
            return Err(problem.into());
        }
        let first_length = at_start_up.len();
        at_start_up.extend(is_mixed.then(|| "gasneti_upc_announce(0, 0, 0);".to_owned()));
        for (number, name) in imports.functions.iter().enumerate().filter(|_| self.has_fixed_addresses()) {
            at_start_up.push(format!(
                "{{ extern void f{number}(void) __asm__(\"{name}\"); __asm__ __volatile__(\"\" : : \"r\"(f{number})); }}"
            ));
        }
        if at_start_up.len() > first_length { self.run_linker(inputs, &at_start_up, output) } else { Ok(()) }
    }
}
