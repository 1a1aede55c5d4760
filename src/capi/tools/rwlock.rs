//! Reader-writer locks.

use std::ffi::c_int;

/// A lock for the threads of one process, which none may take twice.
#[repr(C)]
pub struct gasnett_rwlock_t {
    gasneti_storage: [u64; 8],
}

// Linux's PTHREAD_RWLOCK_INITIALIZER is all zeros, as GASNETT_RWLOCK_INITIALIZER is.
const _: () = assert!(size_of::<libc::pthread_rwlock_t>() <= size_of::<gasnett_rwlock_t>());

/// Prepares a lock, as GASNETT_RWLOCK_INITIALIZER does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_init(lock: *mut gasnett_rwlock_t) {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_init(lock.cast(), std::ptr::null()) };
}

/// Ends the life of a lock that nobody holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_destroy(lock: *mut gasnett_rwlock_t) {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_destroy(lock.cast()) };
}

/// Takes the lock for reading.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_rdlock(lock: *mut gasnett_rwlock_t) {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_rdlock(lock.cast()) };
}

/// Takes the lock for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_wrlock(lock: *mut gasnett_rwlock_t) {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_wrlock(lock.cast()) };
}

/// Takes the lock for reading and returns 0, or returns EBUSY.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_tryrdlock(lock: *mut gasnett_rwlock_t) -> c_int {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_tryrdlock(lock.cast()) }
}

/// Takes the lock for writing and returns 0, or returns EBUSY.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_trywrlock(lock: *mut gasnett_rwlock_t) -> c_int {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_trywrlock(lock.cast()) }
}

/// Releases the lock, however it was taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gasnett_rwlock_unlock(lock: *mut gasnett_rwlock_t) {
    // SAFETY: the client's lock is storage for a pthread lock.
    unsafe { libc::pthread_rwlock_unlock(lock.cast()) };
}
