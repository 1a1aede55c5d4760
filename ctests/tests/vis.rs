//! Vector, indexed and strided transfers.

use ctests::{Build, Route};

#[test]
fn seeded_shapes_match_a_model() {
    let program = Build::new("vis/shapes.c").compile();
    program.on(2).args(["2000"]).passes();
    for route in Route::all() {
        program.on(3).route(route).args(["150"]).passes();
    }
    program.on(1).route(Route::Fallback).env("GASNET_CHECKS", "1").args(["2000"]).passes();
}

#[test]
fn a_mistake_ends_the_job_with_its_cause() {
    let program = Build::new("vis/mistakes.c").compile();
    for route in [Route::SharedMemory, Route::Fallback] {
        for (mistake, cause) in [
            ("stride-past-the-end", "not inside the segment of rank 1"),
            ("stride-before-the-start", "not inside the segment of rank 1"),
            ("stride-that-wraps", "out of the address space"),
            ("count-that-wraps", "more bytes than memory can hold"),
            ("vector-past-the-end", "not inside the segment of rank 1"),
            ("index-past-the-end", "not inside the segment of rank 1"),
            ("unequal-lists", "has 17 bytes, but the destination list has 16"),
            ("long-notice", "over the limit of 127"),
            ("notice-on-a-get", "only a put"),
        ] {
            program.on(2).route(route).args([mistake]).fails_with(&[
                "the edges are in reach",
                "gex_VIS_",
                cause,
            ]);
        }
    }
}

#[test]
fn descriptions_are_complete_and_fit_their_buffers() {
    let outcome = Build::new("vis/format.c").compile().alone().passes();
    let expected = [
        "8 bytes in 2 pieces: [3 at 0x10, 5 at 0x20]",
        "8 bytes in 2 pieces of 4: [0x10, 0x20]",
        "48 bytes with rank 1: [3, 2] elements of 8, from 0x20 by [8, 24] to 0x10 by [16, -64]",
        "48",
        "PASS",
    ];
    assert_eq!(outcome.stdout.lines().collect::<Vec<_>>(), expected);
}
