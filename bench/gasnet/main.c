#include "cases.h"

#include <stdlib.h>
#include <string.h>

gex_TM_t world;
gex_Rank_t my_rank, job_size, partner;
char *partner_segment, *source, *sink;

#define TIMED(name) {#name, name, 0}
#define ONCE(name) {#name, name, 1}

static const bench_case_t cases[] = {
    TIMED(short_round_trip), TIMED(medium_round_trip), TIMED(long_round_trip),
    TIMED(short_stream), TIMED(medium_stream), TIMED(long_stream),
    TIMED(answered_streams), TIMED(many_senders), TIMED(empty_poll),
    TIMED(put_word), TIMED(put), TIMED(get), TIMED(put_implicit), TIMED(get_implicit),
    TIMED(fetch_add), TIMED(strided_put),
    TIMED(scattered_puts), TIMED(scattered_gets), TIMED(scattered_adds),
    TIMED(random_updates), TIMED(index_gather), TIMED(socket_round_trip),
    TIMED(barriers), TIMED(reduce_to_all), TIMED(broadcast),
#ifdef GASNET_PAR
    TIMED(threaded_stream), TIMED(threaded_put),
#endif
    ONCE(whole_job), ONCE(memory_use), ONCE(crowded_poll), ONCE(crowded_ring),
    ONCE(blocked_cpu_use), ONCE(wake_up),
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

int main(int argc, char **argv) {
    gex_Client_t client;
    gex_EP_t endpoint;
    gex_Segment_t segment;
    const char *cpus = getenv("BENCH_CPUS");
    if (cpus) bench_confine(atoi(cpus));

    if (gex_Client_Init(&client, &endpoint, &world, "BENCH", &argc, &argv, 0) != GASNET_OK) return 1;
    my_rank = gex_TM_QueryRank(world);
    job_size = gex_TM_QuerySize(world);
    register_handlers(endpoint);
    if (gex_Segment_Attach(&segment, world, LARGEST) != GASNET_OK) return 1;

    /* Only pairs move data, and buffers would count against a large job's memory. */
    if (job_size == 2) {
        void *address;
        partner = 1 - my_rank;
        gex_Event_Wait(gex_EP_QueryBoundSegmentNB(world, partner, &address, NULL, NULL, 0));
        partner_segment = address;
        source = touched_buffer();
        sink = touched_buffer();
        memset(gex_Segment_QueryAddr(segment), 0, LARGEST);
    }

    bench_main(argc, argv, my_rank, job_size, poll_once, cases, sizeof cases / sizeof *cases);
    barrier();
    gasnet_exit(0);
}
