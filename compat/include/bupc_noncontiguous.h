/* Berkeley UPC's copies of scattered bytes: bupc_mem{cpy,put,get}_{vlist,ilist,fstrided,strided}, and each
 * with _async, which returns a handle. Part of bupc_extensions.h. */
#ifndef GASNETI_BUPC_NONCONTIGUOUS_H
#define GASNETI_BUPC_NONCONTIGUOUS_H

typedef struct {
    void *addr;
    size_t len;
} bupc_pmemvec_t;

typedef struct {
    upcr_shared_ptr_t addr;
    size_t len;
} bupc_smemvec_t;

typedef void *gasneti_upc_private_t;
typedef const void *gasneti_upc_private_source_t;

/* `To` and `From` are the pointer types of the two sides, and `ToVector` and `FromVector` their entries. */
#define GASNETI_UPC_NONCONTIGUOUS_IN(name, sides, To, From, ToVector, FromVector, suffix, type, result, completion) \
    GASNETI_UPC_INLINE type name##_vlist##suffix(size_t __dstcount, const ToVector *__dstlist,                \
                                                 size_t __srccount, const FromVector *__srclist) {            \
        result gasneti_upc_copy_vlist(sides, __dstcount, __dstlist, __srccount, __srclist, completion);       \
    }                                                                                                         \
    GASNETI_UPC_INLINE type name##_ilist##suffix(size_t __dstcount, const To *__dstlist, size_t __dstlen,     \
                                                 size_t __srccount, const From *__srclist, size_t __srclen) { \
        result gasneti_upc_copy_ilist(sides, __dstcount, __dstlist, __dstlen, __srccount, __srclist,          \
                                      __srclen, completion);                                                  \
    }                                                                                                         \
    GASNETI_UPC_INLINE type name##_fstrided##suffix(To __dst, size_t __dstlen, size_t __dststride,            \
                                                    size_t __dstcount, From __src, size_t __srclen,           \
                                                    size_t __srcstride, size_t __srccount) {                  \
        result gasneti_upc_copy_fstrided(sides, (unsigned long)__dst, __dstlen, __dststride, __dstcount,      \
                                         (unsigned long)__src, __srclen, __srcstride, __srccount, completion); \
    }                                                                                                         \
    GASNETI_UPC_INLINE type name##_strided##suffix(To __dst, const size_t *__dststrides, From __src,          \
                                                   const size_t *__srcstrides, const size_t *__count,         \
                                                   size_t __levels) {                                         \
        result gasneti_upc_copy_strided(sides, (unsigned long)__dst, __dststrides, (unsigned long)__src,      \
                                        __srcstrides, __count, __levels, completion);                         \
    }

#define GASNETI_UPC_NONCONTIGUOUS(name, sides, To, From, ToVector, FromVector)                                \
    GASNETI_UPC_NONCONTIGUOUS_IN(name, sides, To, From, ToVector, FromVector, , void, (void),                 \
                                 GASNETI_UPC_BLOCKING)                                                        \
    GASNETI_UPC_NONCONTIGUOUS_IN(name, sides, To, From, ToVector, FromVector, _async, bupc_handle_t, return,  \
                                 GASNETI_UPC_EXPLICIT)

GASNETI_UPC_NONCONTIGUOUS(bupc_memcpy, GASNETI_UPC_MEMCPY, upcr_shared_ptr_t, gasneti_upc_source_t,
                          bupc_smemvec_t, bupc_smemvec_t)
GASNETI_UPC_NONCONTIGUOUS(bupc_memput, GASNETI_UPC_MEMPUT, upcr_shared_ptr_t, gasneti_upc_private_source_t,
                          bupc_smemvec_t, bupc_pmemvec_t)
GASNETI_UPC_NONCONTIGUOUS(bupc_memget, GASNETI_UPC_MEMGET, gasneti_upc_private_t, gasneti_upc_source_t,
                          bupc_pmemvec_t, bupc_smemvec_t)

#endif
