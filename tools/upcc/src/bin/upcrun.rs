//! Starts a UPC program.

fn main() -> std::process::ExitCode {
    upcc::launch::main()
}
