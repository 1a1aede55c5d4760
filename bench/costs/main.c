/* The hot paths, one at a time, for callgrind to count. The ranks take turns, so that none ever
 * waits inside a counted stretch and the counts do not depend on timing. */
#include <gasnetex.h>
#include <gasnet_ratomic.h>

#include <valgrind/callgrind.h>

#include "harness.h"

/* Few enough that no queue fills. The driver divides by this, which each label carries. */
#define OPERATIONS 16
enum { WARM_UPS = 40, COUNT = GEX_AM_INDEX_BASE, COUNT_PAYLOAD, ANSWER };

static gex_TM_t world;
static gex_AD_t domain;
static char *remote;
static uint64_t buffer[128];
static long arrived;
static int my_rank, counting;

static void on_count(gex_Token_t token) { (void)token, arrived++; }

static void on_count_payload(gex_Token_t token, void *payload, size_t size) {
    (void)token, (void)payload, (void)size, arrived++;
}

static void on_answer(gex_Token_t token) {
    gex_AM_ReplyShort0(token, COUNT, 0);
    arrived++;
}

#define TURN(rank, name, count, work)                                                  \
    do {                                                                               \
        if (my_rank == rank) {                                                         \
            CALLGRIND_ZERO_STATS;                                                      \
            work;                                                                      \
            if (counting) CALLGRIND_DUMP_STATS_AT("cost " name " " _STRINGIFY(count)); \
        }                                                                              \
        bench_meet();                                                                  \
    } while (0)
#define CALLS(name, call) TURN(0, name, OPERATIONS, for (int i = 0; i < OPERATIONS; i++) call)
#define RECEIPTS(rank, name) TURN(rank, name, OPERATIONS, for (arrived = 0; arrived < OPERATIONS;) gasnet_AMPoll())

static void every_path(void) {
    CALLS("send_short", gex_AM_RequestShort0(world, 1, COUNT, 0));
    RECEIPTS(1, "receive_short");
    CALLS("send_medium_32", gex_AM_RequestMedium0(world, 1, COUNT_PAYLOAD, buffer, 32, GEX_EVENT_NOW, 0));
    RECEIPTS(1, "receive_medium_32");
    CALLS("send_medium_1024", gex_AM_RequestMedium0(world, 1, COUNT_PAYLOAD, buffer, 1024, GEX_EVENT_NOW, 0));
    RECEIPTS(1, "receive_medium_1024");
    CALLS("send_long_8", gex_AM_RequestLong0(world, 1, COUNT_PAYLOAD, buffer, 8, remote, GEX_EVENT_NOW, 0));
    RECEIPTS(1, "receive_long_8");
    CALLS("send_question", gex_AM_RequestShort0(world, 1, ANSWER, 0));
    RECEIPTS(1, "receive_and_reply");
    RECEIPTS(0, "receive_reply");
    /* The receipts above share one poll. This one pays for a whole poll, as in a ping-pong. */
    if (my_rank == 0) gex_AM_RequestShort0(world, 1, COUNT, 0);
    arrived = 0;
    bench_meet();
    TURN(1, "receive_lone_short", 1, GASNET_BLOCKUNTIL(arrived));
    CALLS("empty_poll", gasnet_AMPoll());
    CALLS("put_8", gex_RMA_PutBlocking(world, 1, remote, buffer, 8, 0));
    CALLS("get_8", gex_RMA_GetBlocking(world, buffer, 1, remote, 8, 0));
    CALLS("put_implicit_8", gex_RMA_PutNBI(world, 1, remote, buffer, 8, GEX_EVENT_DEFER, 0));
    CALLS("fetch_add", gex_Event_Wait(gex_AD_OpNB_U64(domain, buffer, 1, remote, GEX_OP_FADD, 1, 0, 0)));
}

static void costs(long count, size_t size) {
    (void)count, (void)size;
    bench_meet();
    for (int round = 0; round <= WARM_UPS; round++) {
        counting = round == WARM_UPS;
        every_path();
    }
}

int main(int argc, char **argv) {
    static const bench_case_t cases[] = {{"costs", costs, 1}};
    gex_AM_Entry_t handlers[] = {
        {COUNT, (gex_AM_Fn_t)on_count, GEX_FLAG_AM_REQREP | GEX_FLAG_AM_SHORT, 0, NULL, NULL},
        {COUNT_PAYLOAD, (gex_AM_Fn_t)on_count_payload, GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_MEDLONG, 0, NULL, NULL},
        {ANSWER, (gex_AM_Fn_t)on_answer, GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_SHORT, 0, NULL, NULL},
    };
    gex_Client_t client;
    gex_EP_t endpoint;
    gex_Segment_t segment;
    void *address;

    if (gex_Client_Init(&client, &endpoint, &world, "COSTS", &argc, &argv, 0) != GASNET_OK ||
        gex_EP_RegisterHandlers(endpoint, handlers, sizeof handlers / sizeof *handlers) != GASNET_OK ||
        gex_Segment_Attach(&segment, world, GASNET_PAGESIZE) != GASNET_OK)
        return 1;
    my_rank = gex_TM_QueryRank(world);
    gex_Event_Wait(gex_EP_QueryBoundSegmentNB(world, 1, &address, NULL, NULL, 0));
    remote = address;
    gex_AD_Create(&domain, world, GEX_DT_U64, GEX_OP_FADD, 0);
    gex_Event_Wait(gex_Coll_BarrierNB(world, 0));

    bench_main(argc, argv, my_rank, 2, NULL, cases, 1);
    gex_Event_Wait(gex_Coll_BarrierNB(world, 0));
    return 0;
}
