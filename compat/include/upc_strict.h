/* upc.h, with strict as the default for shared accesses from here on. */
#include "upc.h"

#ifdef __UPC__
#pragma upc strict
#endif
