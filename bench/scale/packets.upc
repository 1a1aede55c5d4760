/* Each small collective in turn, with a table of statistics for each. The driver adds up the network
 * frames in the table that follows each label. */
#include <gasnet.h>
#include <gasnet_coll.h>
#include <gasnet_tools.h>
#include <upc.h>
#include <upc_collective.h>

enum { CALLS = 10, MOST = 32, FLAGS = GASNET_COLL_LOCAL | GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC };

shared [MOST] long from[MOST * THREADS], to[MOST * THREADS];
shared int permutation[THREADS];
static long here[MOST], there[MOST];

static void split(gex_TM_t world) {
    gex_TM_t team;
    gex_TM_Split(&team, world, MYTHREAD % 2, 0, NULL, 0, GEX_FLAG_TM_NO_SCRATCH);
    gex_TM_Destroy(team, NULL, 0);
}

#define COUNT(label, call)                                  \
    do {                                                    \
        upc_barrier;                                        \
        GASNETT_STATS_PRINTF_FORCE("uncounted");            \
        GASNETT_STATS_DUMP(1);                              \
        for (int i = 0; i < CALLS; i++) call;               \
        GASNETT_STATS_PRINTF_FORCE("count " label);         \
        GASNETT_STATS_DUMP(1);                              \
    } while (0)

int main(void) {
    gex_TM_t world = GASNET_TEAM_ALL;
    if (THREADS > MOST) return 1;
    permutation[MYTHREAD] = THREADS - 1 - MYTHREAD;
    COUNT("Barrier", gex_Event_Wait(gex_Coll_BarrierNB(world, 0)));
    COUNT("Gather", gasnet_coll_gather(world, 0, there, here, 8, FLAGS));
    COUNT("Scatter", gasnet_coll_scatter(world, there, 0, here, 8, FLAGS));
    COUNT("Gather-all", gasnet_coll_gather_all(world, there, here, 8, FLAGS));
    COUNT("Exchange", gasnet_coll_exchange(world, there, here, 8, FLAGS));
    COUNT("Team creation", split(world));
    COUNT("upc_all_broadcast", upc_all_broadcast(to, from, 8, 0));
    COUNT("upc_all_scatter", upc_all_scatter(to, from, 8, 0));
    COUNT("upc_all_gather", upc_all_gather(to, from, 8, 0));
    COUNT("upc_all_gather_all", upc_all_gather_all(to, from, 8, 0));
    COUNT("upc_all_exchange", upc_all_exchange(to, from, 8, 0));
    COUNT("upc_all_permute", upc_all_permute(to, from, permutation, 8, 0));
    COUNT("upc_all_reduceL", upc_all_reduceL(to, from, UPC_ADD, MOST * THREADS, MOST, NULL, 0));
    COUNT("upc_all_prefix_reduceL", upc_all_prefix_reduceL(to, from, UPC_ADD, MOST * THREADS, MOST, NULL, 0));
    GASNETT_STATS_PRINTF_FORCE("uncounted");
    return 0;
}
