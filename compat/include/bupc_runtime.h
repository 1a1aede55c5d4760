/* The UPC runtime's types and entry points, for UPC, C and C++ alike. Programs include upc.h. */
#ifndef GASNETI_BUPC_RUNTIME_H
#define GASNETI_BUPC_RUNTIME_H

#include "upc_translated.h"

#ifdef __UPC__
typedef shared struct gasneti_upc_lock upc_lock_t;
typedef shared struct bupc_sem_S bupc_sem_t;
typedef shared struct gasneti_upc_domain upc_atomicdomain_t;

typedef shared void *upcr_shared_ptr_t;
typedef shared const void *gasneti_upc_source_t;
typedef bupc_sem_t *upcr_pshared_ptr_t;
typedef upc_lock_t *gasneti_upc_lock_ptr_t;
typedef upc_atomicdomain_t *gasneti_upc_domain_ptr_t;
#else
/* To C a pointer-to-shared is a 64-bit integer, and null is 0. */
typedef __UINT64_TYPE__ upcr_shared_ptr_t, upcr_pshared_ptr_t;
typedef upcr_shared_ptr_t gasneti_upc_source_t, gasneti_upc_lock_ptr_t, gasneti_upc_domain_ptr_t;
#endif

#include "gasnet/upc.h"

#endif
