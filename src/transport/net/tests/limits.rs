//! When frames leave, and what bounds the memory on both sides.

use super::super::batch::BUDGET;
use super::super::liveness::{Loss, Timeouts};
use super::*;
use crate::sys::memory::{self, Mapping};
use crate::transport::fabric::Fault;

#[test]
fn a_lone_request_leaves_at_once_and_a_burst_in_one_frame() {
    for batches in [true, false] {
        let (networks, wires) = simulated::connect(2, Conditions { batches, ..IDEAL });
        let (source, target) = (Client::new(&networks[0], 0), Client::new(&networks[1], 0));
        for round in 0..3 {
            source.send(1, Class::Request, &[], &[]).unwrap();
            assert_eq!(target.receive_all(), 1, "round {round}");
            source.receive_all();
        }
        (0..50).for_each(|_| source.send(1, Class::Request, &[], &[]).unwrap());
        source.receive_all();
        assert_eq!((target.receive_all(), wires.lock().packets), (50, if batches { 3 + 2 } else { 3 + 50 }));
    }
}

#[test]
fn a_socket_has_few_receives_posted_until_a_crowd_needs_more() {
    for (offloads, when_calm) in [(false, 4), (true, 64)] {
        let (networks, _) = simulated::connect(2, Conditions { offloads, batches: false, ..IDEAL });
        let (source, target) = (Client::new(&networks[0], 0), Client::new(&networks[1], 0));
        let posted_after = |rounds, requests| {
            for _ in 0..rounds {
                (0..requests).for_each(|_| source.send(1, Class::Request, &[], &[]).unwrap());
                assert_eq!(target.receive_all(), requests);
                source.receive_all();
            }
            networks[1].lock().arrivals.posted()
        };
        assert_eq!(
            [posted_after(10, 1), posted_after(1, 150), posted_after(2000, 1)],
            [when_calm, 64, when_calm]
        );
    }
}

/// The simulated fabric touches nothing, so the pages can only have been made before it was called.
#[test]
fn an_adapter_is_given_only_existing_pages_to_pin_while_probes_wait() {
    const PAGES: usize = 64;
    let (networks, _) = simulated::connect(2, Conditions { offloads: true, ..IDEAL });
    let len = PAGES * memory::page_size();
    let (segment, mut residence) = (Mapping::private(len).unwrap(), [0u8; PAGES]);
    // SAFETY: the mapping outlives the registration, and there is a byte for each of its pages.
    unsafe {
        drop(networks[0].register(segment.address(), len).expect("no limit is set"));
        assert_eq!(libc::mincore(segment.address() as _, len, residence.as_mut_ptr()), 0);
    }
    assert!(residence.iter().all(|page| page & 1 != 0));
}

#[test]
fn a_fan_out_is_not_held() {
    let (networks, wires) = simulated::connect(8, IDEAL);
    let source = Client::new(&networks[0], 0);
    (1..8).for_each(|to| source.send(to, Class::Request, &[], &[]).unwrap());
    assert_eq!(wires.lock().packets, 7);
}

#[test]
fn the_replies_to_a_batch_leave_together_before_the_poll_returns() {
    let (networks, wires) = simulated::connect(2, IDEAL);
    let (source, target) = (Client::new(&networks[0], 0), Client::new(&networks[1], 0));
    (0..20).for_each(|_| source.send(1, Class::Request, &[], &[]).unwrap());
    source.receive_all();
    target.poll(Accept::Everything, |_| target.send(0, Class::Reply, &[], &[]).unwrap());
    assert_eq!((source.receive_all(), wires.lock().packets), (20, 4));
}

#[test]
fn ticks_alone_complete_puts_and_gets_when_neither_client_calls() {
    let (networks, wires) = simulated::connect(2, IDEAL);
    let ((memory, key), source, pending) =
        (segment(&networks[1], 1000), Client::new(&networks[0], 0), counter());
    let (mut written, mut read) = ([7; 500], [1; 500]);
    for (index, (write, read)) in written.chunks_mut(5).zip(read.chunks_mut(5)).enumerate() {
        assert!(source.transfer(Direction::Write, (1, key, 5 * index), write, pending));
        assert!(source.transfer(Direction::Read, (1, key, 500 + 5 * index), read, pending));
    }
    [0, 1, 0].into_iter().for_each(|rank| networks[rank].tick());
    assert!(pending.is_zero() && read == [0; 500] && contents(memory).starts_with(&written));
    assert_eq!((wires.lock().packets, networks[0].resources.stock.in_use()), (3, 0));
}

#[test]
fn an_adapter_takes_over_from_batches_once_a_target_has_been_away() {
    let (networks, wires) = simulated::connect(2, Conditions { offloads: true, ..IDEAL });
    let (key, source, pending) = (segment(&networks[1], 8).1, Client::new(&networks[0], 0), counter());
    let mut word = [0; 8];
    let mut packets_for_ten_puts = || {
        let before = wires.lock().packets;
        (0..10).for_each(|_| assert!(source.transfer(Direction::Write, (1, key, 0), &mut word, pending)));
        source.receive_all();
        wires.lock().packets - before
    };
    assert_eq!(packets_for_ten_puts(), 2);
    // This is the target's first call.
    [1, 0].into_iter().for_each(|rank| networks[rank].tick());
    assert!(pending.is_zero());
    assert_eq!(packets_for_ten_puts(), 10);
}

#[test]
fn credits_bound_the_requests_at_a_rank_that_takes_none() {
    for (throttle, len, most) in
        [(None, 0, 8192), (None, 4096, 481), (Some(100), 0, 100), (Some(100), 8192, 33), (Some(1), 60_000, 1)]
    {
        let (networks, _) = simulated::connect(2, Conditions { throttle, ..IDEAL });
        let (source, target, payload) =
            (Client::new(&networks[0], 0), Client::new(&networks[1], 0), vec![0; len]);
        let flood = || {
            let attempt = |_: &_| {
                let is_sent = source.send(1, Class::Request, &[], &payload).is_ok();
                if !is_sent {
                    source.receive_all();
                }
                networks[1].tick();
                is_sent
            };
            (0..most + 20).filter(attempt).count()
        };
        assert_eq!(flood(), most);
        assert_eq!(target.receive_all(), most);
        assert!(flood() > most / 2, "the credits came back");
    }
}

#[test]
fn batches_for_a_thousand_slow_peers_stay_within_the_budget_and_all_arrive() {
    const PEERS: u32 = 1000;
    let (networks, _) = simulated::connect(1 + PEERS, Conditions { receives: 2, ..IDEAL });
    let keys: Vec<_> = networks.iter().map(|network| segment(network, 4000).1).collect();
    let (source, pending, mut bytes) = (Client::new(&networks[0], 0), counter(), [9; 4000]);
    let mut refused = 0;
    for to in (1..=PEERS).cycle().take(4 * PEERS as usize) {
        while !source.transfer(Direction::Write, (to, keys[to as usize], 0), &mut bytes, pending) {
            refused += 1;
            source.receive_all();
            networks.iter().for_each(Network::tick);
        }
        assert!(networks[0].resources.stock.in_use() < BUDGET + (256 << 10));
    }
    while !pending.is_zero() {
        networks.iter().for_each(Network::tick);
    }
    assert!(refused > 0, "the budget was never reached");
}

#[test]
fn a_local_failure_is_not_blamed_on_the_peer() {
    for (is_local, blamed) in [(true, 0), (false, 1)] {
        let (networks, wires) = simulated::connect(2, IDEAL);
        wires.lock().fault = Some(Fault { is_local, text: "the cause".to_owned() });
        assert!(Client::new(&networks[0], 0).send(1, Class::Request, &[], &[]).is_err());
        let lost = networks[0].lock().check_peers(Timeouts { with_silence: 100, with_failure: 0 }, None);
        assert_eq!(lost, Some((blamed, Loss::Failed("the cause".to_owned()))));
    }
}
