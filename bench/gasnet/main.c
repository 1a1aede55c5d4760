#include "cases.h"

#include <gasnet_coll.h>
#include <stdlib.h>
#include <string.h>

gex_TM_t world;
gex_Rank_t my_rank, job_size, partner;
char *my_segment, *partner_segment, *source, *sink;

#define TIMED(name) {#name, name, 0}
#define ONCE(name) {#name, name, 1}

static const bench_case_t cases[] = {
    TIMED(short_round_trip), TIMED(medium_round_trip), TIMED(long_round_trip),
    TIMED(short_stream), TIMED(medium_stream), TIMED(long_stream),
    TIMED(answered_streams), TIMED(many_senders), TIMED(empty_poll), TIMED(polite_round_trip),
    TIMED(put_word), TIMED(put), TIMED(get), TIMED(put_implicit), TIMED(get_implicit),
    TIMED(fetch_add), TIMED(strided_put),
    TIMED(scattered_puts), TIMED(scattered_gets), TIMED(scattered_adds),
    TIMED(random_updates), TIMED(index_gather), TIMED(socket_round_trip),
    TIMED(barriers), TIMED(reduce_to_all), TIMED(broadcast),
#ifdef GASNET_PAR
    TIMED(threaded_stream), TIMED(threaded_put),
#endif
    ONCE(whole_job), ONCE(memory_use), ONCE(crowded_poll), ONCE(crowded_ring),
    ONCE(blocked_cpu_use), ONCE(wake_up), ONCE(futex_wake_up), ONCE(random_reads),
    ONCE(end_by_exit), ONCE(end_by_kill), ONCE(end_by_launcher_death),
};

void barrier(void) { gex_Event_Wait(gex_Coll_BarrierNB(world, 0)); }

void yield_if_crowded(void) {
    if ((int)job_size > bench_cpus()) gasnet_set_waitmode(GASNET_WAIT_SPINBLOCK);
}

static void poll_once(void) { gasnet_AMPoll(); }

static char *touched_buffer(void) {
    char *buffer = aligned_alloc(4096, LARGEST);
    if (!buffer) abort();
    return memset(buffer, 1, LARGEST);
}

#ifdef GASNET_SEGMENT_EVERYTHING
/* A piece of the heap plays the segment. */
static void make_segment(size_t size) {
    my_segment = aligned_alloc(4096, size);
    if (!my_segment) abort();
}

static char *partners_segment(void) {
    char *starts[2];
    for (gex_Rank_t root = 0; root < 2; root++)
        gex_Event_Wait(gex_Coll_BroadcastNB(world, root, &starts[root], &my_segment, sizeof my_segment, 0));
    return starts[partner];
}
#else
static void make_segment(size_t size) {
    gex_Segment_t segment;
    if (gex_Segment_Attach(&segment, world, size) != GASNET_OK) gasnet_exit(1);
    my_segment = gex_Segment_QueryAddr(segment);
}

static char *partners_segment(void) {
    void *address;
    gex_Event_Wait(gex_EP_QueryBoundSegmentNB(world, partner, &address, NULL, NULL, 0));
    return address;
}
#endif

/* The segment has room for the size of every case on the command line. */
static size_t segment_size(int argc, char **argv) {
    size_t size = LARGEST;
    for (int arg = 4; arg < argc; arg++) {
        const char *colon = strchr(argv[arg], ':');
        if (colon) size = MAX(size, strtoul(colon + 1, NULL, 10));
    }
    return size;
}

int main(int argc, char **argv) {
    gex_Client_t client;
    gex_EP_t endpoint;
    const char *cpus = getenv("BENCH_CPUS");
    if (cpus) bench_confine(atoi(cpus));

    if (gex_Client_Init(&client, &endpoint, &world, "BENCH", &argc, &argv, 0) != GASNET_OK) return 1;
    my_rank = gex_TM_QueryRank(world);
    job_size = gex_TM_QuerySize(world);
    register_handlers(endpoint);
    make_segment(segment_size(argc, argv));

    /* Only pairs move data, and buffers would count against a large job's memory. */
    if (job_size == 2) {
        partner = 1 - my_rank;
        partner_segment = partners_segment();
        source = touched_buffer();
        sink = touched_buffer();
        memset(my_segment, 0, LARGEST);
    }

    bench_main(argc, argv, my_rank, job_size, poll_once, cases, sizeof cases / sizeof *cases);
    barrier();
    gasnet_exit(0);
}
