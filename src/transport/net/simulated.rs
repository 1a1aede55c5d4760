//! A network inside one process, for tests. By a seed it delays, reorders and refuses, and its time is
//! the number of polls, so a test needs no job and never sleeps.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{ptr, slice};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Network;
use super::credits::Throttle;
use super::sending::Batching;
use super::wire::Codec;
use crate::topology::Rank;
use crate::transport::fabric::*;

pub const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub seed: u64,
    /// The most polls of its target that a frame, a write or a read takes.
    pub longest_delay: u64,
    /// Of every hundred operations, how many are refused for now.
    pub refusals: u64,
    /// Whether it behaves as an adapter, which cannot pin memory that was not registered.
    pub offloads: bool,
    pub receives: usize,
    /// As `GASNET_AM_THROTTLE`.
    pub throttle: Option<u16>,
    /// If so, everything that a thread starts between two polls is one burst.
    pub batches: bool,
}

impl Conditions {
    /// Conditions that the seed picks.
    pub fn from_seed(seed: u64) -> Self {
        let mut random = Random(seed);
        Self {
            seed,
            longest_delay: [0, 3, 40][random.below(3) as usize],
            refusals: [0, 10, 60][random.below(3) as usize],
            offloads: random.below(2) == 0,
            receives: [4, 64][random.below(2) as usize],
            throttle: [None, None, Some(1), Some(7), Some(100)][random.below(5) as usize],
            batches: random.below(5) != 0,
        }
    }
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % bound
    }
}

enum Packet {
    Frame(Vec<u8>),
    Transfer { direction: Direction, from: Rank, remote: RemoteKey, local: Local, tag: Tag },
}

#[derive(Default)]
struct Port {
    polls: u64,
    /// With the poll at which each is due.
    incoming: Vec<(u64, Packet)>,
    receives: VecDeque<(Local, Tag)>,
    finished: Vec<Completion>,
    shared: FxHashMap<u64, Local>,
}

pub struct Wires {
    conditions: Conditions,
    random: Random,
    ports: Vec<Port>,
    /// Frames, writes and reads that have been accepted.
    pub packets: u64,
    /// What every operation is refused with from now on.
    pub fault: Option<Fault>,
}

impl Wires {
    /// Puts a frame on the wire, whoever may have made it.
    pub fn forge(&mut self, to: Rank, frame: &[u8]) {
        self.ports[to as usize].incoming.push((0, Packet::Frame(frame.to_vec())));
    }

    fn accept(&mut self, to: Rank, packet: impl FnOnce() -> Packet) -> Result<(), Refusal> {
        self.may_refuse()?;
        let port = &mut self.ports[to as usize];
        port.incoming.push((port.polls + self.random.below(self.conditions.longest_delay + 1), packet()));
        self.packets += 1;
        Ok(())
    }

    fn may_refuse(&mut self) -> Result<(), Refusal> {
        match &self.fault {
            Some(fault) => Err(Refusal::Failed(fault.clone())),
            None if self.random.below(100) < self.conditions.refusals => Err(Refusal::Again),
            None => Ok(()),
        }
    }

    /// Hands back a frame for which no receive is posted.
    fn arrive(&mut self, rank: usize, packet: Packet) -> Option<Packet> {
        match packet {
            Packet::Frame(ref frame) => {
                let Some((buffer, tag)) = self.ports[rank].receives.pop_front() else { return Some(packet) };
                assert!(frame.len() <= buffer.len, "a frame of {} bytes", frame.len());
                // SAFETY: a posted buffer is ours until its completion, and is long enough.
                unsafe { ptr::copy_nonoverlapping(frame.as_ptr(), buffer.address as _, frame.len()) };
                self.ports[rank].finished.push(Completion { tag: Some(tag), outcome: Ok(frame.len()) });
            }
            Packet::Transfer { direction, from, remote: [key, address], local, tag } => {
                assert!(self.ports[rank].shared[&key].contains(address as usize, local.len));
                let (source, dest) = match direction {
                    Direction::Write => (local.address, address as usize),
                    Direction::Read => (address as usize, local.address),
                };
                // SAFETY: one range is registered, and the other is ours until its completion.
                unsafe { ptr::copy(source as *const u8, dest as _, local.len) };
                self.ports[from as usize].finished.push(Completion { tag: Some(tag), outcome: Ok(0) });
            }
        }
        None
    }
}

struct Simulated {
    rank: Rank,
    wires: Arc<Mutex<Wires>>,
    limits: Limits,
}

/// A network for each of `ranks` ranks, and what joins them. No timer runs: see [`Network::tick`].
pub fn connect(ranks: u32, conditions: Conditions) -> (Vec<Network>, Arc<Mutex<Wires>>) {
    let Conditions { seed, offloads, receives, throttle, batches, .. } = conditions;
    let ports = (0..ranks).map(|_| Port::default()).collect();
    let wires =
        Arc::new(Mutex::new(Wires { conditions, random: Random(seed), ports, packets: 0, fault: None }));
    let limits = Limits {
        inject: 0,
        largest_transfer: 100_000,
        transmits: receives,
        receives,
        needs_descriptors: false,
        offloads,
    };
    let batching = batches.then(|| Batching { least_cost: u64::MAX, ..Batching::suiting(limits) });
    let throttle = throttle.map_or(Throttle::DEFAULT, Throttle::of_requests);
    let open = |rank| {
        let fabric = Box::new(Simulated { rank, wires: wires.clone(), limits });
        Network::new(fabric, Codec { secret: SECRET, rank, size: ranks }, throttle, batching)
            .expect("memory for buffers")
    };
    ((0..ranks).map(open).collect(), wires)
}

impl Network {
    /// What the watchdog's thread does at each of the timer's ticks.
    pub fn tick(&self) {
        self.outboxes.close_overdue();
        let mut engine = self.lock();
        self.unload(&mut engine);
        engine.progress_without_delivery();
    }
}

impl Fabric for Simulated {
    fn name(&self) -> String {
        "simulated".to_owned()
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    unsafe fn register(&mut self, address: usize, len: usize, shared: bool) -> Result<Registered, String> {
        let mut wires = self.wires.lock();
        let (key, whole) = (wires.random.below(u64::MAX), Local { address, len, descriptor: 1 });
        if shared {
            wires.ports[self.rank as usize].shared.insert(key, whole);
        }
        Ok(Registered { handle: 0, whole, key: [key, address as u64] })
    }

    fn deregister(&mut self, range: Registered) {
        self.wires.lock().ports[self.rank as usize].shared.remove(&range.key[0]);
    }

    fn inject(&mut self, _: Rank, frame: &[u8]) -> Result<(), Refusal> {
        panic!("a frame of {} bytes was injected, past the limit of 0", frame.len())
    }

    unsafe fn send(&mut self, to: Rank, frame: Local, tag: Tag) -> Result<(), Refusal> {
        let mut wires = self.wires.lock();
        // SAFETY: the caller vouches for the frame.
        let bytes = unsafe { slice::from_raw_parts(frame.address as _, frame.len) };
        wires.accept(to, || Packet::Frame(bytes.to_vec()))?;
        wires.ports[self.rank as usize].finished.push(Completion { tag: Some(tag), outcome: Ok(0) });
        Ok(())
    }

    unsafe fn receive(&mut self, buffer: Local, tag: Tag) -> Result<(), Refusal> {
        let mut wires = self.wires.lock();
        if wires.may_refuse().is_err() {
            return Err(Refusal::Again);
        }
        wires.ports[self.rank as usize].receives.push_back((buffer, tag));
        Ok(())
    }

    unsafe fn transfer(
        &mut self,
        direction: Direction,
        peer: Rank,
        remote: RemoteKey,
        local: Local,
        tag: Tag,
    ) -> Result<(), Refusal> {
        if self.limits.offloads && local.descriptor == 0 {
            return Err(Refusal::LocalMemory);
        }
        self.wires.lock().accept(peer, || Packet::Transfer { direction, from: self.rank, remote, local, tag })
    }

    fn poll(&mut self, _: Option<Duration>, finished: &mut Vec<Completion>) {
        let (mut wires, rank) = (self.wires.lock(), self.rank as usize);
        wires.ports[rank].polls += 1;
        for (due, packet) in std::mem::take(&mut wires.ports[rank].incoming) {
            let left = if due < wires.ports[rank].polls { wires.arrive(rank, packet) } else { Some(packet) };
            wires.ports[rank].incoming.extend(left.map(|packet| (due, packet)));
        }
        finished.append(&mut wires.ports[rank].finished);
    }

    fn waker(&self) -> Option<Waker> {
        None
    }
}
