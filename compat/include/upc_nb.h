/* UPC's non-blocking copies: upc_mem{cpy,get,put,set}_nb with a handle, and _nbi without. */
#ifndef GASNETI_UPC_NB_H
#define GASNETI_UPC_NB_H

#include "upc.h"

typedef bupc_handle_t upc_handle_t;
#define UPC_COMPLETE_HANDLE ((upc_handle_t)0)

GASNETI_UPC_COPIES(upc_, _nb, upc_handle_t, return (upc_handle_t), GASNETI_UPC_EXPLICIT)
GASNETI_UPC_COPIES(upc_, _nbi, void, (void), GASNETI_UPC_IMPLICIT)

GASNETI_UPC_INLINE void upc_sync(upc_handle_t __handle) { bupc_waitsync(__handle); }
GASNETI_UPC_INLINE int upc_sync_attempt(upc_handle_t __handle) { return bupc_trysync(__handle); }
GASNETI_UPC_INLINE void upc_synci(void) { bupc_waitsynci(); }
GASNETI_UPC_INLINE int upc_synci_attempt(void) { return bupc_trysynci(); }

#endif
