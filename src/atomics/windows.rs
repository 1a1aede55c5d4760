//! The shortest way from a team rank and an address to a word that is mapped here.

use super::{Scalar, Value};
use crate::am;
use crate::segment::{self, Range, Target};
use crate::tools::observe;
use crate::topology::Rank;

/// One segment, with the arithmetic of its bounds check done beforehand.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Window {
    base: usize,
    /// The first offset at which a value does not fit: 0 if the segment is out of reach.
    limit: usize,
    local: usize,
}

impl Window {
    fn of(target: Target, scalar: Scalar) -> Option<Self> {
        let view = segment::view(target)?;
        let local = Range { view, offset: 0 }.direct()? as usize;
        Some(Self { base: view.base, limit: (view.size + 1).saturating_sub(scalar.size()), local })
    }
}

/// The mapped segments of a team. Only the span of ranks that has any takes memory.
pub struct Windows {
    first: Rank,
    span: Box<[Window]>,
}

impl Windows {
    /// A segment that is bound later has no window, and nor has any while calls are watched.
    pub fn new(members: impl Iterator<Item = Target>, scalar: Scalar) -> Self {
        let watched = am::checking() || observe::enabled();
        let (mut first, mut span) = (None, Vec::new());
        for (rank, member) in (0..).zip(members) {
            if let Some(window) = Window::of(member, scalar).filter(|_| !watched) {
                span.resize((rank - *first.get_or_insert(rank)) as usize, Window::default());
                span.push(window);
            }
        }
        Self { first: first.unwrap_or(0), span: span.into() }
    }

    /// Where the value is mapped, if it is aligned and in a window. `T` is the type given to `new`.
    #[inline(always)]
    pub fn find<T: Value>(&self, rank: Rank, address: usize) -> Option<*mut T> {
        let window = self.span.get(rank.wrapping_sub(self.first) as usize)?;
        let offset = address.wrapping_sub(window.base);
        (offset < window.limit && address.is_multiple_of(size_of::<T>()))
            .then(|| (window.local + offset) as *mut T)
    }
}
