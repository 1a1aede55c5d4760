/* upc.h, with relaxed as the default for shared accesses from here on. */
#include "upc.h"

#ifdef __UPC__
#pragma upc relaxed
#endif
