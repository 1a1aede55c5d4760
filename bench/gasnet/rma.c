/* Puts, gets and atomics, from rank 0 to rank 1. */
#include "cases.h"

#include <gasnet_ratomic.h>
#include <gasnet_vis.h>

/* Copying the globals lets the compiler keep them in registers, as it would in a client's loop. */
#define REPEAT_ON_RANK_0(call)                         \
    do {                                               \
        gex_TM_t team = world;                         \
        char *remote = partner_segment, *local = sink; \
        if (my_rank == 0)                              \
            for (long i = 0; i < count; i++) call;     \
    } while (0)

/* A size that is known at compile time, which code inlined from a header can exploit. */
void put_word(long count, size_t size) {
    (void)size;
    REPEAT_ON_RANK_0(gex_RMA_PutBlocking(team, 1, remote, local, 8, 0));
}

void put(long count, size_t size) { REPEAT_ON_RANK_0(gex_RMA_PutBlocking(team, 1, remote, local, size, 0)); }

void get(long count, size_t size) { REPEAT_ON_RANK_0(gex_RMA_GetBlocking(team, local, 1, remote, size, 0)); }

void put_implicit(long count, size_t size) {
    REPEAT_ON_RANK_0(gex_RMA_PutNBI(team, 1, remote, local, size, GEX_EVENT_DEFER, 0));
    gex_NBI_Wait(GEX_EC_PUT, 0);
}

void get_implicit(long count, size_t size) {
    REPEAT_ON_RANK_0(gex_RMA_GetNBI(team, local, 1, remote, size, 0));
    gex_NBI_Wait(GEX_EC_GET, 0);
}

/* A word of the segment that is far from that of the operation before. */
static size_t scatter(long operation) { return (operation * 2654435761u * 8) % LARGEST; }

void scattered_puts(long count, size_t size) {
    REPEAT_ON_RANK_0(gex_RMA_PutNBI(team, 1, remote + scatter(i), local, size, GEX_EVENT_NOW, 0));
    gex_NBI_Wait(GEX_EC_PUT, 0);
}

void scattered_gets(long count, size_t size) {
    REPEAT_ON_RANK_0(gex_RMA_GetNBI(team, local + 8 * i % LARGEST, 1, remote + scatter(i), size, 0));
    gex_NBI_Wait(GEX_EC_GET, 0);
}

void scattered_adds(long count, size_t size) {
    static gex_AD_t domain;
    (void)size;
    if (!domain) gex_AD_Create(&domain, world, GEX_DT_U64, GEX_OP_ADD, 0);
    if (my_rank == 0)
        for (long i = 0; i < count; i++) gex_AD_OpNBI_U64(domain, NULL, 1, partner_segment + scatter(i), GEX_OP_ADD, 1, 0, 0);
    gex_NBI_Wait(GEX_EC_RMW, 0);
}

void fetch_add(long count, size_t size) {
    static gex_AD_t kept;
    (void)size;
    if (!kept) gex_AD_Create(&kept, world, GEX_DT_U64, GEX_OP_FADD, 0);
    gex_AD_t domain = kept;
    char *remote = partner_segment;
    uint64_t old;
    if (my_rank == 0)
        for (long i = 0; i < count; i++)
            gex_Event_Wait(gex_AD_OpNB_U64(domain, &old, 1, remote, GEX_OP_FADD, 1, 0, 0));
}

/* 256 KiB of packed elements, each of `size` bytes, go to every other place. */
void strided_put(long count, size_t size) {
    const ptrdiff_t packed[] = {size}, spread[] = {2 * size};
    const size_t elements[] = {(256 << 10) / size};
    REPEAT_ON_RANK_0(gex_VIS_StridedPutBlocking(team, 1, remote, spread, local, packed, size, elements, 1, 0));
}
