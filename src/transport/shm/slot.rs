//! How a message is spelt in a slot.
//!
//! The first word is the header. An inline message follows it with a Long's destination, the
//! arguments and the payload, each starting on a word. A pooled one follows it with a buffer's number.

use super::ring::{WORDS, Words};
use crate::transport::{Category, Class, Envelope, Incoming, Outgoing};

/// From the lowest bit: lap 1, pooled 1, category 2, argument count 5, handler 9, sender 14, length 32.
#[derive(Clone, Copy)]
pub struct Header(pub u64);

/// What the sender field can number.
pub const MAX_NEIGHBOURS: usize = 1 << 14;

const POOLED: u64 = 1 << 1;

impl Header {
    /// `sender` is an index in the neighbourhood.
    #[inline(always)]
    pub fn new(message: &Outgoing, sender: u32) -> Self {
        let Envelope { category, handler, len, .. } = message.envelope;
        let shape = (category as u64) << 2 | (message.args.len() as u64) << 4;
        Self(shape | u64::from(handler) << 9 | u64::from(sender) << 18 | (len as u64) << 32)
    }

    #[inline(always)]
    pub fn pooled(self) -> Self {
        Self(self.0 | POOLED)
    }

    #[inline(always)]
    pub fn is_pooled(self) -> bool {
        self.0 & POOLED != 0
    }

    #[inline(always)]
    pub fn category(self) -> Category {
        Category::from_bits((self.0 >> 2) as u8)
    }

    #[inline(always)]
    pub fn arg_count(self) -> usize {
        (self.0 >> 4) as usize & 31
    }

    #[inline(always)]
    pub fn sender(self) -> usize {
        (self.0 >> 18) as usize % MAX_NEIGHBOURS
    }

    /// The bytes that travel with the message.
    #[inline(always)]
    pub fn payload_len(self) -> usize {
        if self.category() == Category::PlacedLong { 0 } else { (self.0 >> 32) as usize }
    }

    #[inline(always)]
    pub fn envelope(self, class: Class, dest: usize) -> Envelope {
        let handler = (self.0 >> 9) as u16 & 511;
        Envelope { class, category: self.category(), handler, len: (self.0 >> 32) as usize, dest }
    }
}

/// The words at which the arguments and the payload start.
#[inline(always)]
fn offsets(category: Category, arg_count: usize) -> (usize, usize) {
    let args = 1 + usize::from(category.is_long());
    (args, args + arg_count.div_ceil(2))
}

#[inline(always)]
pub fn fits(category: Category, arg_count: usize, payload_len: usize) -> bool {
    offsets(category, arg_count).1 + payload_len.div_ceil(8) <= WORDS
}

/// The message as an inline slot, if it fits. It is built a word at a time: `memcpy` would cost a
/// call, and then a stall when the words are read back.
#[inline(always)]
pub fn encode(header: Header, message: &Outgoing) -> Option<Words> {
    let Outgoing { envelope, args, payload } = *message;
    if !fits(envelope.category, args.len(), payload.len()) {
        return None;
    }
    let (args_at, payload_at) = offsets(envelope.category, args.len());
    let mut words = [0; WORDS];
    words[0] = header.0;
    words[1] = envelope.dest as u64;
    for (word, pair) in words[args_at..].iter_mut().zip(args.chunks(2)) {
        *word = bytemuck::cast([pair[0], pair.get(1).copied().unwrap_or(0)]);
    }
    for (word, bytes) in words[payload_at..].iter_mut().zip(payload.chunks(8)) {
        *word = match bytes.try_into() {
            Ok(whole) => u64::from_ne_bytes(whole),
            Err(_) => u64::from_le(bytes.iter().rfold(0, |tail, &byte| tail << 8 | u64::from(byte))),
        };
    }
    Some(words)
}

#[inline(always)]
pub fn decode(words: &mut Words, class: Class, source: u32) -> Incoming<'_> {
    let header = Header(words[0]);
    let dest = if header.category().is_long() { words[1] as usize } else { 0 };
    let (args_at, payload_at) = offsets(header.category(), header.arg_count());
    let (front, payload) = words.split_at_mut(payload_at);
    Incoming {
        source,
        envelope: header.envelope(class, dest),
        args: &bytemuck::cast_slice(&front[args_at..])[..header.arg_count()],
        payload: &mut bytemuck::cast_slice_mut(payload)[..header.payload_len()],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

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
            let encoded = encode(Header::new(&message, sender as u32), &message);
            prop_assert_eq!(encoded.is_some(), body <= 56);
            if let Some(mut words) = encoded {
                prop_assert_eq!(Header(words[0]).sender(), sender);
                let arrived = decode(&mut words, Class::Reply, 0);
                prop_assert_eq!((arrived.envelope, arrived.args, &*arrived.payload), (envelope, &args[..], payload));
                prop_assert_eq!(arrived.payload.as_ptr() as usize % 8, 0);
            }
        }
    }
}
