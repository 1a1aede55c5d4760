//! The segment modes, and the memory behind a segment.

use ctests::{Build, Route, scratch};

const EVERYTHING: [&str; 1] = ["-DGASNET_SEGMENT_EVERYTHING"];

#[test]
fn everything_reaches_heap_stack_and_static_data() {
    let program = Build::new("rma/everything.c").flags(EVERYTHING).compile();
    program.alone().passes();
    program.on(2).args(["asleep"]).passes();
    program.on(2).args(["no-kernel-copy"]).passes();
    for route in Route::all() {
        program.on(3).route(route).passes();
    }
    program.on(2).args(["null"]).fails_with(&["gex_RMA_PutBlocking: 8 bytes at 0x10", "address space"]);
}

#[test]
fn the_conformance_programs_pass_with_everything() {
    for (source, mode, args) in ctests::CONFORMANCE {
        let program = Build::new(source).mode(mode).flags(EVERYTHING).compile();
        for route in Route::transports() {
            program.on(2).route(route).args(args).passes();
        }
    }
}

#[test]
fn a_program_may_mix_the_modes_but_its_ranks_must_agree() {
    let program = Build::new("rma/both_modes.c").compile();
    program.on(2).passes();
    let token = scratch("both-modes").join("first");
    program.on(2).args([token]).fails_with(&["compiled for different segment modes"]);
}

#[test]
fn a_segment_is_private_unless_neighbours_map_it_and_asks_for_huge_pages() {
    let program = Build::new("rma/huge_pages.c").flags(["-DGASNET_SEGMENT_LARGE"]).compile();
    program.alone().passes();
    for route in Route::transports() {
        program.on(2).route(route).passes();
    }
}
