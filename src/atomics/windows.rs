//! The shortest way from a team rank and an address to a word that is mapped here.

use super::Scalar;
use crate::am;
use crate::segment::{self, Range, Target};
use crate::tools::observe;
use crate::topology::Rank;

/// One segment, with the arithmetic of its bounds check done beforehand.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub base: usize,
    /// The first offset at which a value does not fit: 0 if the segment is out of reach.
    pub limit: usize,
    /// Where `base` is mapped here.
    pub local: usize,
}

impl Window {
    fn of(target: Target, scalar: Scalar) -> Option<Self> {
        let view = segment::recorded(target)?;
        let local = Range { view, offset: 0 }.direct()? as usize;
        Some(Self { base: view.base, limit: (view.size + 1).saturating_sub(scalar.size()), local })
    }
}

/// The first of `members` whose segment is mapped, and the windows from there to the last such one.
/// A segment that is bound later has no window, and nor has any while calls are watched.
pub fn windows(members: impl Iterator<Item = Target>, scalar: Scalar) -> (Rank, Vec<Window>) {
    let watched = am::checking() || observe::enabled();
    let (mut first, mut span) = (None, Vec::new());
    for (rank, member) in (0..).zip(members) {
        if let Some(window) = Window::of(member, scalar).filter(|_| !watched) {
            span.resize((rank - *first.get_or_insert(rank)) as usize, Window::default());
            span.push(window);
        }
    }
    (first.unwrap_or(0), span)
}
