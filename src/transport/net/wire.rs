//! The bytes on the network. All ranks of a job have the same byte order.
//!
//! A frame is whole words of 8 bytes: a header of three, then a body that depends on its [`Kind`].
//!
//! | Record | Words |
//! |---|---|
//! | Message | Its length, handler, category and argument count; a Long's destination; arguments; payload |
//! | Access | Its offset and [`Action`]; a write's data, or an update's operands |

use crate::sys::processor::prefetch_for_write;
use crate::topology::Rank;
use crate::transport::fabric::{LARGEST_FRAME, Local, RemoteKey};
use crate::transport::update::{Op, Scalar};
use crate::transport::{
    Category, Class, Envelope, HANDLER_LIMIT, Incoming, MAX_ARGS, MAX_LONG, MAX_MEDIUM, Outgoing,
};

pub const HEADER_WORDS: usize = 3;
pub const KEY_WORDS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Messages.
    Requests,
    Replies,
    /// The key of a segment, then puts, gets and atomic updates in it. The header's value numbers the frame.
    Accesses,
    /// What was read or fetched in the frame whose number is the value. Its other accesses are done.
    Answer,
    /// The same, from a rank that had made no call for a while.
    LateAnswer,
    /// Only returns credits.
    Credit,
    /// Asks the peer to show that it is alive.
    Probe,
    /// The value is how many counted frames have come from the rank that asked.
    Alive,
}

impl Kind {
    const ALL: [Self; 8] = {
        use Kind::*;
        [Requests, Replies, Accesses, Answer, LateAnswer, Credit, Probe, Alive]
    };

    pub fn of(class: Class) -> Self {
        if class == Class::Request { Self::Requests } else { Self::Replies }
    }

    /// Whether its loss would be noticed.
    pub fn is_counted(self) -> bool {
        !matches!(self, Self::Probe | Self::Alive)
    }

    /// Whether it waits at its target for a poll by the client. Only such frames return credits.
    pub fn awaits_client(self) -> bool {
        matches!(self, Self::Requests | Self::Replies | Self::Credit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub source: Rank,
    /// Credits that the source hands back.
    pub repaid: u32,
    pub kind: Kind,
    pub value: u32,
}

/// Who may speak: the ranks of one job.
#[derive(Clone, Copy)]
pub struct Codec {
    pub secret: u64,
    pub rank: Rank,
    pub size: u32,
}

impl Codec {
    pub fn encode(&self, kind: Kind, value: u32, repaid: u32) -> [u64; HEADER_WORDS] {
        [self.secret, bytemuck::cast([self.rank, repaid]), bytemuck::cast([kind as u32, value])]
    }

    /// The header and the body of a frame from this job. The body has yet to be checked.
    pub fn decode<'a>(&self, frame: &'a [u64]) -> Option<(Header, &'a [u64])> {
        let (&[secret, sender, content], body) = frame.split_first_chunk()?;
        let [source, repaid, kind, value]: [u32; 4] = bytemuck::cast([sender, content]);
        let kind = *Kind::ALL.get(kind as usize)?;
        let may_have_body = !matches!(kind, Kind::Credit | Kind::Probe | Kind::Alive);
        (secret == self.secret && source < self.size && (may_have_body || body.is_empty()))
            .then_some((Header { source, repaid, kind, value }, body))
    }
}

/// Copies `bytes` to the words that just hold them, and lets no older bytes out in the padding.
#[inline(always)]
pub fn pack(bytes: &[u8], words: &mut [u64]) {
    if let ([word], Ok(bytes)) = (&mut *words, bytes.try_into()) {
        *word = u64::from_ne_bytes(bytes);
    } else if let Some(last) = words.last_mut() {
        *last = 0;
        bytemuck::cast_slice_mut(words)[..bytes.len()].copy_from_slice(bytes);
    }
}

/// The first word of a message, which fixes where its other parts lie.
#[derive(Clone, Copy)]
pub struct Layout {
    len: usize,
    handler: u16,
    category: Category,
    arg_count: usize,
}

impl Layout {
    #[inline(always)]
    pub fn of(&Outgoing { envelope: Envelope { len, handler, category, .. }, args, .. }: &Outgoing) -> Self {
        Self { len, handler, category, arg_count: args.len() }
    }

    #[inline(always)]
    fn from_word(word: u64) -> Self {
        let (len, handler, category) = (word as u32 as usize, (word >> 32) as u16, (word >> 48) as u8);
        Self { len, handler, category: Category::from_bits(category), arg_count: (word >> 50) as usize }
    }

    #[inline(always)]
    fn to_word(self) -> u64 {
        let Self { len, handler, category, arg_count } = self;
        len as u64 | u64::from(handler) << 32 | (category as u64) << 48 | (arg_count as u64) << 50
    }

    /// The bytes of payload in the message itself.
    #[inline(always)]
    pub fn carried(self) -> usize {
        if self.category == Category::PlacedLong { 0 } else { self.len }
    }

    #[inline(always)]
    fn args_at(self) -> usize {
        1 + usize::from(self.category.is_long())
    }

    #[inline(always)]
    fn payload_at(self) -> usize {
        self.args_at() + self.arg_count.div_ceil(2)
    }

    #[inline(always)]
    pub fn words(self) -> usize {
        self.payload_at() + self.carried().div_ceil(8)
    }

    #[inline(always)]
    fn is_within_limits(self) -> bool {
        const LONGEST: [usize; 4] = [0, MAX_MEDIUM, MAX_MEDIUM, MAX_LONG];
        self.len <= LONGEST[self.category as usize]
            && self.arg_count <= MAX_ARGS
            && usize::from(self.handler) < HANDLER_LIMIT
    }
}

/// Fills `record`, which is [`Layout::words`] long.
#[inline(always)]
pub fn encode_message(message: &Outgoing, record: &mut [u64]) {
    let layout = Layout::of(message);
    record[0] = layout.to_word();
    if layout.category.is_long() {
        record[1] = message.envelope.dest as u64;
    }
    let (args, payload) = record[layout.args_at()..].split_at_mut(layout.arg_count.div_ceil(2));
    pack(bytemuck::cast_slice(message.args), args);
    pack(message.payload, payload);
}

/// The sum of `weigh` over the messages of `body`, if it is whole messages within the limits.
pub fn check_messages(mut body: &[u64], weigh: impl Fn(Layout) -> u32) -> Option<u32> {
    let mut total = 0u32;
    while let Some(&first) = body.first() {
        let layout = Some(Layout::from_word(first)).filter(|layout| layout.is_within_limits())?;
        body = body.get(layout.words()..)?;
        total = total.checked_add(weigh(layout))?;
    }
    Some(total)
}

/// Takes the first message off a body that has passed [`check_messages`].
#[inline(always)]
pub fn next_message<'a>(header: &Header, body: &mut &'a mut [u64]) -> Option<Incoming<'a>> {
    let layout = Layout::from_word(*body.first()?);
    let (head, payload) = body.split_off_mut(..layout.words())?.split_at_mut(layout.payload_at());
    let Layout { len, handler, category, arg_count } = layout;
    let class = if header.kind == Kind::Requests { Class::Request } else { Class::Reply };
    let dest = if category.is_long() { head[1] as usize } else { 0 };
    Some(Incoming {
        source: header.source,
        envelope: Envelope { class, category, handler, len, dest },
        args: &bytemuck::cast_slice(&head[layout.args_at()..])[..arg_count],
        payload: &mut bytemuck::cast_slice_mut(payload)[..layout.carried()],
    })
}

/// A record in a frame of [`Kind::Accesses`].
#[derive(Clone, Copy)]
pub struct Access {
    /// From the start of the segment, and below 2^47.
    pub offset: usize,
    pub action: Action,
}

/// Lengths are below 2^15.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Write(usize),
    Read(usize),
    Update { scalar: Scalar, op: Op, fetches: bool },
}

impl Action {
    /// The bytes of the segment that it touches.
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Self::Write(len) | Self::Read(len) => len,
            Self::Update { scalar, .. } => scalar.size(),
        }
    }

    /// The words of data that it adds to its own frame.
    #[inline(always)]
    pub fn data_words(self) -> usize {
        match self {
            Self::Write(len) => len.div_ceil(8),
            Self::Read(_) => 0,
            Self::Update { op, .. } => 1 + usize::from(op == Op::CompareAndSwap),
        }
    }

    /// The bytes that come back. In the answer they fill whole words.
    #[inline(always)]
    pub fn answer_len(self) -> usize {
        if matches!(self, Self::Read(_) | Self::Update { fetches: true, .. }) { self.len() } else { 0 }
    }
}

impl Access {
    #[inline(always)]
    pub fn to_word(self) -> u64 {
        let (sort, detail) = match self.action {
            Action::Write(len) => (0, len),
            Action::Read(len) => (1, len),
            Action::Update { scalar, op, fetches } => {
                (2 + usize::from(fetches), (op as usize) << 3 | scalar as usize)
            }
        };
        (self.offset << 17 | detail << 2 | sort) as u64
    }

    #[inline(always)]
    fn from_word(word: u64) -> Option<Self> {
        let detail = word as usize >> 2 & 0x7fff;
        let action = match word & 3 {
            0 => Action::Write(detail),
            1 => Action::Read(detail),
            sort => Action::Update {
                scalar: *Scalar::ALL.get(detail & 7)?,
                op: *Op::ALL.get(detail >> 3)?,
                fetches: sort == 3,
            },
        };
        Some(Self { offset: word as usize >> 17, action })
    }
}

/// The key and the records in the body of a frame of accesses.
pub fn split_key(body: &[u64]) -> Option<(RemoteKey, &[u64])> {
    body.split_first_chunk::<KEY_WORDS>().map(|(key, records)| (*key, records))
}

/// Takes the first access off `records`, with its data, if it is whole.
#[inline(always)]
pub fn next_access<'a>(records: &mut &'a [u64]) -> Option<(Access, &'a [u64])> {
    let access = Access::from_word(*records.first()?)?;
    Some((access, &records.split_off(..1 + access.action.data_words())?[1..]))
}

/// The words of the answer, if `records` is whole accesses inside `segment`, and its updates are aligned.
pub fn check_accesses(mut records: &[u64], segment: Local) -> Option<usize> {
    let mut answer = 0;
    while !records.is_empty() {
        let (Access { offset, action }, _) = next_access(&mut records)?;
        let (place, is_update) = (segment.address + offset, matches!(action, Action::Update { .. }));
        if offset + action.len() > segment.len || is_update && place & (action.len() - 1) != 0 {
            return None;
        }
        if is_update {
            // Locked instructions would wait for their cache misses one at a time.
            prefetch_for_write(place as *const u8);
        }
        answer += action.answer_len().div_ceil(8);
    }
    (answer <= LARGEST_FRAME / 8 - HEADER_WORDS).then_some(answer)
}
