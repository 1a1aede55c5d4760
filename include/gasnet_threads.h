/* Locks, condition variables and thread-specific pointers. Part of
 * gasnet_tools.h. The locks are real in every threading mode. */
#ifndef GASNETI_THREADS_H
#define GASNETI_THREADS_H

#include <pthread.h>

typedef pthread_mutex_t gasnett_mutex_t;
#define GASNETT_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define gasnett_mutex_init(mutex) ((void)pthread_mutex_init(mutex, NULL))
#define gasnett_mutex_destroy(mutex) ((void)pthread_mutex_destroy(mutex))
#define gasnett_mutex_destroy_ignoreerr(mutex) pthread_mutex_destroy(mutex)
#define gasnett_mutex_lock(mutex) ((void)pthread_mutex_lock(mutex))
#define gasnett_mutex_trylock(mutex) pthread_mutex_trylock(mutex)
#define gasnett_mutex_unlock(mutex) ((void)pthread_mutex_unlock(mutex))

typedef pthread_cond_t gasnett_cond_t;
#define GASNETT_COND_INITIALIZER PTHREAD_COND_INITIALIZER
#define gasnett_cond_init(cond) ((void)pthread_cond_init(cond, NULL))
#define gasnett_cond_destroy(cond) ((void)pthread_cond_destroy(cond))
#define gasnett_cond_signal(cond) ((void)pthread_cond_signal(cond))
#define gasnett_cond_broadcast(cond) ((void)pthread_cond_broadcast(cond))
#define gasnett_cond_wait(cond, mutex) ((void)pthread_cond_wait(cond, mutex))

/* Strict C99 hides pthread_rwlock_t, so its operations are library calls. */
#define GASNETT_RWLOCK_INITIALIZER { { 0 } }

/* Specified to check in a debug build of GASNet only. */
#define gasnett_mutex_assertlocked(mutex) ((void)0)
#define gasnett_mutex_assertunlocked(mutex) ((void)0)
#define gasnett_rwlock_assertlocked(lock) ((void)0)
#define gasnett_rwlock_assertrdlocked(lock) ((void)0)
#define gasnett_rwlock_assertwrlocked(lock) ((void)0)
#define gasnett_rwlock_assertunlocked(lock) ((void)0)

#define GASNETT_THREADKEY_DECLARE(key) extern __thread void *key
#define GASNETT_THREADKEY_DEFINE(key) __thread void *key = NULL
#define gasnett_threadkey_get(key) ((void *)(key))
#define gasnett_threadkey_set(key, value) ((void)((key) = (value)))
#define gasnett_threadkey_get_noinit gasnett_threadkey_get
#define gasnett_threadkey_set_noinit gasnett_threadkey_set
#define gasnett_threadkey_init(key) _gasneti_threadkey_init(&(key))

/* A key needs no setting up. This is a function because Realm takes its address. */
static __inline__ __attribute__((__unused__)) void _gasneti_threadkey_init(void **_key) {
  (void)_key;
}

#endif
