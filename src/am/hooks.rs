//! What a poll has to do besides reading shared memory.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use once_cell::sync::OnceCell;

/// Work that a layer does from polls, outside any handler, so that it may send requests.
pub struct Hook {
    /// Takes a step and says whether it got anywhere. Threads may run it at once; one thread never
    /// runs it recursively.
    pub(super) advance: fn() -> bool,
    /// What the layer's unfinished work is waiting for, for the report on a stalled wait.
    pub(super) describe: fn() -> Option<String>,
    /// Its bit in [`ACTIVE`], taken on first use.
    bit: OnceCell<u32>,
}

/// One bit for each hook and one for the network, so that what is idle costs nothing.
static ACTIVE: AtomicU32 = AtomicU32::new(0);
const NETWORK_BIT: u32 = 1 << 31;
static HOOKS: [OnceCell<&'static Hook>; 31] = [const { OnceCell::new() }; 31];

impl Hook {
    pub const fn new(advance: fn() -> bool, describe: fn() -> Option<String>) -> Self {
        Self { advance, describe, bit: OnceCell::new() }
    }

    /// Says whether polls are to run this hook. Decide it under the lock that guards the work.
    #[inline]
    pub fn set_active(&'static self, active: bool) {
        let bit = *self.bit.get_or_init(|| {
            1 << HOOKS.iter().position(|place| place.set(self).is_ok()).expect("there are 31 hooks at most")
        });
        if (ACTIVE.load(Relaxed) & bit != 0) != active {
            if active {
                ACTIVE.fetch_or(bit, AcqRel)
            } else {
                ACTIVE.fetch_and(!bit, AcqRel)
            };
        }
    }
}

/// Whether there is an active hook or a network.
#[inline]
pub(super) fn any_active() -> bool {
    ACTIVE.load(Relaxed) != 0
}

pub(super) fn active() -> impl Iterator<Item = &'static Hook> {
    let without_lowest = |bits: &u32| Some(bits & bits.wrapping_sub(1));
    let remaining = std::iter::successors(Some(ACTIVE.load(Relaxed) & !NETWORK_BIT), without_lowest)
        .take_while(|&bits| bits != 0);
    remaining.filter_map(|bits| HOOKS[bits.trailing_zeros() as usize].get().copied())
}

pub(super) fn activate_network() {
    ACTIVE.fetch_or(NETWORK_BIT, Relaxed);
}
