//! Flow control for requests, which bounds what a peer can be made to hold.
//!
//! A request costs credits until its target has taken it for delivery. They come back in any frame
//! that goes the other way, or in one of their own once half the window is owed.

const BYTES_PER_CREDIT: usize = 4096;

/// The credits that a rank has for each peer. It is the same throughout the job.
#[derive(Clone, Copy)]
pub struct Window(pub u16);

impl Window {
    /// At most half the window: then a sender that must wait has spent enough to be paid back.
    pub fn cost(self, frame_len: usize) -> u16 {
        ((1 + frame_len / BYTES_PER_CREDIT) as u16).min(self.0 / 2).max(1)
    }
}

/// This rank's dealings with one peer.
#[derive(Clone, Copy, Default)]
pub struct Account {
    pub spent: u16,
    pub owed: u16,
}

impl Account {
    pub fn can_afford(&self, window: Window, cost: u16) -> bool {
        cost <= window.0 - self.spent
    }

    pub fn must_repay(&self, window: Window) -> bool {
        self.owed >= window.0.div_ceil(2)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::wire::LARGEST_FRAME;
    use super::*;

    proptest! {
        #[test]
        fn a_sender_that_must_wait_is_always_repaid(window in 1..=u16::MAX, spent: u16, len in 0..=LARGEST_FRAME) {
            for window in [Window(window), Window(window % 40 + 1)] {
                let spent = window.0 - spent % 40 % window.0;
                let blocked = !Account { spent, owed: 0 }.can_afford(window, window.cost(len));
                let repaid = Account { spent: 0, owed: spent }.must_repay(window);
                prop_assert!(repaid || !blocked);
            }
        }
    }
}
