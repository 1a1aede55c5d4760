//! The library's own ring and spill list, compiled over loom's atomics and run through the
//! interleavings and stale reads that the memory model allows. The rings are small enough to wrap.
#![cfg(test)]

#[allow(dead_code, reason = "prefetching has no part in the memory model")]
#[path = "../../src/transport/shm/ring.rs"]
mod ring;
#[path = "../../src/transport/shm/spill.rs"]
mod spill;

use loom::sync::atomic;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread;
use ring::{Body, Fill, Reader, Ring, Words, Writer};

fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound = Some(preemptions);
    checker.check(model);
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Every word names the message, so a torn or stale slot shows.
struct Numbered(u64);

impl Fill for Numbered {
    fn store_in(self, body: &Body) {
        body.iter().for_each(|word| word.store(self.0, Relaxed));
    }
}

fn number_of(words: Words) -> u64 {
    assert_eq!(words, [words[0]; ring::WORDS], "torn message");
    words[0]
}

/// Tries each message once and returns those that went. Nothing spins, which keeps the models finite.
fn offer<const SLOTS: usize>(writer: &Writer<SLOTS>, numbers: &[u64], contended: bool) -> Vec<u64> {
    numbers
        .iter()
        .copied()
        .filter(|&number| writer.push(number, Numbered(number), contended).is_ok())
        .collect()
}

fn take<const SLOTS: usize>(reader: &Reader, ring: &Ring<SLOTS>, tries: usize, contended: bool) -> Vec<u64> {
    (0..tries).filter_map(|_| reader.pop(ring, contended)).map(number_of).collect()
}

fn sorted(mut numbers: Vec<u64>) -> Vec<u64> {
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_lane_delivers_in_order_across_laps() {
    check(3, || {
        let ring = leak(Ring::<2>::default());
        let (writer, reader) = (Writer::new(ring), Reader::default());
        let sender = thread::spawn(move || offer(&writer, &[1, 2, 3, 4, 5], false));
        let mut received = take(&reader, ring, 3, false);
        let sent = sender.join().unwrap();
        received.extend(take(&reader, ring, 2, false));
        assert!(sent.len() >= 2 && reader.readiness(ring) & ring::LAP_BIT == 0);
        assert_eq!(received, sent);
    });
}

#[test]
fn an_inbox_takes_each_message_of_two_processes_once() {
    check(2, || {
        let ring = leak(Ring::<2>::default());
        let reader = Reader::default();
        let senders =
            [[1, 2], [3, 4]].map(|numbers| thread::spawn(move || offer(&Writer::new(ring), &numbers, true)));
        let mut received = take(&reader, ring, 2, false);
        let sent = senders.map(|sender| sender.join().unwrap()).concat();
        received.extend(take(&reader, ring, 2, false));
        assert_eq!(sorted(received), sorted(sent));
    });
}

#[test]
fn two_threads_may_share_a_writer() {
    check(2, || {
        let ring = leak(Ring::<1>::default());
        let (writer, reader) = (leak(Writer::new(ring)), Reader::default());
        let mut sent = offer(writer, &[1], true);
        let senders = [2, 3].map(|number| thread::spawn(move || offer(writer, &[number], true)));
        let mut received = take(&reader, ring, 2, false);
        sent.extend(senders.map(|sender| sender.join().unwrap()).concat());
        received.extend(take(&reader, ring, 1, false));
        assert_eq!(sorted(received), sorted(sent));
    });
}

#[test]
fn two_threads_may_share_a_reader_while_the_writer_laps_them() {
    check(2, || {
        let ring = leak(Ring::<2>::default());
        let (writer, reader) = (Writer::new(ring), leak(Reader::default()));
        let mut sent = offer(&writer, &[1, 2], false);
        let receivers = [1, 2].map(|tries| thread::spawn(move || take(reader, ring, tries, true)));
        sent.extend(offer(&writer, &[3], false));
        let mut received = receivers.map(|receiver| receiver.join().unwrap()).concat();
        received.extend(take(reader, ring, 2, true));
        assert_eq!(sorted(received), sorted(sent));
    });
}

#[test]
fn the_spill_list_loses_nothing_and_publishes_the_buffers() {
    check(3, || {
        let list = leak(spill::Spill::default());
        let links: &[atomic::AtomicU32; 3] = leak(Default::default());
        let contents: &[atomic::AtomicU32; 3] = leak(Default::default());
        let senders = [1, 2].map(|id| {
            thread::spawn(move || {
                contents[id as usize].store(id, Relaxed);
                list.push(id, &links[id as usize]);
            })
        });
        let drain =
            || list.take_all(|id| &links[id as usize]).map(|id| contents[id as usize].load(Relaxed).into());
        let mut received: Vec<u64> = drain().collect();
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        received.extend(drain());
        assert_eq!(sorted(received), [1, 2]);
    });
}
