/* The few GASNet types and constants that a client's own public headers may need. */
#ifndef _GEX_FWD_H
#define _GEX_FWD_H

#include "gasnet/constants.h"

#define GEX_RANK_INVALID (~(gex_Rank_t)0)

#define GEX_EVENT_INVALID ((gex_Event_t)(uintptr_t)0)
#define GEX_EVENT_NO_OP ((gex_Event_t)(uintptr_t)1)

/* The choices for an lc_opt argument, besides the address of an event. */
#define GEX_EVENT_NOW ((gex_Event_t *)(uintptr_t)1)
#define GEX_EVENT_DEFER ((gex_Event_t *)(uintptr_t)2)
#define GEX_EVENT_GROUP ((gex_Event_t *)(uintptr_t)3)

#define GEX_OP_TO_FETCHING(op) ((op) << 15)
#define GEX_OP_TO_NONFETCHING(op) ((op) >> 15)

#endif
