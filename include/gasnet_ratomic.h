/* Remote atomics. */
#ifndef _GASNET_RATOMIC_H
#define _GASNET_RATOMIC_H

#include <gasnetex.h>

#include "gasnet/atomics.h"

#define GEX_AD_INVALID ((gex_AD_t)0)

#endif
