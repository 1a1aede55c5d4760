//! Starting and ending a UPC job, from translated code or from a C `main`.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::am;
use crate::bootstrap::Arguments;
use crate::error::fatal;
use crate::runtime::{self, segments};
use crate::sys::exiting;
use crate::topology::{self, Call};
use crate::upc::statics::{self, Layout, Object};
use crate::upc::{MAX_THREADS, barrier, heap, job, memory};

/// What translated code reads in line.
#[repr(C)]
pub struct gasneti_upc_state_t {
    pub my_thread: c_int,
    pub threads: c_int,
    /// Non-zero if a thread that spins on shared memory has to poll.
    pub needs_progress: usize,
    /// 2^63 / threads + 1, for dividing by multiplying.
    pub reciprocal: u64,
    /// Where each thread's shared memory is mapped, or 0.
    pub bases: [usize; 1024],
}

/// Written once, during start-up.
#[unsafe(no_mangle)]
pub static mut gasneti_upc_state: gasneti_upc_state_t = gasneti_upc_state_t {
    my_thread: 0,
    threads: 0,
    needs_progress: 0,
    reciprocal: 0,
    bases: [0; MAX_THREADS],
};

/// The object lists of the program and its libraries, in the order in which they were loaded.
static MODULES: Mutex<Vec<&'static [Object]>> = Mutex::new(Vec::new());
static STATIC_THREADS: AtomicU32 = AtomicU32::new(0);
/// The process that is the UPC thread, as opposed to a child of it.
static PROCESS: AtomicU32 = AtomicU32::new(0);

const START: Call = "UPC start-up";

/// Tells the runtime of a file: its module's static objects, and the value of -T or 0. After start-up
/// this is collective, so all threads must load a UPC library together.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_upc_announce(first: *const c_void, end: *const c_void, static_threads: u32) {
    let earlier = STATIC_THREADS.fetch_max(static_threads, Relaxed);
    if earlier != 0 && static_threads != 0 && earlier != static_threads {
        fatal!(
            "one file of this program was compiled for {earlier} threads, and another for {static_threads}"
        );
    }
    let mut modules = MODULES.lock();
    if first.is_null() || modules.iter().any(|known| known.as_ptr().cast() == first) {
        return;
    }
    let count = (end as usize - first as usize) / size_of::<Object>();
    // SAFETY: these are the bounds of a section that holds only such records.
    let objects = unsafe { std::slice::from_raw_parts(first.cast::<Object>(), count) };
    modules.push(objects);
    drop(modules);
    if job::is_started() {
        place_late(&objects.iter().collect::<Vec<_>>());
    }
}

fn place_late(objects: &[&'static Object]) {
    let (call, job) = (statics::CALL, job::get(statics::CALL));
    check_thread_count(job.threads);
    let layout = Layout::of(objects, job.threads as usize);
    let bytes = layout.size + layout.alignment;
    let space = heap::allocate_together(call, job.threads as usize, bytes);
    am::blocking(call, |operation| memory::fill(call, space.on(job.me), 0, bytes, operation));
    layout.place(space.offset().next_multiple_of(layout.alignment), objects);
    barrier::anonymous(call);
}

fn check_thread_count(threads: u32) {
    let compiled = STATIC_THREADS.load(Relaxed);
    if compiled != 0 && compiled != threads {
        fatal!("this program was compiled for {compiled} threads, but was started with {threads}");
    }
    if threads as usize > MAX_THREADS {
        fatal!("a UPC job can have {MAX_THREADS} threads at most, not {threads}");
    }
}

/// Gives the static object that `object` describes its initial value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasneti_upc_fill(object: *const c_void, image: *const c_void, size: usize) {
    // SAFETY: translated code passes the record that it was called with, and a variable of that size.
    unsafe { (*object.cast::<Object>()).fill(std::slice::from_raw_parts(image.cast(), size)) };
}

/// Sets the size of the shared heap, unless the environment does.
#[unsafe(no_mangle)]
pub extern "C" fn gasneti_upc_default_heap(bytes: usize) {
    job::LINKED_HEAP.store(bytes, Relaxed);
}

/// Joins the job and sets up shared memory. Later calls do nothing.
#[unsafe(no_mangle)]
pub extern "C" fn gasneti_upc_start() {
    if job::is_started() {
        return;
    }
    runtime::start(c"UPC", 0, &mut Arguments::default());
    let threads = topology::get().size;
    check_thread_count(threads);
    let objects: Vec<_> = MODULES.lock().iter().copied().flatten().collect();
    let layout = Layout::of(&objects, threads as usize);
    let static_start = job::STATICS_START.next_multiple_of(layout.alignment);
    let (static_end, limits) = (static_start + layout.size, segments::limits(START));
    let size = job::segment_size(static_end, limits.global, &limits.local.source);
    if let Err(error) = segments::attach(START, size, |_, _| ()) {
        fatal!("{START}: {error}");
    }
    let job = job::install(static_end, size);
    heap::install(job);
    let state = gasneti_upc_state_t {
        my_thread: job.me as c_int,
        threads: threads as c_int,
        needs_progress: job.needs_progress.into(),
        reciprocal: (1 << 63) / u64::from(threads) + 1,
        bases: std::array::from_fn(|thread| job.region(thread as u32).map_or(0, job::Region::start)),
    };
    // SAFETY: nothing reads it before start-up is over.
    unsafe { (&raw mut gasneti_upc_state).write(state) };
    layout.place(static_start, &objects);
    barrier::EXIT.get_or_init(|| runtime::exit::exit);
    PROCESS.store(std::process::id(), Relaxed);
    exiting::at_exit(on_exit);
    barrier::anonymous(START);
}

extern "C" fn on_exit(status: c_int, _: *mut c_void) {
    if PROCESS.swap(0, Relaxed) == std::process::id() && am::thread::current().is_free() {
        exiting::flush_all_streams();
        barrier::at_termination(status);
    }
}

/// Flushes output and ends every thread, with `status` as the job's.
#[unsafe(no_mangle)]
pub extern "C" fn gasneti_upc_global_exit(status: c_int) -> ! {
    if status as u8 == 0 {
        exiting::flush_all_streams();
        barrier::dismiss_others("upc_global_exit");
    }
    runtime::exit::exit(status)
}

/// Starts UPC under a `main` that is not written in it. Call it first. Later calls do nothing.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_init(_argc: *mut c_int, _argv: *mut *mut *mut c_char) {
    gasneti_upc_start();
}

/// Starts UPC, runs `thread_main` on each thread, and exits with its result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bupc_init_reentrant(
    argc: *mut c_int,
    argv: *mut *mut *mut c_char,
    thread_main: Option<unsafe extern "C" fn(c_int, *mut *mut c_char) -> c_int>,
) -> ! {
    gasneti_upc_start();
    let Some(thread_main) = thread_main.filter(|_| !argc.is_null() && !argv.is_null()) else {
        fatal!("bupc_init_reentrant: an argument is null")
    };
    // SAFETY: these are `main`'s own arguments.
    bupc_exit(unsafe { thread_main(*argc, *argv) })
}

/// Ends this thread as `exit` does: it flushes output and waits for the others.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_exit(status: c_int) -> ! {
    // SAFETY: it runs the program's exit hooks, as the program has asked.
    unsafe { libc::exit(status) }
}

/// MYTHREAD.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_extern_mythread() -> c_int {
    job::get("bupc_extern_mythread").me as c_int
}

/// THREADS.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_extern_threads() -> c_int {
    job::get("bupc_extern_threads").threads as c_int
}

/// `getenv`. The launcher has given every thread the job's variables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bupc_extern_getenv(name: *const c_char) -> *mut c_char {
    // SAFETY: the name is a C string.
    unsafe { libc::getenv(name) }
}

/// One of the BUPC_THREADS_* values: how far apart two threads are.
#[unsafe(no_mangle)]
pub extern "C" fn bupc_thread_distance(first: c_int, second: c_int) -> u32 {
    const CALL: Call = "bupc_thread_distance";
    let topology = topology::job(CALL);
    let [one, other] = [first, second].map(|thread| {
        topology::check_rank(CALL, thread as u32, topology.size);
        topology.places[thread as usize]
    });
    match (first == second, one.neighbourhood == other.neighbourhood, one.host == other.host) {
        (true, ..) => 0,
        (_, true, _) => 100,
        (.., true) => 200,
        _ => 400,
    }
}
