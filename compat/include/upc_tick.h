/* UPC's wall-clock timers. A tick is a nanosecond. */
#ifndef GASNETI_UPC_TICK_H
#define GASNETI_UPC_TICK_H

#include "bupc_runtime.h"

typedef uint64_t upc_tick_t;
#define UPC_TICK_MIN 0UL
#define UPC_TICK_MAX 0xffffffffffffffffUL

GASNETI_UPC_INLINE upc_tick_t upc_ticks_now(void) { return bupc_ticks_now(); }
GASNETI_UPC_INLINE uint64_t upc_ticks_to_ns(upc_tick_t __ticks) { return __ticks; }

#endif
