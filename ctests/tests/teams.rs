//! Making, using and destroying teams.

use ctests::{Build, Route};

#[test]
fn random_nested_teams_match_the_model() {
    let program = Build::new("coll/teams.c").compile();
    for route in Route::all() {
        let sizes = if route == Route::SharedMemory { &[1, 2, 5, 13][..] } else { &[4] };
        for &ranks in sizes {
            program.on(ranks).route(route).args(["15"]).passes();
        }
    }
}

#[test]
fn mistakes_are_named() {
    let program = Build::new("coll/misuse.c").compile();
    for (mistake, words) in [
        ("world", "the primordial team cannot be destroyed"),
        ("busy", "a collective on this team has not completed"),
        ("twice", "is named twice"),
        ("lists", "passed a different list"),
        ("endpoint", "endpoint 1 of rank 1 cannot join a team"),
        ("scratch", "the flags must hold one of"),
        ("translate", "gex_TM_TranslateRankToJobrank: there is no rank 2"),
    ] {
        program.on(2).args([mistake]).fails_with(&[words]);
    }
}
