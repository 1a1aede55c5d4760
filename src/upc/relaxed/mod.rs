//! Relaxed accesses to threads that are not mapped here: writes return at once, and reads that sweep
//! through memory are fetched in blocks. Whatever orders accesses calls [`settle`] first.
//!
//! A read takes its bytes from [`Reads`], and then lays this thread's own [`Writes`] over them. So the
//! two are only ever emptied together, or the reads alone.
//!
//! All this is for one operating-system thread. Another could fetch a block in the middle of the
//! first one's fence, so its first call ends the buffering for good.

mod courier;
mod reads;
mod units;
mod writes;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use super::job::{self, Job};
use super::{Shared, table};
use crate::am;
use crate::atomics::Update;
use crate::config::settings::upc::BUFFER_RELAXED;
use crate::topology::Call;
use reads::Reads;
use writes::Writes;

/// A larger object is worth a round trip of its own.
const LARGEST_OBJECT: usize = 1024;
/// A line that has been read this often is fetched again, so that a loop that spins on it ends.
const MOST_HITS: u16 = 1024;
/// Nothing is kept much longer than this, so that a loop that sleeps between its reads ends too.
const LONGEST_KEPT: Duration = Duration::from_millis(100);
/// Buffered accesses do not wait, so they have to make a point of serving other threads.
const ACCESSES_PER_POLL: u32 = 4096;

struct Buffers {
    /// The address of the state of the operating-system thread that uses them.
    owner: usize,
    reads: Reads,
    writes: Writes,
    /// When they must next be emptied. None if they are empty.
    deadline: Option<Duration>,
    accesses: u32,
}

/// Whether there are buffers. It spares a job on one host the lock.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// This lock is held across polls. That is safe because no handler or hook takes it.
static BUFFERS: Mutex<Option<Buffers>> = Mutex::new(None);

fn this_thread() -> usize {
    std::ptr::from_ref(am::thread::current()) as usize
}

/// A clock that is cheap enough to read in every access.
fn coarse_time() -> Duration {
    let time = clock_gettime(ClockId::MonotonicCoarse);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Called at start-up, by the thread that goes on to run the program.
pub fn install(job: &Job) {
    let has_far_threads = (0..job.threads).any(|thread| job.segment(thread).is_none());
    if *BUFFER_RELAXED.get() && has_far_threads && !table::has_released_code() {
        let (reads, writes) = (Reads::new(job), Writes::new());
        *BUFFERS.lock() = Some(Buffers { owner: this_thread(), reads, writes, deadline: None, accesses: 0 });
        IS_ON.store(true, Release);
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Acquire)
}

/// Makes every later access a blocking one.
pub fn stop(call: Call) {
    let mut buffers = BUFFERS.lock();
    if let Some(mut buffers) = buffers.take() {
        buffers.settle(call);
    }
    // Release: a thread that then passes by the lock finds the writes complete.
    IS_ON.store(false, Release);
}

/// Runs `work` if this thread may use the buffers, and says whether it did.
#[inline(always)]
fn with_buffers(call: Call, work: impl FnOnce(&mut Buffers)) -> bool {
    #[inline(never)]
    fn lend(call: Call, work: impl FnOnce(&mut Buffers)) -> bool {
        if !am::thread::current().is_free() {
            return false;
        }
        let is_lent =
            BUFFERS.lock().as_mut().filter(|buffers| buffers.owner == this_thread()).map(work).is_some();
        if !is_lent {
            stop(call);
        }
        is_lent
    }
    is_on() && lend(call, work)
}

impl Buffers {
    fn settle(&mut self, call: Call) {
        if self.deadline.take().is_some() {
            self.writes.complete(call);
            self.reads.clear();
        }
    }

    /// Comes before each access, after any settling that the access needs.
    fn admit(&mut self, call: Call) {
        self.accesses = self.accesses.wrapping_add(1);
        if self.accesses.is_multiple_of(ACCESSES_PER_POLL) {
            self.writes.release_held(call);
            am::client_poll(call);
        }
        let now = coarse_time();
        if self.writes.is_full()
            || self.reads.is_full()
            || self.deadline.is_some_and(|deadline| now > deadline)
        {
            self.settle(call);
        }
        self.deadline.get_or_insert(now + LONGEST_KEPT);
    }

    fn read(&mut self, call: Call, pointer: Shared, dest: &mut [u8]) {
        if self.writes.updates(pointer, dest.len()) {
            self.settle(call);
        }
        self.admit(call);
        let hits = self.reads.copy_out(pointer, dest);
        if hits.is_none_or(|hits| hits >= MOST_HITS) {
            // A loop may be waiting for another thread to overwrite what this one wrote.
            if hits.is_some() && self.writes.overlaps(pointer, dest.len()) {
                self.settle(call);
                self.admit(call);
            }
            self.writes.release_held(call);
            self.reads.fetch(call, pointer, dest);
        }
        self.writes.lay_over(pointer, dest);
    }
}

/// Completes this thread's writes, and forgets what it has read.
#[inline(always)]
pub fn settle(call: Call) {
    with_buffers(call, move |buffers| buffers.settle(call));
}

/// Ends the buffering before the network closes, and completes the writes if others may still read them.
pub fn stop_at_exit(call: Call, others_go_on: bool) {
    // The lock is never given up if a signal handler has called `exit` in the middle of an access.
    let buffers = BUFFERS.try_lock_for(Duration::from_secs(1)).and_then(|mut buffers| buffers.take());
    if let Some(mut buffers) = buffers.filter(|_| others_go_on) {
        buffers.settle(call);
    }
}

/// Follows the completion of a non-blocking copy, which a block fetched meanwhile may have overtaken.
#[inline(always)]
pub fn forget_reads(call: Call) {
    with_buffers(call, |buffers| buffers.reads.clear());
}

/// A mapped thread is also reached by loads and stores, which no buffer would see.
#[inline(always)]
fn is_far(call: Call, pointer: Shared) -> bool {
    is_on() && job::get(call).segment(pointer.thread()).is_none()
}

/// Keeps an unbuffered transfer of `len` bytes in order with the buffered accesses to them.
#[inline(always)]
pub fn before_transfer(call: Call, pointer: Shared, len: usize, writes: bool) {
    if is_far(call, pointer) {
        with_buffers(call, move |buffers| {
            if buffers.writes.overlaps(pointer, len) {
                return buffers.settle(call);
            }
            buffers.writes.release_held(call);
            if writes {
                buffers.reads.forget(pointer, len);
            }
        });
    }
}

/// Reads an object whose place has been checked, or says that it has not.
pub fn read(call: Call, pointer: Shared, dest: &mut [u8]) -> bool {
    (1..=LARGEST_OBJECT).contains(&dest.len())
        && is_far(call, pointer)
        && with_buffers(call, |buffers| buffers.read(call, pointer, dest))
}

/// Starts to write an object whose place has been checked, or says that it has not.
pub fn write(call: Call, pointer: Shared, source: &[u8]) -> bool {
    (1..=LARGEST_OBJECT).contains(&source.len())
        && is_far(call, pointer)
        && with_buffers(call, |buffers| {
            if buffers.writes.updates(pointer, source.len()) {
                buffers.settle(call);
            }
            buffers.admit(call);
            buffers.writes.store(call, pointer, source);
        })
}

/// Starts an atomic update whose result nobody wants, or says that it has not.
pub fn update(call: Call, pointer: Shared, update: Update) -> bool {
    with_buffers(call, move |buffers| {
        // The model does not promise it, but programs count an update as a signal that their writes are done.
        if buffers.writes.has_stores() || !buffers.writes.commutes(pointer, update) {
            buffers.settle(call);
        }
        buffers.admit(call);
        buffers.writes.update(call, pointer, update);
    })
}
