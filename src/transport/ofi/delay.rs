//! For `GASNET_OFI_DELAY`: holding things for random times, so that they overtake each other.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

pub struct Delay<T> {
    longest: Duration,
    random: RandomState,
    count: u64,
    held: BTreeMap<(Instant, u64), T>,
}

impl<T> Delay<T> {
    /// Nothing, if there is to be no delay.
    pub fn new(longest: Duration) -> Option<Self> {
        (!longest.is_zero()).then(|| Self {
            longest,
            random: RandomState::new(),
            count: 0,
            held: BTreeMap::new(),
        })
    }

    pub fn hold(&mut self, item: T) {
        self.count += 1;
        let share = self.random.hash_one(self.count) as f64 / u64::MAX as f64;
        self.held.insert((Instant::now() + self.longest.mul_f64(share), self.count), item);
    }

    pub fn take_due(&mut self) -> Option<T> {
        self.held.first_entry().filter(|first| first.key().0 <= Instant::now()).map(|first| first.remove())
    }

    pub fn len(&self) -> usize {
        self.held.len()
    }
}
