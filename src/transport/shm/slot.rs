//! How a message is spelt in a slot.
//!
//! The first word is the header. An inline message follows it with a Long's destination, the
//! arguments and the payload, each starting on a word. A pooled one follows it with a buffer's number.

use std::sync::atomic::Ordering::Relaxed;

use super::ring::{Body, Fill, LAP_BIT, WORDS, Words};
use crate::transport::{Category, Class, Envelope, HandlerId, Incoming, Outgoing};

/// From the lowest bit: handler 9, argument count 5, category 2, lap 1, pooled 1, sender 14, length 32.
/// A Short has no length, and has its sender's job rank there, which saves the receiver looking it up.
#[derive(Clone, Copy)]
pub struct Header(pub u64);

/// What the sender field can number.
pub const MAX_NEIGHBOURS: usize = 1 << 14;

const POOLED: u64 = LAP_BIT << 1;
const _: () = assert!(LAP_BIT == 1 << 16);

impl Header {
    /// What all the headers of one rank have in common. `index` is its place in the neighbourhood.
    pub fn from_sender(index: u32, job_rank: u32) -> Self {
        Self(u64::from(index) << 18 | u64::from(job_rank) << 32)
    }

    #[inline(always)]
    pub fn describing(self, message: &Outgoing) -> Self {
        let Envelope { category, handler, len, .. } = message.envelope;
        let shape = (category as u64) << 14 | (message.args.len() as u64) << 9;
        let rest =
            if category == Category::Short { self.0 } else { self.0 & 0xffff_ffff | (len as u64) << 32 };
        Self(rest | shape | u64::from(handler))
    }

    #[inline]
    pub fn pooled(self) -> Self {
        Self(self.0 | POOLED)
    }

    #[inline]
    pub fn is_pooled(self) -> bool {
        self.0 & POOLED != 0
    }

    #[inline]
    pub fn category(self) -> Category {
        Category::from_bits((self.0 >> 14) as u8)
    }

    #[inline]
    pub fn arg_count(self) -> usize {
        (self.0 >> 9) as usize & 31
    }

    /// The argument count, if this is an inline Short for a client's handler. Otherwise it is too
    /// large to be one, so that one comparison tests all of that.
    #[inline]
    pub fn client_short_args(self) -> u32 {
        (self.0 as u32 & (POOLED as u32 | 0xff00)).rotate_right(9)
    }

    #[inline]
    pub fn sender(self) -> usize {
        (self.0 as u32 >> 18) as usize
    }

    #[inline]
    pub fn handler(self) -> HandlerId {
        self.0 as HandlerId & 511
    }

    #[inline]
    pub fn source_of_short(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The bytes that travel with the message.
    #[inline]
    pub fn payload_len(self) -> usize {
        if matches!(self.category(), Category::Medium | Category::Long) { (self.0 >> 32) as usize } else { 0 }
    }

    #[inline(always)]
    pub fn envelope(self, class: Class, dest: usize) -> Envelope {
        let (category, handler) = (self.category(), self.handler());
        let len = if category == Category::Short { 0 } else { (self.0 >> 32) as usize };
        Envelope { class, category, handler, len, dest }
    }
}

/// The words at which the arguments and the payload start.
#[inline(always)]
fn offsets(category: Category, arg_count: usize) -> (usize, usize) {
    let args = 1 + usize::from(category.is_long());
    (args, args + arg_count.div_ceil(2))
}

#[inline]
pub fn fits(category: Category, arg_count: usize, payload_len: usize) -> bool {
    8 * offsets(category, arg_count).1 + payload_len <= 8 * WORDS
}

/// A message that fits a slot.
#[derive(Clone, Copy)]
pub struct Inline<'a>(Outgoing<'a>);

impl<'a> Inline<'a> {
    #[inline(always)]
    pub fn new(message: Outgoing<'a>) -> Option<Self> {
        fits(message.envelope.category, message.args.len(), message.payload.len()).then_some(Self(message))
    }
}

impl Fill for Inline<'_> {
    #[inline(always)]
    fn store_in(self, body: &Body) {
        let Outgoing { envelope, args, payload } = self.0;
        let (args_at, payload_at) = offsets(envelope.category, args.len());
        let put = |at: usize, word| body.get(at - 1).map(|cell| cell.store(word, Relaxed));
        if envelope.category.is_long() {
            put(1, envelope.dest as u64);
        }
        // Loops with constant bounds become straight code, with no call and few registers.
        let (pairs, odd) = args.as_chunks::<2>();
        for index in 0..WORDS - 1 {
            let Some(&pair) = pairs.get(index) else { break };
            put(args_at + index, bytemuck::cast(pair));
        }
        if let &[last] = odd {
            put(payload_at - 1, bytemuck::cast([last, 0]));
        }
        let (whole, tail) = payload.as_chunks::<8>();
        for index in 0..WORDS - 1 {
            let Some(&bytes) = whole.get(index) else { break };
            put(payload_at + index, u64::from_ne_bytes(bytes));
        }
        if !tail.is_empty() {
            put(payload_at + whole.len(), partial_word(tail));
        }
    }
}

/// One to seven bytes as the start of a word, read with loads that overlap rather than overrun.
#[inline(always)]
fn partial_word(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    let little_endian = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))
        }
        _ => [0, len / 2, len - 1].iter().fold(0, |word, &at| word | u64::from(bytes[at]) << (8 * at)),
    };
    u64::from_le(little_endian)
}

/// The number of the buffer that holds a pooled message.
pub struct Pooled(pub u32);

impl Fill for Pooled {
    #[inline(always)]
    fn store_in(self, body: &Body) {
        body[0].store(self.0.into(), Relaxed);
    }
}

/// `category` is the header's. A caller that has branched on it passes a constant.
#[inline(always)]
pub fn decode(words: &mut Words, category: Category, class: Class, source: u32) -> Incoming<'_> {
    let header = Header(words[0]);
    let dest = if category.is_long() { words[1] as usize } else { 0 };
    let len = if category == Category::Short { 0 } else { (header.0 >> 32) as usize };
    let envelope = Envelope { class, category, handler: header.handler(), len, dest };
    let (args_at, payload_at) = offsets(category, header.arg_count());
    let (front, rest) = words.split_at_mut(payload_at);
    let args = &bytemuck::cast_slice(&front[args_at..])[..header.arg_count()];
    let carries_payload = matches!(category, Category::Medium | Category::Long);
    let payload = if carries_payload { &mut bytemuck::cast_slice_mut(rest)[..envelope.len] } else { &mut [] };
    Incoming { source, envelope, args, payload }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::ring::{Reader, Ring};
    use super::*;
    use crate::transport::MAX_LONG;

    proptest! {
        #[test]
        fn whatever_fits_comes_back_the_same(
            category in (0u8..4).prop_map(Category::from_bits),
            handler in 0u16..512,
            sender in 0..MAX_NEIGHBOURS,
            args in prop::collection::vec(any::<i32>(), 0..=16),
            bytes in prop::collection::vec(any::<u8>(), 0..64),
            (placed_len, address) in (0..=MAX_LONG, any::<usize>()),
        ) {
            let payload = if matches!(category, Category::Medium | Category::Long) { &bytes[..] } else { &[] };
            let len = if category == Category::PlacedLong { placed_len } else { payload.len() };
            let dest = if category.is_long() { address } else { 0 };
            let envelope = Envelope { class: Class::Reply, category, handler, len, dest };
            let message = Outgoing { envelope, args: &args, payload };

            let body = (4 * args.len()).next_multiple_of(8) + payload.len() + 8 * usize::from(category.is_long());
            prop_assert_eq!(Inline::new(message).is_some(), body <= 56);
            if let Some(inline) = Inline::new(message) {
                let ring = Ring::<1>::default();
                ring.push(Header::from_sender(sender as u32, u32::MAX).describing(&message).0, inline, false).unwrap();
                let mut words = Reader::default().pop(&ring, false).unwrap();
                prop_assert_eq!(Header(words[0]).sender(), sender);
                prop_assert_eq!(Header(words[0]).envelope(Class::Reply, dest), envelope);
                prop_assert_eq!(Header(words[0]).source_of_short() == u32::MAX, category == Category::Short);
                let is_client_short = category == Category::Short && handler < 256;
                let count = Header(words[0]).client_short_args() as usize;
                prop_assert_eq!((count <= 16).then_some(count), is_client_short.then_some(args.len()));
                prop_assert!(Header(words[0]).pooled().client_short_args() > 16);
                let arrived = decode(&mut words, category, Class::Reply, 0);
                prop_assert_eq!((arrived.envelope, arrived.args, &*arrived.payload), (envelope, &args[..], payload));
                prop_assert!(category != Category::Medium || (arrived.payload.as_ptr() as usize).is_multiple_of(8));
            }
        }
    }
}
