/* UPC's non-blocking copies: upc_mem{cpy,get,put,set}_nb with a handle, and _nbi without. */
#ifndef GASNETI_UPC_NB_H
#define GASNETI_UPC_NB_H

/* upc_handle_t and UPC_COMPLETE_HANDLE come with this. */
#include "upc.h"

GASNETI_UPC_COPIES(upc_, _nb, upc_handle_t, return, GASNETI_UPC_EXPLICIT)
GASNETI_UPC_COPIES(upc_, _nbi, void, (void), GASNETI_UPC_IMPLICIT)

GASNETI_UPC_INLINE void upc_sync(upc_handle_t __handle) { bupc_waitsync(__handle); }
GASNETI_UPC_INLINE int upc_sync_attempt(upc_handle_t __handle) { return bupc_trysync(__handle); }
GASNETI_UPC_INLINE void upc_synci(void) { bupc_waitsynci(); }
GASNETI_UPC_INLINE int upc_synci_attempt(void) { return bupc_trysynci(); }

#endif
