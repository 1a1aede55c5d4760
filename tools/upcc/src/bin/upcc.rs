//! Compiles and links UPC programs.

fn main() -> std::process::ExitCode {
    upcc::compile::main()
}
