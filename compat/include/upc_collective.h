/* UPC's collectives, and Berkeley's bupc_all_reduce_all. */
#ifndef GASNETI_UPC_COLLECTIVE_H
#define GASNETI_UPC_COLLECTIVE_H

#include "upc.h"

#define UPC_FUNC (1 << 9)
#define UPC_NONCOMM_FUNC (1 << 10)

#define GASNETI_UPC_MOVEMENT(name)                                                                            \
    GASNETI_UPC_INLINE void upc_all##name(upcr_shared_ptr_t __dst, gasneti_upc_source_t __src,                \
                                          size_t __nbytes, upc_flag_t __flags) {                              \
        gasneti_upc##name(__dst, __src, __nbytes, __flags);                                                   \
    }

GASNETI_UPC_MOVEMENT(_broadcast)
GASNETI_UPC_MOVEMENT(_scatter)
GASNETI_UPC_MOVEMENT(_gather)
GASNETI_UPC_MOVEMENT(_gather_all)
GASNETI_UPC_MOVEMENT(_exchange)

GASNETI_UPC_INLINE void upc_all_permute(upcr_shared_ptr_t __dst, gasneti_upc_source_t __src,
                                        gasneti_upc_source_t __perm, size_t __nbytes, upc_flag_t __flags) {
    gasneti_upc_permute(__dst, __src, __perm, __nbytes, __flags);
}

/* upc_all_reduceX, upc_all_prefix_reduceX and bupc_all_reduce_allX, for each X at the end of this file. */

#define GASNETI_UPC_FOLD_WITH(op, result)                                                                     \
    case op:                                                                                                  \
        for (__at = 0; __at < __count; __at++) {                                                              \
            __builtin_memcpy(&__b, (const char *)__elements + __at * sizeof __b, sizeof __b);                 \
            __a = (__typeof__(__a))(result);                                                                  \
            if (__steps) __builtin_memcpy((char *)__steps + __at * sizeof __a, &__a, sizeof __a);             \
        }                                                                                                     \
        break;

#define GASNETI_UPC_INTEGER_OPS (UPC_AND | UPC_OR | UPC_XOR)
#define GASNETI_UPC_INTEGER_CASES                                                                             \
    GASNETI_UPC_FOLD_WITH(UPC_AND, __a & __b)                                                                 \
    GASNETI_UPC_FOLD_WITH(UPC_OR, __a | __b)                                                                  \
    GASNETI_UPC_FOLD_WITH(UPC_XOR, __a ^ __b)
#define GASNETI_UPC_FLOATING_OPS 0
#define GASNETI_UPC_FLOATING_CASES

#define GASNETI_UPC_REDUCTION(name, kind, T, fold, extra_ops)                                                 \
    GASNETI_UPC_INLINE void name(upcr_shared_ptr_t __dst, gasneti_upc_source_t __src, upc_op_t __op,          \
                                 size_t __nelems, size_t __blk_size, T (*__func)(T, T), upc_flag_t __flags) { \
        upc_op_t __ops = UPC_ADD | UPC_MULT | UPC_LOGAND | UPC_LOGOR | UPC_MIN | UPC_MAX | (extra_ops) |      \
                         (__func ? UPC_FUNC | UPC_NONCOMM_FUNC : 0);                                          \
        gasneti_upc_reducer_t __reducer = {sizeof(T), 0, 0, 0, 0, fold};                                      \
        __reducer.op = __op;                                                                                  \
        __reducer.is_valid = (__op & __ops) != 0 && (__op & (__op - 1)) == 0;                                 \
        __reducer.is_commutative = __op != UPC_NONCOMM_FUNC;                                                  \
        __reducer.func = (void (*)(void))__func;                                                              \
        gasneti_upc_reduce(kind, __dst, __src, __nelems, __blk_size, &__reducer, __flags);                    \
    }

#define GASNETI_UPC_REDUCTIONS(X, T, class)                                                                   \
    static __inline__ void gasneti_upc_fold##X(const void *__context, void *__total, const void *__elements,  \
                                               size_t __count, void *__steps) {                               \
        const gasneti_upc_reducer_t *__reducer = (const gasneti_upc_reducer_t *)__context;                    \
        size_t __at;                                                                                          \
        T __a, __b;                                                                                           \
        __builtin_memcpy(&__a, __total, sizeof __a);                                                          \
        switch (__reducer->op) {                                                                              \
            GASNETI_UPC_FOLD_WITH(UPC_ADD, __a + __b)                                                         \
            GASNETI_UPC_FOLD_WITH(UPC_MULT, __a * __b)                                                        \
            GASNETI_UPC_FOLD_WITH(UPC_LOGAND, __a && __b)                                                     \
            GASNETI_UPC_FOLD_WITH(UPC_LOGOR, __a || __b)                                                      \
            GASNETI_UPC_FOLD_WITH(UPC_MIN, __b < __a ? __b : __a)                                             \
            GASNETI_UPC_FOLD_WITH(UPC_MAX, __b > __a ? __b : __a)                                             \
            GASNETI_UPC_##class##_CASES                                                                       \
        case UPC_NONCOMM_FUNC:                                                                                \
            GASNETI_UPC_FOLD_WITH(UPC_FUNC, ((T(*)(T, T))__reducer->func)(__a, __b))                          \
        }                                                                                                     \
        __builtin_memcpy(__total, &__a, sizeof __a);                                                          \
    }                                                                                                         \
    GASNETI_UPC_REDUCTION(upc_all_reduce##X, GASNETI_UPC_REDUCE, T, gasneti_upc_fold##X,                      \
                          GASNETI_UPC_##class##_OPS)                                                          \
    GASNETI_UPC_REDUCTION(upc_all_prefix_reduce##X, GASNETI_UPC_PREFIX_REDUCE, T, gasneti_upc_fold##X,        \
                          GASNETI_UPC_##class##_OPS)                                                          \
    GASNETI_UPC_REDUCTION(bupc_all_reduce_all##X, GASNETI_UPC_REDUCE_ALL, T, gasneti_upc_fold##X,             \
                          GASNETI_UPC_##class##_OPS)

GASNETI_UPC_REDUCTIONS(C, signed char, INTEGER)
GASNETI_UPC_REDUCTIONS(UC, unsigned char, INTEGER)
GASNETI_UPC_REDUCTIONS(S, short, INTEGER)
GASNETI_UPC_REDUCTIONS(US, unsigned short, INTEGER)
GASNETI_UPC_REDUCTIONS(I, int, INTEGER)
GASNETI_UPC_REDUCTIONS(UI, unsigned, INTEGER)
GASNETI_UPC_REDUCTIONS(L, long, INTEGER)
GASNETI_UPC_REDUCTIONS(UL, unsigned long, INTEGER)
GASNETI_UPC_REDUCTIONS(F, float, FLOATING)
GASNETI_UPC_REDUCTIONS(D, double, FLOATING)
GASNETI_UPC_REDUCTIONS(LD, long double, FLOATING)

#endif
