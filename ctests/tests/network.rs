//! The network transport, on loopback.

use std::net::TcpListener;
use std::sync::LazyLock;
use std::time::Duration;

use ctests::{Build, Job, Program, Route, has_libfabric, scratch};

static TRAFFIC: LazyLock<Program> = LazyLock::new(|| Build::new("network/traffic.c").compile());
static ABSENT: LazyLock<Program> = LazyLock::new(|| Build::new("network/absent.c").compile());
static LOADING: LazyLock<Program> = LazyLock::new(|| Build::new("network/loading.c").compile());

fn on_network(program: &Program, ranks: u32) -> Job {
    program.on(ranks).route(Route::Network)
}

fn absent(case: &str, ranks: u32) -> Job {
    on_network(&ABSENT, ranks).args([case]).args([scratch(&format!("absent-{case}"))])
}

#[test]
fn floods_and_transfers_arrive_intact() {
    if has_libfabric() {
        assert_eq!(on_network(&TRAFFIC, 3).passes().stderr, "");
        TRAFFIC.on(4).route(Route::Mixed).passes();
        on_network(&TRAFFIC, 2).env("FI_PROVIDER", "tcp").passes();
    }
}

#[test]
fn strict_modes_and_reordering_change_nothing() {
    if has_libfabric() {
        assert_eq!(TRAFFIC.on(3).route(Route::Strict).passes().stderr, "");
        on_network(&TRAFFIC, 2).env("GASNET_OFI_STRICT", "1").env("FI_PROVIDER", "tcp").passes();
    }
}

#[test]
fn threads_share_the_endpoint() {
    if has_libfabric() {
        let program = Build::new("network/traffic.c").mode("PAR").compile();
        on_network(&program, 2).passes();
        on_network(&program, 2).env("GASNET_OFI_STRICT", "1").passes();
    }
}

#[test]
fn a_crowd_of_senders_does_not_starve_the_polls() {
    if has_libfabric() {
        let program = Build::new("network/crowd.c").mode("PAR").compile();
        on_network(&program, 2).passes();
        on_network(&program, 2).args(["senders-poll"]).passes();
        on_network(&program, 2).env("GASNET_NETWORK_BATCHING", "no").passes();
    }
}

#[test]
fn the_throttle_bounds_requests_in_flight() {
    if has_libfabric() {
        absent("throttled", 2).env("GASNET_AM_THROTTLE", "100").passes();
        on_network(&TRAFFIC, 2).env("GASNET_AM_THROTTLE", "1").passes();
    }
}

#[test]
fn a_segment_past_the_pinnable_share_uses_active_messages() {
    if has_libfabric() {
        let outcome = on_network(&TRAFFIC, 2).env("GASNET_PHYSMEM_PINNABLE_RATIO", "0.000001").passes();
        assert!(outcome.stderr.contains("will use Active Messages"), "{outcome}");
    }
}

#[test]
fn messages_and_puts_need_no_poll_at_the_idle_end() {
    if has_libfabric() {
        absent("unpolled", 2).passes();
        absent("unpolled", 2).env("FI_PROVIDER", "tcp").passes();
        absent("bursts", 2).passes();
    }
}

#[test]
fn a_rank_that_computes_is_not_lost() {
    if has_libfabric() {
        absent("computing", 2).env("GASNET_PEER_TIMEOUT", "1").passes();
    }
}

#[test]
fn a_silent_rank_ends_the_job_and_is_named() {
    if has_libfabric() {
        let job = absent("stopped", 3).env("GASNET_PEER_TIMEOUT", "1").env("GASNET_EXITTIMEOUT", "1");
        let outcome = job.fails_with(&["lost rank 1", "GASNET_PEER_TIMEOUT"]);
        assert!(outcome.elapsed < Duration::from_secs(25), "the default timeout was used: {outcome}");
    }
}

#[test]
fn messages_from_outside_the_job_reach_nothing() {
    if has_libfabric() {
        let program = Build::new("network/stranger.c").flags(["-Wl,--no-as-needed", "-lfabric"]).compile();
        let outcome = on_network(&program, 2).env("FI_PROVIDER", "tcp").passes();
        assert_eq!(outcome.stderr.matches("not from this job").count(), 1, "{outcome}");
    }
}

#[test]
fn libfabric_is_loaded_only_on_need_and_leaves_handlers_alone() {
    assert!(!LOADING.on(2).passes().stdout.contains("is loaded"));
    if has_libfabric() {
        assert!(on_network(&LOADING, 2).passes().stdout.contains("is loaded"));
    }
}

#[test]
fn a_broken_libfabric_matters_only_to_jobs_that_need_it() {
    let folder = scratch("broken-libfabric");
    std::fs::write(folder.join("libfabric.so.1"), "").unwrap();
    LOADING.on(2).env("LD_LIBRARY_PATH", &folder).passes();
    on_network(&LOADING, 2)
        .env("LD_LIBRARY_PATH", &folder)
        .fails_with(&["libfabric.so.1", "install libfabric"]);
}

#[test]
fn a_job_without_a_provider_says_why() {
    if has_libfabric() {
        let job = |name, value| on_network(&LOADING, 2).env(name, value);
        job("FI_PROVIDER", "nonesuch").fails_with(&["no network provider works", "FI_PROVIDER='nonesuch'"]);
        job("GASNET_OFI_DEVICE", "nonesuch").fails_with(&["tcp", "no device 'nonesuch' (GASNET_OFI_DEVICE)"]);
        job("GASNET_AM_THROTTLE", "0").fails_with(&["GASNET_AM_THROTTLE='0' is not between 1 and"]);
        job("GASNET_PHYSMEM_PINNABLE_RATIO", "70").fails_with(&["RATIO='70' is not between 0 and 1"]);
    }
}

#[test]
fn a_provider_that_cannot_open_gives_way_to_the_next() {
    if has_libfabric() {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port().to_string();
        let job = |providers| {
            let job = on_network(&TRAFFIC, 2).env("FI_PROVIDER", providers);
            job.env("FI_TCP_PORT_LOW_RANGE", &port).env("FI_TCP_PORT_HIGH_RANGE", &port)
        };
        job("tcp").fails_with(&["no network provider works", "tcp;ofi_rxm: on rank 0, fi_"]);
        job("tcp;ofi_rxm,net").passes();
    }
}
