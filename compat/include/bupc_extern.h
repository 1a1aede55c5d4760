/* For a C or C++ main in a UPC job: bupc_init, bupc_exit, the bupc_extern_ calls and the semaphores. */
#ifndef GASNETI_BUPC_EXTERN_H
#define GASNETI_BUPC_EXTERN_H

#include "upc.h"

#endif
