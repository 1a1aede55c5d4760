/* What every generated header relies on. */
#ifndef GASNETI_ABI_H
#define GASNETI_ABI_H

#include <stddef.h>
#include <stdint.h>

/* A call through the GOT saves the jump through the PLT. Default visibility keeps the names
 * importable in clients that hide everything by pragma. */
#if defined(__has_attribute)
#if __has_attribute(__noplt__)
#define GASNETI_API __attribute__((__noplt__, __visibility__("default")))
#endif
#endif
#ifndef GASNETI_API
#define GASNETI_API __attribute__((__visibility__("default")))
#endif

#endif
