//! Frames as the decoder meets them: sound, damaged, and not from the job.

use proptest::collection::vec;
use proptest::prelude::*;

use super::super::wire::{self, Access, Action, Codec, Kind, Layout};
use super::*;
use crate::transport::update::{Op, Scalar};
use crate::transport::{HANDLER_LIMIT, MAX_ARGS, MAX_LONG, MAX_MEDIUM};

const FROM_RANK_0: Codec = Codec { secret: simulated::SECRET, rank: 0, size: 2 };
const SEGMENT: usize = 256;
/// Bytes on each side of the segment, which nothing may touch.
const MARGIN: usize = 1 << 16;

type Message = (Envelope, Vec<i32>, Vec<u8>);

prop_compose! {
    fn any_request()(
        category in (0..4u8).prop_map(Category::from_bits),
        handler in 0..HANDLER_LIMIT as u16,
        dest: usize,
        args in vec(any::<i32>(), 0..=MAX_ARGS),
        payload in vec(any::<u8>(), 0..40),
    ) -> Message {
        let len = if category == Category::Short { 0 } else { payload.len() };
        let dest = if category.is_long() { dest } else { 0 };
        let carried = if category == Category::PlacedLong { 0 } else { len };
        (Envelope { class: Class::Request, category, handler, len, dest }, args, payload[..carried].to_vec())
    }
}

fn frame_of_requests(requests: &[Message]) -> Vec<u64> {
    let mut frame = FROM_RANK_0.encode(Kind::Requests, 0, 0).to_vec();
    for (envelope, args, payload) in requests {
        let (message, start) = (Outgoing { envelope: *envelope, args, payload }, frame.len());
        frame.resize(start + Layout::of(&message).words(), u64::MAX);
        wire::encode_message(&message, &mut frame[start..]);
    }
    frame
}

/// What one frame did to rank 1.
#[derive(Debug, Default, PartialEq)]
struct Effect {
    messages: Vec<Message>,
    has_written: bool,
}

/// Sends rank 1 the frame that `make` builds from the key of its segment. None if it was rejected.
fn effect_of(make: impl FnOnce(RemoteKey) -> Vec<u8>) -> Option<Effect> {
    let (networks, wires) = simulated::connect(2, Conditions { receives: 2, ..IDEAL });
    let mut memory = vec![0u8; SEGMENT + 2 * MARGIN];
    // SAFETY: the memory outlives the registration, and is not read before that is dropped.
    let registration =
        unsafe { networks[1].register(memory.as_mut_ptr() as usize + MARGIN, SEGMENT) }.unwrap();
    wires.lock().forge(1, &make(registration.key));
    let mut effect = Effect::default();
    Client::new(&networks[1], 0).poll(Accept::Everything, |Incoming { source, envelope, args, payload }| {
        assert!(source < 2 && usize::from(envelope.handler) < HANDLER_LIMIT && envelope.len <= MAX_LONG);
        assert!(
            args.len() <= MAX_ARGS
                && payload.len() <= MAX_MEDIUM
                && payload.as_ptr().cast::<u64>().is_aligned()
        );
        assert_eq!(payload.len(), if envelope.category == Category::PlacedLong { 0 } else { envelope.len });
        effect.messages.push((envelope, args.to_vec(), payload.to_vec()));
    });
    drop(registration);
    assert!(memory[..MARGIN] == [0; MARGIN] && memory[MARGIN + SEGMENT..] == [0; MARGIN]);
    effect.has_written = memory[MARGIN..][..SEGMENT] != [0; SEGMENT];
    let is_rejected = networks[1].lock().rejected_frames > 0;
    assert!(!is_rejected || effect == Effect::default(), "part of a rejected frame took effect");
    (!is_rejected).then_some(effect)
}

/// An action and its offset, which is below `room`.
fn any_access(room: usize) -> impl Strategy<Value = (Action, usize)> {
    let set = |(scalar, fetches)| Action::Update { scalar, op: Op::Set, fetches };
    let update = (proptest::sample::select(&Scalar::ALL[..]), any::<bool>()).prop_map(set);
    let action =
        prop_oneof![(1..40usize).prop_map(Action::Write), (1..40usize).prop_map(Action::Read), update];
    (action, prop_oneof![1 => 0..room, 3 => (0..room / 8).prop_map(|word| 8 * word)])
}

fn frame_of_accesses(key: RemoteKey, accesses: &[(Action, usize)]) -> Vec<u64> {
    let mut frame = [&FROM_RANK_0.encode(Kind::Accesses, 1, 0)[..], &key].concat();
    for &(action, offset) in accesses {
        frame.push(Access { offset, action }.to_word());
        frame.resize(frame.len() + action.data_words(), u64::MAX);
    }
    frame
}

fn bytes(frame: Vec<u64>) -> Vec<u8> {
    bytemuck::cast_slice(&frame).to_vec()
}

/// Overwrites some bytes past the secret, and cuts some off the end.
fn damaged(frame: Vec<u64>, changes: &[(usize, u8)], cut: usize) -> Vec<u8> {
    let mut frame = bytes(frame);
    let reach = frame.len() - 8;
    changes.iter().for_each(|&(place, byte)| frame[8 + place % reach] = byte);
    frame.truncate(frame.len().saturating_sub(cut));
    frame
}

#[test]
fn an_answer_to_no_question_is_rejected() {
    assert_eq!(effect_of(|_| bytes(FROM_RANK_0.encode(Kind::Answer, 1, 0).to_vec())), None);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(500))]

    #[test]
    fn messages_come_back_as_they_were_sent(messages in vec(any_request(), 1..6)) {
        let effect = effect_of(|_| bytes(frame_of_requests(&messages)));
        prop_assert_eq!(effect, Some(Effect { messages, has_written: false }));
    }

    #[test]
    fn a_wrong_secret_or_key_is_rejected(messages in vec(any_request(), 1..3), bit in 0..64u32) {
        let mut frame = frame_of_requests(&messages);
        frame[0] ^= 1u64 << bit;
        prop_assert_eq!(effect_of(|_| bytes(frame)), None);
        prop_assert_eq!(effect_of(|[key, base]| bytes(frame_of_accesses([key ^ 1u64 << bit, base], &[(Action::Write(8), 0)]))), None);
    }

    #[test]
    fn one_access_outside_the_segment_or_misaligned_stops_them_all(accesses in vec(any_access(SEGMENT + 8), 1..8)) {
        let is_inside = accesses.iter().all(|&(action, offset)| match action {
            Action::Write(len) | Action::Read(len) => offset + len <= SEGMENT,
            Action::Update { scalar, .. } => offset < SEGMENT && offset.is_multiple_of(scalar.size()),
        });
        let has_written = accesses.iter().any(|access| !matches!(access.0, Action::Read(_)));
        let effect = Effect { messages: Vec::new(), has_written };
        prop_assert_eq!(effect_of(|key| bytes(frame_of_accesses(key, &accesses))), is_inside.then_some(effect));
    }

    #[test]
    fn a_damaged_frame_is_rejected_whole_or_stays_within_the_limits(
        messages in vec(any_request(), 1..4),
        accesses in vec(any_access(SEGMENT - 40), 1..6),
        changes in vec((any::<usize>(), prop_oneof![0..10u8, any::<u8>()]), 0..4),
        cut in prop_oneof![Just(0), Just(8), 0..60usize],
    ) {
        let outcomes = [
            effect_of(|_| damaged(frame_of_requests(&messages), &changes, cut)),
            effect_of(|key| damaged(frame_of_accesses(key, &accesses), &changes, cut)),
        ];
        prop_assert!(cut.is_multiple_of(8) || outcomes == [None, None]);
    }
}
