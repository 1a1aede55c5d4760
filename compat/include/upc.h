/* UPC's standard library, and with it Berkeley's extensions. */
#ifndef GASNETI_UPC_H
#define GASNETI_UPC_H

/* Programs written for Berkeley UPC count on getting these. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bupc_runtime.h"
#include "upc_types.h"

GASNETI_UPC_INLINE __attribute__((__noreturn__)) void upc_global_exit(int __status) {
    gasneti_upc_global_exit(__status);
}

/* Allocation. A size of 0 gives null, and an exhausted heap ends the job. */

GASNETI_UPC_INLINE upcr_shared_ptr_t upc_global_alloc(size_t __nblocks, size_t __nbytes) {
    return gasneti_upc_global_alloc(__nblocks, __nbytes);
}

GASNETI_UPC_INLINE upcr_shared_ptr_t upc_all_alloc(size_t __nblocks, size_t __nbytes) {
    return gasneti_upc_all_alloc(__nblocks, __nbytes);
}

GASNETI_UPC_INLINE upcr_shared_ptr_t upc_alloc(size_t __nbytes) { return gasneti_upc_alloc(__nbytes); }

/* From UPC 1.1. */
GASNETI_UPC_INLINE upcr_shared_ptr_t upc_local_alloc(size_t __nblocks, size_t __nbytes) {
    size_t __total;
    return gasneti_upc_alloc(__builtin_mul_overflow(__nblocks, __nbytes, &__total) ? (size_t)-1 : __total);
}

GASNETI_UPC_INLINE void upc_free(upcr_shared_ptr_t __ptr) { gasneti_upc_free(__ptr); }
GASNETI_UPC_INLINE void upc_all_free(upcr_shared_ptr_t __ptr) { gasneti_upc_all_free(__ptr); }

/* The parts of a pointer-to-shared. */

#ifdef __UPC__
typedef shared const volatile void *gasneti_upc_any_t;
#else
typedef upcr_shared_ptr_t gasneti_upc_any_t;
#endif

GASNETI_UPC_INLINE size_t upc_threadof(gasneti_upc_any_t __ptr) { return GASNETI_UPC_THREAD(__ptr); }
GASNETI_UPC_INLINE size_t upc_phaseof(gasneti_upc_any_t __ptr) { return GASNETI_UPC_PHASE(__ptr); }
GASNETI_UPC_INLINE size_t upc_addrfield(gasneti_upc_any_t __ptr) { return GASNETI_UPC_OFFSET(__ptr); }

/* UPC allows no cast from a private pointer to a shared one. */
GASNETI_UPC_INLINE upcr_shared_ptr_t gasneti_upc_from_bits(void *__bits) {
    upcr_shared_ptr_t __ptr;
    __builtin_memcpy(&__ptr, &__bits, sizeof __ptr);
    return __ptr;
}

GASNETI_UPC_INLINE upcr_shared_ptr_t upc_resetphase(gasneti_upc_any_t __ptr) {
    return gasneti_upc_from_bits(gasneti_upc_without_phase((void *)(unsigned long)__ptr));
}

/* How much of `totalsize` bytes, in blocks of `nbytes`, has affinity to a thread. */
GASNETI_UPC_INLINE size_t upc_affinitysize(size_t __totalsize, size_t __nbytes, size_t __owner) {
    size_t __blocks, __threads = (size_t)bupc_extern_threads();
    if (__nbytes == 0 || __nbytes >= __totalsize) return __owner == 0 ? __totalsize : 0;
    __blocks = __totalsize / __nbytes;
    return (__blocks / __threads + (__owner < __blocks % __threads)) * __nbytes +
           (__owner == __blocks % __threads ? __totalsize % __nbytes : 0);
}

/* Locks. They are granted in the order of the requests. */

GASNETI_UPC_INLINE gasneti_upc_lock_ptr_t upc_global_lock_alloc(void) { return gasneti_upc_global_lock_alloc(); }
GASNETI_UPC_INLINE gasneti_upc_lock_ptr_t upc_all_lock_alloc(void) { return gasneti_upc_all_lock_alloc(); }
GASNETI_UPC_INLINE void upc_lock_free(gasneti_upc_lock_ptr_t __ptr) { gasneti_upc_free(__ptr); }
GASNETI_UPC_INLINE void upc_all_lock_free(gasneti_upc_lock_ptr_t __ptr) { gasneti_upc_all_free(__ptr); }
GASNETI_UPC_INLINE void upc_lock(gasneti_upc_lock_ptr_t __ptr) { gasneti_upc_lock(__ptr); }
GASNETI_UPC_INLINE int upc_lock_attempt(gasneti_upc_lock_ptr_t __ptr) { return gasneti_upc_lock_attempt(__ptr); }
GASNETI_UPC_INLINE void upc_unlock(gasneti_upc_lock_ptr_t __ptr) { gasneti_upc_unlock(__ptr); }

/* Copies. Each shared side is consecutive bytes of one thread. */

#define GASNETI_UPC_COPIES(prefix, suffix, type, result, completion)                                          \
    GASNETI_UPC_INLINE type prefix##memcpy##suffix(upcr_shared_ptr_t __dst, gasneti_upc_source_t __src,       \
                                                   size_t __n) {                                              \
        result gasneti_upc_memcpy(__dst, __src, __n, completion);                                             \
    }                                                                                                         \
    GASNETI_UPC_INLINE type prefix##memget##suffix(void *__dst, gasneti_upc_source_t __src, size_t __n) {     \
        result gasneti_upc_memget(__dst, __src, __n, completion);                                             \
    }                                                                                                         \
    GASNETI_UPC_INLINE type prefix##memput##suffix(upcr_shared_ptr_t __dst, const void *__src, size_t __n) {  \
        result gasneti_upc_memput(__dst, __src, __n, completion);                                             \
    }                                                                                                         \
    GASNETI_UPC_INLINE type prefix##memset##suffix(upcr_shared_ptr_t __dst, int __c, size_t __n) {            \
        result gasneti_upc_memset(__dst, __c, __n, completion);                                               \
    }

GASNETI_UPC_COPIES(upc_, , void, (void), GASNETI_UPC_BLOCKING)

#include "bupc_extensions.h"
#ifdef __UPC__
#include "upc_implied.h"
#endif

#endif
