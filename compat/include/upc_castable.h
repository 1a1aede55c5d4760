/* UPC's castability library. All of a thread's shared memory is castable if it is on this host. */
#ifndef GASNETI_UPC_CASTABLE_H
#define GASNETI_UPC_CASTABLE_H

#include "bupc_runtime.h"

#define UPC_CASTABLE_ALL_ALLOC 1
#define UPC_CASTABLE_GLOBAL_ALLOC 2
#define UPC_CASTABLE_ALLOC 4
#define UPC_CASTABLE_STATIC 8
#define UPC_CASTABLE_ALL 15

typedef struct {
    int guaranteedCastable;
    int probablyCastable;
} upc_thread_info_t;

GASNETI_UPC_INLINE void *upc_cast(gasneti_upc_source_t __ptr) { return bupc_cast(__ptr); }

GASNETI_UPC_INLINE upc_thread_info_t upc_thread_info(size_t __owner) {
    upc_thread_info_t __info;
    __info.guaranteedCastable = bupc_thread_castable((uint32_t)__owner) ? UPC_CASTABLE_ALL : 0;
    __info.probablyCastable = __info.guaranteedCastable;
    return __info;
}

#endif
