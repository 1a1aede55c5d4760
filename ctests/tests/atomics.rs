//! Remote atomics.

use ctests::{Build, Route};

#[test]
fn every_operation_on_every_type_matches_a_model() {
    let program = Build::new("atomics/operations.c").compile();
    program.on(2).args(["100"]).passes();
    for route in Route::all() {
        program.on(3).route(route).args(["4"]).passes();
    }
    program.on(1).env("GASNET_CHECKS", "1").args(["20"]).passes();
}

#[test]
fn a_mistake_ends_the_job_with_its_cause() {
    let program = Build::new("atomics/mistakes.c").compile();
    for (mistake, cause) in [
        ("past-the-end", "not inside the segment of rank 1"),
        ("before-the-start", "not inside the segment of rank 1"),
        ("misaligned", "not aligned"),
        ("rank", "rank 2"),
        ("job-rank", "rank 2"),
        ("other-op", "not one of the domain's operations"),
        ("two-ops", "not one of the domain's operations"),
        ("other-type", "the domain is for uint64_t"),
        ("no-result", "result_p is NULL"),
        ("no-domain", "handle is null"),
        ("float-xor", "do not apply to double"),
        ("user-type", "not a type for atomics"),
    ] {
        program.on(2).args([mistake]).fails_with(&["gex_AD_", cause]);
    }
    program.on(2).route(Route::Fallback).args(["past-the-end"]).fails_with(&["gex_AD_", "not inside"]);
}
