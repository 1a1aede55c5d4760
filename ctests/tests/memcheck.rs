//! Programs of each family under valgrind, which sees the library's memory errors and leaks as well
//! as the programs'.

use ctests::{Build, Program, Route, has_command};

fn is_clean(source: &str, args: &[&str], routes: &[Route]) {
    if !has_command("valgrind") {
        return;
    }
    let (valgrind, program) = (Program { path: "valgrind".into() }, Build::new(source).compile());
    for &route in routes {
        let job = valgrind.on(2).args(["--quiet", "--error-exitcode=99", "--read-inline-info=no"]);
        let job =
            job.args(["--leak-check=full", "--errors-for-leak-kinds=definite", "--show-leak-kinds=definite"]);
        job.args([&program.path]).args(args).route(route).passes();
    }
}

#[test]
fn active_messages() {
    is_clean("am/negotiated.c", &[], &[Route::SharedMemory]);
}

#[test]
fn puts_and_gets() {
    is_clean("rma/transfers.c", &[], &[Route::SharedMemory]);
}

#[test]
fn vector_indexed_and_strided_transfers() {
    is_clean("vis/shapes.c", &["20"], &[Route::SharedMemory, Route::Fallback]);
}

#[test]
fn collectives() {
    is_clean("coll/random.c", &["3", "12"], &[Route::SharedMemory]);
}
