//! What ranks say to each other along the tree.

use std::io::{self, Read};

use gasnet_job::Cause;

#[derive(Debug, PartialEq)]
pub enum Frame {
    /// Upwards: a subtree's records for the all-gather. Downwards: everyone's.
    Records(Vec<u8>),
    /// In every direction: the job is ending.
    Notice(Cause),
    /// Upwards: a rank asks to report a kind of failure. Downwards: it is the one that may.
    Claim { kind: u32, rank: u32 },
    /// Upwards: every rank of a subtree has finished or is lost.
    Done,
    /// Downwards: so has every rank of the job, and this is its status.
    Release(u8),
}

impl Frame {
    /// A kind, a word, and for records as many bytes as the word says.
    pub fn encode(&self) -> Vec<u8> {
        let (kind, word, bytes): (u8, u64, &[u8]) = match self {
            Self::Records(bytes) => (0, bytes.len() as u64, bytes),
            Self::Notice(cause) => (1, cause.pack(), &[]),
            Self::Done => (2, 0, &[]),
            Self::Release(status) => (3, (*status).into(), &[]),
            Self::Claim { kind, rank } => (4, u64::from(*kind) << 32 | u64::from(*rank), &[]),
        };
        [&[kind][..], &word.to_le_bytes(), bytes].concat()
    }

    pub fn read(mut source: impl Read) -> io::Result<Self> {
        let mut header = [0; 9];
        source.read_exact(&mut header)?;
        let [kind, word @ ..] = header;
        let word = u64::from_le_bytes(word);
        let frame = match kind {
            0 => {
                let mut bytes = Vec::new();
                (source.take(word).read_to_end(&mut bytes)? as u64 == word).then_some(Self::Records(bytes))
            }
            1 => Cause::unpack(word).map(Self::Notice),
            2 => Some(Self::Done),
            3 => word.try_into().ok().map(Self::Release),
            4 => Some(Self::Claim { kind: (word >> 32) as u32, rank: word as u32 }),
            _ => None,
        };
        frame.ok_or(io::ErrorKind::InvalidData.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_arrive_whole_or_not_at_all() {
        let cause = Cause { rank: 3, how: gasnet_job::How::Signal(9) };
        let claim = Frame::Claim { kind: 5, rank: 6 };
        for frame in
            [Frame::Records(vec![1, 2, 3]), Frame::Notice(cause), claim, Frame::Done, Frame::Release(7)]
        {
            let bytes = frame.encode();
            assert_eq!(Frame::read(&bytes[..]).unwrap(), frame);
            assert!(Frame::read(&bytes[..bytes.len() - 1]).is_err());
        }
        assert!(Frame::read(&[9; 9][..]).is_err());
    }
}
