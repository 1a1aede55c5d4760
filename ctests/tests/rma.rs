//! Puts, gets and their events, on every route.

use ctests::{Build, Route};

#[test]
fn every_style_of_put_and_get() {
    let program = Build::new("rma/transfers.c").compile();
    program.alone().env("GASNET_CHECKS", "1").passes();
    program.alone().route(Route::Fallback).passes();
    for route in Route::all() {
        program.on(3).route(route).passes();
    }
}
