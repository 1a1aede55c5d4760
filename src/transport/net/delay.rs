//! For `GASNET_OFI_DELAY`: a fabric that holds another's arrivals, writes and reads for random times,
//! so that they overtake each other.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::topology::Rank;
use crate::transport::fabric::*;

enum Held {
    Arrival(Completion),
    Transfer(Direction, Rank, RemoteKey, Local, Tag),
}

pub struct Delayed {
    inner: Box<dyn Fabric>,
    longest: Duration,
    random: RandomState,
    count: u64,
    held: BTreeMap<(Instant, u64), Held>,
    is_receive: [bool; MOST_OPERATIONS],
}

impl Delayed {
    pub fn new(inner: Box<dyn Fabric>, longest: Duration) -> Self {
        let (random, held) = Default::default();
        Self { inner, longest, random, count: 0, held, is_receive: [false; MOST_OPERATIONS] }
    }

    fn hold(&mut self, item: Held) {
        self.count += 1;
        let share = self.random.hash_one(self.count) as f64 / u64::MAX as f64;
        self.held.insert((Instant::now() + self.longest.mul_f64(share), self.count), item);
    }
}

impl Fabric for Delayed {
    fn name(&self) -> String {
        self.inner.name()
    }

    /// A write that starts later can neither free its source at once nor refuse its memory.
    fn limits(&self) -> Limits {
        let limits = self.inner.limits();
        Limits { inject: 0, needs_descriptors: limits.needs_descriptors || limits.offloads, ..limits }
    }

    unsafe fn register(&mut self, address: usize, len: usize, shared: bool) -> Result<Registered, String> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.inner.register(address, len, shared) }
    }

    fn deregister(&mut self, range: Registered) {
        self.inner.deregister(range);
    }

    fn inject(&mut self, to: Rank, frame: &[u8]) -> Result<(), Refusal> {
        self.inner.inject(to, frame)
    }

    unsafe fn send(&mut self, to: Rank, frame: Local, tag: Tag) -> Result<(), Refusal> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.inner.send(to, frame, tag) }
    }

    unsafe fn receive(&mut self, buffer: Local, tag: Tag) -> Result<(), Refusal> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.inner.receive(buffer, tag) }.map(|()| self.is_receive[tag] = true)
    }

    unsafe fn transfer(
        &mut self,
        direction: Direction,
        peer: Rank,
        remote: RemoteKey,
        local: Local,
        tag: Tag,
    ) -> Result<(), Refusal> {
        self.hold(Held::Transfer(direction, peer, remote, local, tag));
        Ok(())
    }

    fn poll(&mut self, wait: Option<Duration>, finished: &mut Vec<Completion>) {
        let mut fresh = Vec::new();
        self.inner.poll(wait.filter(|_| self.held.is_empty()), &mut fresh);
        for completion in fresh {
            if completion.tag.is_some_and(|tag| std::mem::take(&mut self.is_receive[tag])) {
                self.hold(Held::Arrival(completion));
            } else {
                finished.push(completion);
            }
        }
        let later = self.held.split_off(&(Instant::now(), 0));
        for due in std::mem::replace(&mut self.held, later).into_values() {
            match due {
                Held::Arrival(completion) => finished.push(completion),
                Held::Transfer(direction, peer, remote, local, tag) => {
                    // SAFETY: the memory and the tag are ours until we report a completion.
                    match unsafe { self.inner.transfer(direction, peer, remote, local, tag) } {
                        Ok(()) => {}
                        Err(Refusal::Again | Refusal::LocalMemory) => self.hold(due),
                        Err(Refusal::Failed(fault)) => {
                            finished.push(Completion { tag: Some(tag), outcome: Err(fault) })
                        }
                    }
                }
            }
        }
    }

    fn waker(&self) -> Option<Waker> {
        self.inner.waker()
    }
}
