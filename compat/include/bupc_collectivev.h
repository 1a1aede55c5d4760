/* Berkeley UPC's collectives on private values. Each takes the value's type first. */
#ifndef GASNETI_BUPC_COLLECTIVEV_H
#define GASNETI_BUPC_COLLECTIVEV_H

#include "upc_collective.h"

#define BUPC_COLLECTIVEV_VERSION_MAJOR 1
#define BUPC_COLLECTIVEV_VERSION_MINOR 2

/* Runs `use`, in which `__all` holds every thread's value. */
#define GASNETI_UPC_WITH_VALUES(T, value, use)                                                                \
    __extension__({                                                                                           \
        T __mine = (value);                                                                                   \
        T __all[bupc_extern_threads()];                                                                       \
        gasneti_upc_gather_values(__all, &__mine, sizeof __mine);                                             \
        use;                                                                                                  \
    })

/* Combines the values of the first `count` threads. */
#define GASNETI_UPC_COMBINE(T, op, count)                                                                     \
    upc_op_t __op = (op);                                                                                     \
    int __at;                                                                                                 \
    T __a = __all[0];                                                                                         \
    for (__at = 1; __at < (count); __at++) {                                                                  \
        T __b = __all[__at];                                                                                  \
        __a = __op == UPC_ADD      ? (T)(__a + __b)                                                           \
              : __op == UPC_MULT   ? (T)(__a * __b)                                                           \
              : __op == UPC_MIN    ? (__b < __a ? __b : __a)                                                  \
              : __op == UPC_MAX    ? (__b > __a ? __b : __a)                                                  \
              : __op == UPC_LOGAND ? (T)(__a != 0 && __b != 0)                                                \
              : __op == UPC_LOGOR  ? (T)(__a != 0 || __b != 0)                                                \
              : __op == UPC_AND    ? (T)((uint64_t)__a & (uint64_t)__b)                                       \
              : __op == UPC_OR     ? (T)((uint64_t)__a | (uint64_t)__b)                                       \
                                   : (T)((uint64_t)__a ^ (uint64_t)__b);                                      \
    }                                                                                                         \
    __a

#define bupc_allv_reduce_all(T, value, op)                                                                    \
    GASNETI_UPC_WITH_VALUES(T, value, GASNETI_UPC_COMBINE(T, op, bupc_extern_threads()))
#define bupc_allv_reduce(T, value, root, op) ((void)(root), bupc_allv_reduce_all(T, value, op))
#define bupc_allv_prefix_reduce(T, value, op)                                                                 \
    GASNETI_UPC_WITH_VALUES(T, value, GASNETI_UPC_COMBINE(T, op, bupc_extern_mythread() + 1))

#define bupc_allv_broadcast(T, value, root) GASNETI_UPC_WITH_VALUES(T, value, __all[root])

/* A root of -1 means every thread, and a null array takes nothing. */
#define bupc_allv_gather(T, value, root, array)                                                               \
    GASNETI_UPC_WITH_VALUES(T, value, (T *)gasneti_upc_keep_values(array, root, __all, sizeof __all))
#define bupc_allv_gather_all(T, value, array) bupc_allv_gather(T, value, -1, array)

GASNETI_UPC_INLINE void *gasneti_upc_keep_values(void *__array, int __root, const void *__all, size_t __size) {
    return __array && (__root == -1 || __root == bupc_extern_mythread()) ? memcpy(__array, __all, __size) : (void *)0;
}

#define bupc_allv_scatter(T, root, array)                                                                     \
    __extension__({                                                                                           \
        T __mine;                                                                                             \
        gasneti_upc_scatter_values(&__mine, array, sizeof __mine, root);                                      \
        __mine;                                                                                               \
    })

#define bupc_allv_permute(T, value, to) GASNETI_UPC_WITH_VALUES(T, value, __all[gasneti_upc_sender(to)])

#ifdef BUPC_USE_UPC_NAMESPACE
#define upc_allv_broadcast bupc_allv_broadcast
#define upc_allv_gather bupc_allv_gather
#define upc_allv_gather_all bupc_allv_gather_all
#define upc_allv_permute bupc_allv_permute
#define upc_allv_prefix_reduce bupc_allv_prefix_reduce
#define upc_allv_reduce bupc_allv_reduce
#define upc_allv_reduce_all bupc_allv_reduce_all
#define upc_allv_scatter bupc_allv_scatter
#endif

#endif
