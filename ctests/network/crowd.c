/* Many threads send requests that never poll, for as long as one thread's polls are collecting the
 * replies. The senders stop only when enough have come, so polls that starve make the job hang. */
#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>

enum { REQUEST = 200, REPLY, THREADS = 64, WANTED = 20000 };
static atomic_int sent, replies, is_over;

static void on_request(gex_Token_t token) { gex_AM_ReplyShort0(token, REPLY, 0); }

static void on_reply(gex_Token_t token) {
    (void)token;
    replies++;
}

static void *send_until_over(void *unused) {
    while (!is_over) {
        if (gex_AM_RequestShort0(world, 1, REQUEST, GEX_FLAG_IMMEDIATE) == 0) sent++;
        else sched_yield();
    }
    return unused;
}

int main(int argc, char **argv) {
    gex_AM_Entry_t handlers[] = {
        {REQUEST, (gex_AM_Fn_t)on_request, GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_SHORT, 0, NULL, NULL},
        {REPLY, (gex_AM_Fn_t)on_reply, GEX_FLAG_AM_REPLY | GEX_FLAG_AM_SHORT, 0, NULL, NULL},
    };
    start(&argc, &argv, handlers, COUNT_OF(handlers), 0);
    if (my_rank == 0) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, send_until_over, NULL) == 0);
        GASNET_BLOCKUNTIL(replies >= WANTED);
        is_over = 1;
        for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
        GASNET_BLOCKUNTIL(replies == sent);
    }
    return finish();
}
