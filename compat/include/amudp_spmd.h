/* Starting an AM-2 program as a job in which each rank has an endpoint mapped to all the others.
 * The calls are declared and described in gasnet/am2.h. */
#ifndef GASNETI_AMUDP_SPMD_H
#define GASNETI_AMUDP_SPMD_H

#include "amudp.h"

/* The ways to start ranks that AMUDP_SPMDStartup can be given. */
#define AMUDP_SPMDLocalSpawn "L"
#define AMUDP_SPMDSshSpawn "S"

/* Without a launcher, takes the number of ranks and the way to start them from the arguments. */
#define AMX_SPMDStartup(argc, argv, depth, networkpid, bundle, endpoint) \
    AMUDP_SPMDStartup(argc, argv, 0, depth, NULL, networkpid, bundle, endpoint)

#define AMX_SPMDIsWorker AMUDP_SPMDIsWorker
#define AMX_SPMDMyProc AMUDP_SPMDMyProc
#define AMX_SPMDNumProcs AMUDP_SPMDNumProcs
#define AMX_SPMDBarrier AMUDP_SPMDBarrier
#define AMX_SPMDAllGather AMUDP_SPMDAllGather
#define AMX_SPMDgetenvMaster AMUDP_SPMDgetenvMaster
#define AMX_SPMDExit AMUDP_SPMDExit
#define AMX_SPMDSetExitCallback AMUDP_SPMDSetExitCallback
#define AMX_SPMDkillmyprocess AMUDP_SPMDkillmyprocess

#endif
