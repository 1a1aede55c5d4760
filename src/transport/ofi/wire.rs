//! The bytes of a message on the network. All ranks of a job have the same byte order.
//!
//! A frame is a [`Header`], the destination if it is a Long, the arguments padded to 8 bytes, and
//! the payload.

use crate::transport::{
    Category, Class, Envelope, HANDLER_LIMIT, Incoming, MAX_ARGS, MAX_LONG, MAX_MEDIUM, Outgoing,
};

pub const HEADER_SIZE: usize = 24;
pub const LARGEST_FRAME: usize = HEADER_SIZE + 8 + 4 * MAX_ARGS + MAX_MEDIUM;

/// The transport's own messages, which are a header alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Only returns credits.
    Credit,
    /// Asks for an answer, to show that the peer is alive.
    Probe,
    /// Says how many counted frames have come from the rank that asked.
    Answer(u32),
}

/// Codes below these hold a message's class and category.
const CREDIT: u8 = 8;
const PROBE: u8 = 9;
const ANSWER: u8 = 10;

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Message(&'a Outgoing<'a>),
    Signal(Signal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Message { envelope: Envelope, arg_count: usize },
    Signal(Signal),
}

/// What a frame that has passed every check says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub source: u32,
    /// Credits that the source hands back.
    pub credits: u16,
    pub kind: Kind,
}

/// Who may speak: the ranks of one job.
#[derive(Clone, Copy)]
pub struct Codec {
    pub secret: u64,
    pub rank: u32,
    pub size: u32,
}

/// Where the arguments and the payload begin, and where the frame ends.
fn layout(envelope: &Envelope, arg_count: usize) -> (usize, usize, usize) {
    let args = HEADER_SIZE + if envelope.category.is_long() { 8 } else { 0 };
    let payload = args + (4 * arg_count).next_multiple_of(8);
    (args, payload, payload + if envelope.category == Category::PlacedLong { 0 } else { envelope.len })
}

fn field<const N: usize>(frame: &[u8], offset: usize) -> Option<[u8; N]> {
    frame.get(offset..)?.first_chunk().copied()
}

impl Content<'_> {
    pub fn frame_len(self) -> usize {
        match self {
            Self::Message(message) => layout(&message.envelope, message.args.len()).2,
            Self::Signal(_) => HEADER_SIZE,
        }
    }
}

impl Codec {
    /// Fills `frame`, which is [`Content::frame_len`] bytes long.
    pub fn encode(&self, content: Content, credits: u16, frame: &mut [u8]) {
        frame[..8].copy_from_slice(&self.secret.to_ne_bytes());
        frame[8..12].copy_from_slice(&self.rank.to_ne_bytes());
        frame[12..14].copy_from_slice(&credits.to_ne_bytes());
        frame[14..HEADER_SIZE].fill(0);
        let Outgoing { envelope, args, payload } = match content {
            Content::Signal(Signal::Credit) => return frame[14] = CREDIT,
            Content::Signal(Signal::Probe) => return frame[14] = PROBE,
            Content::Signal(Signal::Answer(count)) => {
                frame[14] = ANSWER;
                return frame[16..20].copy_from_slice(&count.to_ne_bytes());
            }
            Content::Message(message) => message,
        };
        frame[14] = (envelope.class as u8) << 2 | envelope.category as u8;
        frame[15] = args.len() as u8;
        frame[16..20].copy_from_slice(&(envelope.len as u32).to_ne_bytes());
        frame[20..24].copy_from_slice(&u32::from(envelope.handler).to_ne_bytes());
        let (args_at, payload_at, _) = layout(envelope, args.len());
        if envelope.category.is_long() {
            frame[HEADER_SIZE..args_at].copy_from_slice(&(envelope.dest as u64).to_ne_bytes());
        }
        let (words, padding) = frame[args_at..payload_at].split_at_mut(size_of_val(*args));
        words.copy_from_slice(bytemuck::cast_slice(args));
        padding.fill(0);
        frame[payload_at..].copy_from_slice(payload);
    }

    /// Accepts only what [`Self::encode`] could have made in this job.
    pub fn decode(&self, frame: &[u8]) -> Option<Header> {
        let secret = u64::from_ne_bytes(field(frame, 0)?);
        let source = u32::from_ne_bytes(field(frame, 8)?);
        let credits = u16::from_ne_bytes(field(frame, 12)?);
        let [code, arg_count] = field(frame, 14)?;
        let len = u32::from_ne_bytes(field(frame, 16)?) as usize;
        let handler = u32::from_ne_bytes(field(frame, 20)?);
        if secret != self.secret || source >= self.size {
            return None;
        }
        if code >= CREDIT {
            let signal = match (code, len) {
                (CREDIT, 0) => Signal::Credit,
                (PROBE, 0) => Signal::Probe,
                (ANSWER, count) => Signal::Answer(count as u32),
                _ => return None,
            };
            let is_bare = frame.len() == HEADER_SIZE && (arg_count, handler) == (0, 0);
            return is_bare.then_some(Header { source, credits, kind: Kind::Signal(signal) });
        }

        let (category, arg_count) = (Category::from_bits(code), usize::from(arg_count));
        let longest = match category {
            Category::Short => 0,
            Category::Medium | Category::Long => MAX_MEDIUM,
            Category::PlacedLong => MAX_LONG,
        };
        let envelope = Envelope {
            class: if code >> 2 == 0 { Class::Request } else { Class::Reply },
            category,
            handler: handler as u16,
            len,
            dest: if category.is_long() {
                u64::from_ne_bytes(field(frame, HEADER_SIZE)?) as usize
            } else {
                0
            },
        };
        let is_sound = len <= longest
            && arg_count <= MAX_ARGS
            && (handler as usize) < HANDLER_LIMIT
            && layout(&envelope, arg_count).2 == frame.len();
        is_sound.then_some(Header { source, credits, kind: Kind::Message { envelope, arg_count } })
    }
}

impl Header {
    /// The message in the frame that this header was decoded from, which is aligned to 8 bytes.
    pub fn message<'a>(&self, frame: &'a mut [u8]) -> Option<Incoming<'a>> {
        let Kind::Message { envelope, arg_count } = self.kind else { return None };
        let (args_at, payload_at, _) = layout(&envelope, arg_count);
        let (head, payload) = frame.split_at_mut(payload_at);
        let args = bytemuck::cast_slice(&head[args_at..][..4 * arg_count]);
        Some(Incoming { source: self.source, envelope, args, payload })
    }

    pub fn is_request(&self) -> bool {
        matches!(self.kind, Kind::Message { envelope: Envelope { class: Class::Request, .. }, .. })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const CODEC: Codec = Codec { secret: 0x5ec2_e75e_c2e7_5ec2, rank: 3, size: 5 };

    prop_compose! {
        /// A frame, with the envelope, arguments and payload that it was made from.
        fn any_frame()(
            code in 0..8u8,
            handler in 0..HANDLER_LIMIT as u16,
            dest: usize,
            args in vec(any::<i32>(), 0..=MAX_ARGS),
            len in prop_oneof![50 => 0..100usize, 1 => Just(MAX_MEDIUM)],
        ) -> (Vec<u8>, Envelope, Vec<i32>, Vec<u8>) {
            let category = Category::from_bits(code);
            let envelope = Envelope {
                class: if code < 4 { Class::Request } else { Class::Reply },
                category,
                handler,
                len: if category == Category::Short { 0 } else { len },
                dest: if category.is_long() { dest } else { 0 },
            };
            let carried = if category == Category::PlacedLong { 0 } else { envelope.len };
            let payload: Vec<u8> = (0..carried).map(|index| index as u8).collect();
            let content = Content::Message(&Outgoing { envelope, args: &args, payload: &payload });
            let mut frame = vec![0xff; content.frame_len()];
            CODEC.encode(content, 7, &mut frame);
            (frame, envelope, args, payload)
        }
    }

    /// Decodes from aligned memory, as a receive does, and hands any message to `inspect`.
    fn receive(frame: &[u8], inspect: impl FnOnce(Incoming)) -> Option<Header> {
        let mut words = vec![0u64; frame.len().div_ceil(8)];
        let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..frame.len()];
        aligned.copy_from_slice(frame);
        let header = CODEC.decode(aligned)?;
        header.message(aligned).map(inspect);
        Some(header)
    }

    fn assert_within_limits(Incoming { source, envelope, args, payload }: Incoming) {
        assert!(source < CODEC.size && usize::from(envelope.handler) < HANDLER_LIMIT);
        assert!(args.len() <= MAX_ARGS && payload.len() <= MAX_MEDIUM && envelope.len <= MAX_LONG);
        assert_eq!(payload.len(), if envelope.category == Category::PlacedLong { 0 } else { envelope.len });
        assert_eq!(payload.as_ptr() as usize % 8, 0);
    }

    #[test]
    fn signals_come_back_as_they_were_sent() {
        for signal in [Signal::Credit, Signal::Probe, Signal::Answer(70000)] {
            let mut frame = [0xff; HEADER_SIZE];
            CODEC.encode(Content::Signal(signal), 9, &mut frame);
            assert_eq!(
                CODEC.decode(&frame),
                Some(Header { source: 3, credits: 9, kind: Kind::Signal(signal) })
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn messages_come_back_as_they_were_sent((frame, envelope, args, payload) in any_frame()) {
            let mut seen = None;
            let header = receive(&frame, |got| seen = Some((got.envelope, got.args.to_vec(), got.payload.to_vec())));
            prop_assert_eq!(header.map(|header| (header.source, header.credits)), Some((3, 7)));
            prop_assert_eq!(seen, Some((envelope, args, payload)));
        }

        #[test]
        fn a_wrong_secret_or_length_is_refused((mut frame, ..) in any_frame(), bit in 0..64usize, len in 0..300usize) {
            let mut resized = frame.clone();
            resized.resize(len, 0);
            prop_assert!(len == frame.len() || CODEC.decode(&resized).is_none());
            frame[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(CODEC.decode(&frame), None);
        }

        #[test]
        fn a_fuzzed_header_is_refused_or_within_limits(
            (mut frame, ..) in any_frame(),
            damage in vec((8..HEADER_SIZE, prop_oneof![0..20u8, any::<u8>()]), 1..4),
        ) {
            damage.into_iter().for_each(|(offset, byte)| frame[offset] = byte);
            // Some length may suit the damaged header.
            for len in (0..200).chain([frame.len(), LARGEST_FRAME]) {
                frame.resize(frame.len().max(len), 0);
                receive(&frame[..len], assert_within_limits);
            }
        }
    }
}
