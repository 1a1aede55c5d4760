//! An Active Message as every transport sees it.

pub const MAX_ARGS: usize = 16;
/// The most payload that one message carries, on any transport.
pub const MAX_MEDIUM: usize = 65536;
pub const MAX_LONG: usize = i32::MAX as usize;

/// The transport has no room now. Poll, then try again.
#[derive(Debug, PartialEq)]
pub struct Busy;

/// Requests and replies travel apart, so that a reply never waits behind a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Request = 0,
    Reply = 1,
}

/// What a poll may deliver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accept {
    Everything,
    RepliesOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Short = 0,
    Medium = 1,
    /// A Long whose payload is in the message; the receiver puts it at `dest`.
    Long = 2,
    /// A Long whose `len` bytes are at `dest` already; the message has no payload.
    PlacedLong = 3,
}

impl Category {
    #[inline(always)]
    pub const fn from_bits(bits: u8) -> Self {
        match bits & 3 {
            0 => Self::Short,
            1 => Self::Medium,
            2 => Self::Long,
            _ => Self::PlacedLong,
        }
    }

    #[inline]
    pub const fn is_long(self) -> bool {
        matches!(self, Self::Long | Self::PlacedLong)
    }
}

/// Below 256, a client's handler index. From there to [`HANDLER_LIMIT`], one of the library's own.
pub type HandlerId = u16;
pub const HANDLER_LIMIT: usize = 512;

/// Everything in a message but its arguments and payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub class: Class,
    pub category: Category,
    pub handler: HandlerId,
    /// The client's payload length: 0 for a Short, and at most [`MAX_MEDIUM`] unless it is placed.
    pub len: usize,
    /// For a Long, an address in the receiver's segment. The receiver checks it.
    pub dest: usize,
}

impl Envelope {
    /// A copy made field by field. Passing that to a function that is not inlined, rather than the
    /// original, spares the original from living in memory on the paths that never make the call.
    #[inline(always)]
    pub fn copied_by_field(self) -> Self {
        let Self { class, category, handler, len, dest } = self;
        Self { class, category, handler, len, dest }
    }
}

#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub envelope: Envelope,
    pub args: &'a [i32],
    /// `envelope.len` bytes, or none for a placed Long. The transport has copied them on return.
    pub payload: &'a [u8],
}

pub struct Incoming<'a> {
    pub source: u32,
    pub envelope: Envelope,
    pub args: &'a [i32],
    /// As in [`Outgoing`], aligned to 8 bytes. Handlers may write to it.
    pub payload: &'a mut [u8],
}
