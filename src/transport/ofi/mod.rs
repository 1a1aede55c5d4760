//! The network transport, on libfabric: one endpoint and one completion queue, under one lock.
//!
//! `docs/network.md` describes the protocol.
#![allow(unsafe_code)]

mod abi;
mod buffers;
mod credits;
mod delay;
mod endpoint;
mod engine;
mod gather;
mod inbox;
mod library;
mod liveness;
mod process;
mod provider;
mod setup;
mod transfers;
mod watchdog;
mod wire;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::{Accept, Busy, Incoming, Outgoing, Ticket};
use crate::config::settings::network::PINNABLE_RATIO;
use crate::error::{self, fatal};
use crate::sys::host;
use crate::topology;
use endpoint::{Alarm, Direction};
use engine::Engine;
pub use provider::describe;
use transfers::Transfer;
use wire::Content;

const MESSAGES_PER_POLL: usize = 32;
const DEFAULT_PINNABLE_RATIO: f64 = 0.7;
/// libfabric counts its timeouts in these.
const SHORTEST_PROVIDER_SLEEP: Duration = Duration::from_millis(1);
/// For a sleep that no arrival can end.
const LONGEST_DEAF_SLEEP: Duration = Duration::from_micros(200);

/// What a peer needs to reach a registered range natively: the provider's key, and the address by
/// which it knows the first byte. It travels with the segment's bounds.
pub type RemoteKey = [u64; 2];

/// Keeps a range registered until it is dropped.
pub struct Registration {
    pub key: RemoteKey,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(network) = super::network() {
            network.lock().deregister(self.key);
        }
    }
}

pub struct Network {
    engine: Mutex<Engine>,
    /// Threads that are waiting for the lock. Polls and sleeps make way for them.
    contenders: AtomicUsize,
    /// Whether the holder of the lock is asleep in the provider.
    is_asleep: AtomicBool,
    alarm: Alarm,
    is_leaving: AtomicBool,
    most_registered_bytes: usize,
    provider: String,
    device: String,
}

impl Network {
    /// Collective over the job, through `bootstrap`.
    pub fn open(job_spans_hosts: bool) -> Result<Self, String> {
        let ratio = *PINNABLE_RATIO.get();
        if let Some(ratio) = ratio.filter(|ratio| !(0.0..=1.0).contains(ratio)) {
            fatal!("GASNET_PHYSMEM_PINNABLE_RATIO='{ratio}' is not between 0 and 1");
        }
        let (engine, provider, device) = setup::connect(job_spans_hosts)?;
        let ratio = ratio.or((!provider::uses_sockets(&provider)).then_some(DEFAULT_PINNABLE_RATIO));
        let share = host::physical_memory() as f64 / topology::get().host.members.len() as f64;
        watchdog::start()?;
        Ok(Self {
            alarm: engine.endpoint.alarm(),
            engine: Mutex::new(engine),
            contenders: AtomicUsize::new(0),
            is_asleep: AtomicBool::new(false),
            is_leaving: AtomicBool::new(false),
            most_registered_bytes: ratio.map_or(usize::MAX, |ratio| (ratio * share) as usize),
            provider,
            device,
        })
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Engine> {
        self.engine.try_lock().unwrap_or_else(|| self.contend())
    }

    #[cold]
    fn contend(&self) -> MutexGuard<'_, Engine> {
        // SeqCst: pairs with `sleep`, so that it sees this thread or this thread sees it.
        self.contenders.fetch_add(1, SeqCst);
        if self.is_asleep.load(SeqCst) {
            self.alarm.ring();
        }
        let engine = self.engine.lock();
        self.contenders.fetch_sub(1, Relaxed);
        engine
    }

    pub fn try_send(&self, to: u32, message: &Outgoing) -> Result<(), Busy> {
        let mut engine = self.lock();
        engine.reclaim();
        engine.send(to, Content::Message(message))
    }

    /// Makes progress, delivers a bounded number of messages, and says whether anything happened.
    pub fn poll(&self, accept: Accept, deliver: &mut dyn FnMut(Incoming)) -> bool {
        if self.contenders.load(Relaxed) != 0 {
            return false;
        }
        let Some(mut engine) = self.engine.try_lock() else { return false };
        engine.is_attended = true;
        let mut progressed = engine.progress(None);
        for _ in 0..MESSAGES_PER_POLL {
            let Some(mut arrival) = engine.take(accept) else { break };
            if let Some(message) = arrival.message() {
                drop(engine);
                deliver(message);
                engine = self.lock();
            }
            engine.retire(arrival);
            progressed = true;
        }
        engine.inbox.make_room();
        progressed
    }

    /// Opens a range to native RMA, or declines, which leaves it to Active Messages.
    pub fn register(&self, address: usize, len: usize) -> Option<Registration> {
        if len == 0 {
            return None;
        }
        let mut engine = self.lock();
        let room = self.most_registered_bytes - engine.transfers.registered_bytes();
        let key = if len <= room {
            engine.register(address, len)
        } else {
            Err(format!("GASNET_PHYSMEM_PINNABLE_RATIO leaves room for {room}"))
        };
        let warn = |reason: &String| {
            error::report(format_args!(
                "cannot register a segment of {len} bytes ({reason}); its puts and gets will use Active Messages"
            ));
        };
        key.inspect_err(warn).ok().map(|key| Registration { key })
    }

    /// Starts a write at `offset` in a registered range. `done` completes once the data is visible
    /// there. A busy transport hands it back.
    ///
    /// # Safety
    /// The `len` bytes at `source` stay readable until `done` completes.
    pub unsafe fn try_write(
        &self,
        to: u32,
        key: RemoteKey,
        offset: usize,
        source: *const u8,
        len: usize,
        done: Ticket,
    ) -> Result<(), Ticket> {
        // SAFETY: the caller keeps the source until the ticket completes.
        self.start(unsafe {
            Transfer::new(Direction::Write, to, at(key, offset), source as usize, len, done)
        })
    }

    /// As [`Self::try_write`], for a Medium's worth of bytes at most, which are copied before it returns.
    pub fn try_write_copy(
        &self,
        to: u32,
        key: RemoteKey,
        offset: usize,
        source: &[u8],
        done: Ticket,
    ) -> Result<(), Ticket> {
        // SAFETY: the source is borrowed for the whole call.
        self.start(unsafe { Transfer::fleeting_write(to, at(key, offset), source, done) })
    }

    /// Starts a read.
    ///
    /// # Safety
    /// The `len` bytes at `dest` are the transport's until `done` completes.
    pub unsafe fn try_read(
        &self,
        from: u32,
        key: RemoteKey,
        offset: usize,
        dest: *mut u8,
        len: usize,
        done: Ticket,
    ) -> Result<(), Ticket> {
        // SAFETY: the caller keeps the destination until the ticket completes.
        self.start(unsafe { Transfer::new(Direction::Read, from, at(key, offset), dest as usize, len, done) })
    }

    fn start(&self, transfer: Transfer) -> Result<(), Ticket> {
        let mut engine = self.lock();
        engine.reclaim();
        engine.start(transfer)
    }

    /// Sleeps until the network may have work, for `timeout` at most.
    pub fn sleep(&self, timeout: Duration) {
        let can_listen = |engine: &MutexGuard<Engine>| {
            timeout >= SHORTEST_PROVIDER_SLEEP && engine.endpoint.can_sleep && !engine.has_backlog()
        };
        let Some(mut engine) = self.engine.try_lock().filter(can_listen) else {
            return thread::sleep(timeout.min(LONGEST_DEAF_SLEEP));
        };
        // SeqCst: pairs with `contend`.
        self.is_asleep.store(true, SeqCst);
        if self.contenders.load(SeqCst) == 0 {
            engine.progress(Some(timeout));
        }
        self.is_asleep.store(false, Relaxed);
    }

    /// For the exit path: pushes out what was sent, for `timeout` at most, running no handler and
    /// never blocking on a lock.
    pub fn drain(&self, timeout: Duration) {
        self.is_leaving.store(true, Relaxed);
        let deadline = Instant::now() + timeout;
        loop {
            if let Some(mut engine) = self.engine.try_lock() {
                engine.progress(None);
                while let Some(arrival) = engine.take(Accept::Everything) {
                    engine.retire(arrival);
                }
                if engine.is_flushed() {
                    return;
                }
            }
            if Instant::now() >= deadline {
                return;
            }
            thread::yield_now();
        }
    }
}

fn at([key, base]: RemoteKey, offset: usize) -> RemoteKey {
    [key, base + offset as u64]
}
