/* What the parts of the GASNet benchmark share. It uses the public API only, so that the same
 * source builds against any GASNet. */
#ifndef BENCH_CASES_H
#define BENCH_CASES_H

#include <gasnetex.h>

#include "harness.h"

enum { LARGEST = 4 << 20 };

extern gex_TM_t world;
extern gex_Rank_t my_rank, job_size;
extern char *my_segment;
/* The other rank of a pair, and the start of its segment. */
extern gex_Rank_t partner;
extern char *partner_segment;
/* Two private buffers of LARGEST bytes. */
extern char *source, *sink;

void register_handlers(gex_EP_t endpoint);
void barrier(void);
/* Sends one Short, and waits until `count` more have arrived. */
void send_short(gex_Rank_t rank);
void await_requests(long count);
/* With more ranks than CPUs, a GASNet program is expected to ask for this. */
void yield_if_crowded(void);

typedef void case_t(long count, size_t size);
case_t short_round_trip, medium_round_trip, long_round_trip, short_stream, medium_stream, long_stream,
    answered_streams, many_senders, empty_poll;
case_t put_word, put, get, put_implicit, get_implicit, fetch_add, strided_put;
case_t scattered_puts, scattered_gets, scattered_adds, random_updates, index_gather, socket_round_trip;
case_t barriers, reduce_to_all, broadcast;
case_t whole_job, memory_use, crowded_poll, crowded_ring, blocked_cpu_use, wake_up, end_by_exit, end_by_kill,
    end_by_launcher_death;
case_t futex_wake_up, polite_round_trip, random_reads;
case_t threaded_stream, threaded_put;

#endif
