/* Collectives. */
#include "cases.h"

#include <gasnet_coll.h>

void barriers(long count, size_t size) {
    (void)size;
    for (long i = 0; i < count; i++) gex_Event_Wait(gex_Coll_BarrierNB(world, 0));
}

void reduce_to_all(long count, size_t size) {
    for (long i = 0; i < count; i++)
        gex_Event_Wait(gex_Coll_ReduceToAllNB(world, sink, source, GEX_DT_U64, 8, size / 8, GEX_OP_ADD, NULL, NULL, 0));
}

/* The root alternates, so that no rank can run ahead. */
void broadcast(long count, size_t size) {
    for (long i = 0; i < count; i++) {
        gex_Rank_t root = (count - i) & 1;
        gex_Event_Wait(gex_Coll_BroadcastNB(world, root, sink, source, size, 0));
        if (root != my_rank) bench_read(sink, size);
    }
}
