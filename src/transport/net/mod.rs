//! The network transport, over any [`Fabric`]. `docs/network.md` describes the protocol.
//!
//! A lone operation goes straight to the [`Engine`], under its lock. One that is part of a burst goes
//! into a batch in its thread's outbox, and the batch goes to the engine when it is full, when that
//! thread polls, or at the timer's next tick.
#![allow(unsafe_code)]

mod accesses;
mod arrivals;
mod batch;
mod buffers;
mod credits;
mod delay;
mod engine;
mod liveness;
mod outbox;
mod rdma;
mod sender;
mod sending;
#[cfg(test)]
pub mod simulated;
mod start;
#[cfg(test)]
mod tests;
mod timer;
mod watchdog;
mod wire;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::fabric::{Closed, Fabric, RemoteKey, Waker};
use super::{Accept, Incoming};
use crate::error;
use crate::segment::limit::Limit;
use crate::sys::memory;
use crate::sys::processor::cycles;
use batch::Stock;
use credits::{Credits, Throttle};
use engine::Engine;
use outbox::Outboxes;
pub use rdma::Rdma;
pub use sender::Sender;
use sending::Batching;
pub use start::open;
use wire::{Codec, Kind};

/// A poll stops at the end of the frame in which it has delivered this many messages.
const MESSAGES_PER_POLL: usize = 32;
/// After this many polls that made way for other threads, the next queues for the engine.
const MOST_MISSED_POLLS: u32 = 16;
/// An idle poll sends the batches of threads that have added nothing for about this many cycles.
const ABANDONMENT: u64 = 50_000;
/// After a late answer, the adapter carries every put and get for this many cycles.
const AVOIDANCE: u64 = 2_000_000_000;
/// libfabric counts its timeouts in these.
const SHORTEST_FABRIC_SLEEP: Duration = Duration::from_millis(1);
/// For a sleep that no arrival can end.
const LONGEST_DEAF_SLEEP: Duration = Duration::from_micros(200);

/// What the senders and the engine both draw on.
struct Resources {
    credits: Credits,
    stock: Stock,
    /// When a target last kept a batch of accesses waiting, or 0 if that was long ago.
    absence_seen: AtomicU64,
}

impl Resources {
    fn note_absent_target(&self) {
        self.absence_seen.store(cycles(), Relaxed);
    }

    /// A batch of accesses needs its target's processor, so it is slower than an adapter if that is busy.
    #[inline(always)]
    fn targets_are_attentive(&self) -> bool {
        let seen = self.absence_seen.load(Relaxed);
        if seen != 0 && cycles().wrapping_sub(seen) > AVOIDANCE {
            self.absence_seen.store(0, Relaxed);
        }
        seen == 0
    }
}

/// Keeps a range registered until it is dropped.
pub struct Registration<'a> {
    network: &'a Network,
    pub key: RemoteKey,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.network.lock().deregister(self.key);
    }
}

pub struct Network {
    /// Declared before the engine, so that it is dropped before the fabric.
    waker: Mutex<Option<Waker>>,
    engine: Mutex<Engine>,
    /// Threads that are waiting for the engine. Polls and sleeps make way for them.
    contenders: AtomicUsize,
    /// Whether the holder of the engine is asleep in the fabric.
    is_asleep: AtomicBool,
    is_leaving: AtomicBool,
    outboxes: Outboxes,
    last_sweep: AtomicU64,
    resources: Arc<Resources>,
    /// None if it is turned off.
    batching: Option<Batching>,
    offloads: bool,
    /// The most that all segments together may register, if anything bounds that.
    pub registrable: Option<Limit>,
    /// The provider and the device, for reports.
    pub name: String,
}

impl Network {
    fn new(
        fabric: Box<dyn Fabric>,
        codec: Codec,
        throttle: Throttle,
        batching: Option<Batching>,
    ) -> Result<Self, String> {
        let credits = Credits::new(throttle, codec.size);
        let resources =
            Arc::new(Resources { credits, stock: Stock::default(), absence_seen: AtomicU64::new(0) });
        let engine = Engine::new(fabric, codec, resources.clone())?;
        Ok(Self {
            waker: Mutex::new(engine.fabric.waker()),
            name: engine.fabric.name(),
            offloads: engine.limits.offloads,
            engine: Mutex::new(engine),
            contenders: AtomicUsize::new(0),
            is_asleep: AtomicBool::new(false),
            is_leaving: AtomicBool::new(false),
            outboxes: Outboxes::new(batching.map_or(0, |it| it.largest_batch / 8), resources.clone()),
            last_sweep: AtomicU64::new(0),
            resources,
            batching,
            registrable: None,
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
        self.rouse();
        let engine = self.engine.lock();
        self.contenders.fetch_sub(1, Relaxed);
        engine
    }

    fn rouse(&self) {
        if self.is_asleep.load(SeqCst) {
            self.waker.lock().as_ref().inspect(|wake| wake());
        }
    }

    /// The engine, with earlier batches sent and with room for more if any can be had.
    #[inline]
    fn lock_for_sending(&self) -> MutexGuard<'_, Engine> {
        let mut engine = self.lock();
        self.unload(&mut engine);
        if engine.is_out_of_room() {
            engine.progress_without_delivery();
        }
        engine
    }

    /// Hands the engine the batches that have been closed.
    #[inline]
    fn unload(&self, engine: &mut Engine) {
        if self.outboxes.has_closed() {
            for batch in self.outboxes.take_closed() {
                if engine.is_out_of_room() {
                    engine.progress_without_delivery();
                }
                engine.enqueue(batch);
            }
        }
    }

    /// Sends the closed batches, or leaves them to the thread that has the engine.
    #[inline]
    fn dispatch(&self) {
        if self.outboxes.has_closed() {
            match self.engine.try_lock() {
                Some(mut engine) => {
                    self.unload(&mut engine);
                    // Puts and gets do not poll, and their answers must not pile up.
                    if engine.unanswered.len() > 1 {
                        engine.is_attended = true;
                        engine.progress_without_delivery();
                    }
                }
                None => self.rouse(),
            }
        }
    }

    /// Makes progress, delivers a bounded number of messages, and says whether anything happened.
    pub fn poll(&self, sender: &Sender, accept: Accept, mut deliver: impl FnMut(Incoming)) -> bool {
        let Some(mut engine) = self.lock_for_polling(sender) else { return false };
        engine.is_attended = true;
        self.unload(&mut engine);
        let mut progressed = engine.progress(None);
        let mut delivered = 0;
        while delivered < MESSAGES_PER_POLL
            && let Some(mut arrival) = engine.take(accept)
        {
            let (header, mut body) = (arrival.header, arrival.body());
            if !body.is_empty() {
                drop(engine);
                while let Some(message) = wire::next_message(&header, &mut body) {
                    sender.expects_replies.set(!body.is_empty());
                    deliver(message);
                    delivered += 1;
                }
                if header.kind == Kind::Requests {
                    self.flush_one(sender, header.source, Kind::Replies);
                }
                engine = self.lock();
                self.unload(&mut engine);
            }
            engine.retire(arrival);
            progressed = true;
        }
        engine.arrivals.make_room();
        drop(engine);
        if !progressed && self.outboxes.has_open() {
            self.send_abandoned();
        }
        progressed
    }

    #[inline]
    fn lock_for_polling(&self, sender: &Sender) -> Option<MutexGuard<'_, Engine>> {
        let missed = sender.missed_polls.take();
        if missed >= MOST_MISSED_POLLS && !self.is_asleep.load(Relaxed) {
            return Some(self.lock());
        }
        let engine = if self.contenders.load(Relaxed) == 0 { self.engine.try_lock() } else { None };
        if engine.is_none() {
            sender.missed_polls.set(missed.saturating_add(1));
        }
        engine
    }

    /// Some clients send on threads that wait without polling, and poll on a thread of its own.
    #[cold]
    fn send_abandoned(&self) {
        let now = cycles();
        if now.wrapping_sub(self.last_sweep.load(Relaxed)) >= ABANDONMENT {
            self.last_sweep.store(now, Relaxed);
            self.outboxes.close_abandoned();
            self.dispatch();
        }
    }

    pub fn register_at_most(&mut self, limit: Limit) {
        self.registrable = self.registrable.take().into_iter().chain([limit]).min_by_key(|it| it.bytes);
    }

    /// Opens a range to peers' puts and gets, or declines, which leaves it to Active Messages.
    ///
    /// # Safety
    /// The memory stays mapped until the registration is dropped, and peers may change it at any time.
    pub unsafe fn register(&self, address: usize, len: usize) -> Option<Registration<'_>> {
        if len == 0 {
            return None;
        }
        let used = self.lock().transfers.registered_bytes();
        let key = if let Some(Limit { bytes, source }) =
            self.registrable.as_ref().filter(|it| used + len > it.bytes)
        {
            Err(format!("{source} leaves room for {}", bytes.saturating_sub(used)))
        } else {
            // Most of the time that pinning takes is for new pages, and meanwhile probes need the engine.
            if self.offloads {
                memory::populate(address, len);
            }
            // SAFETY: the caller's promise is passed on.
            unsafe { self.lock().register(address, len) }
        };
        let warn = |reason: &String| {
            error::report(format_args!(
                "cannot register a segment of {len} bytes ({reason}); its puts and gets will use Active Messages"
            ));
        };
        key.inspect_err(warn).ok().map(|key| Registration { network: self, key })
    }

    /// Sleeps until the network may have work, for `timeout` at most.
    pub fn sleep(&self, timeout: Duration) {
        let can_listen = |engine: &MutexGuard<Engine>| {
            timeout >= SHORTEST_FABRIC_SLEEP && !engine.has_work() && self.waker.lock().is_some()
        };
        let Some(mut engine) = self.engine.try_lock().filter(can_listen) else {
            return thread::sleep(timeout.min(LONGEST_DEAF_SLEEP));
        };
        // SeqCst: pairs with `contend` and with the closing of a batch.
        self.is_asleep.store(true, SeqCst);
        if self.contenders.load(SeqCst) == 0 && !self.outboxes.has_closed() {
            engine.progress(Some(timeout));
        }
        self.is_asleep.store(false, Relaxed);
    }

    /// For the exit path: pushes out what was sent, for `timeout` at most, running no handler and
    /// never waiting for the engine. From now on no peer is taken to be lost.
    pub fn drain(&self, timeout: Duration) {
        self.is_leaving.store(true, Relaxed);
        let deadline = Instant::now() + timeout;
        loop {
            self.outboxes.close_overdue();
            if let Some(mut engine) = self.engine.try_lock() {
                self.unload(&mut engine);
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

    /// Closes the fabric, which may hold files that outlive the process. Peers must need nothing more
    /// from this rank. It gives up if a thread that was stopped holds the engine.
    pub fn close(&self) {
        self.is_leaving.store(true, Relaxed);
        self.contenders.fetch_add(1, SeqCst);
        if let Some(mut engine) = self.engine.try_lock_for(Duration::from_millis(100))
            && let Some(mut waker) = self.waker.try_lock_for(Duration::from_millis(100))
        {
            *waker = None;
            engine.fabric = Box::new(Closed(engine.limits));
        }
        self.contenders.fetch_sub(1, Relaxed);
    }
}
