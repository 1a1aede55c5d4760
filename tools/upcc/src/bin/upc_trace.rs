//! Sums up the traces of a UPC program by source line.

fn main() -> std::process::ExitCode {
    upcc::trace::main()
}
