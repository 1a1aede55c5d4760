/* A message goes once round the ranks, and each adds its own number to it. */
#include <gasnetex.h>

#include <stdio.h>

enum { ON_BATON = GEX_AM_INDEX_BASE };

static volatile int have_baton;
static int total;

static void on_baton(gex_Token_t token, gex_AM_Arg_t sum) {
    (void)token;
    total = sum;
    have_baton = 1;
}

int main(int argc, char **argv) {
    gex_Client_t client;
    gex_EP_t endpoint;
    gex_TM_t team;
    gex_AM_Entry_t handlers[] = {
        {ON_BATON, (gex_AM_Fn_t)on_baton, GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_SHORT, 1, NULL, "on_baton"},
    };
    gex_Client_Init(&client, &endpoint, &team, "RING", &argc, &argv, 0);
    gex_EP_RegisterHandlers(endpoint, handlers, 1);
    /* Nobody may send until everybody has registered. */
    gex_Event_Wait(gex_Coll_BarrierNB(team, 0));

    gex_Rank_t me = gex_TM_QueryRank(team), size = gex_TM_QuerySize(team);
    if (me != 0) GASNET_BLOCKUNTIL(have_baton);
    printf("rank %u of %u passes on %d\n", me, size, total + (int)me);
    gex_AM_RequestShort1(team, (me + 1) % size, ON_BATON, 0, total + me);
    if (me == 0) {
        GASNET_BLOCKUNTIL(have_baton);
        printf("the ranks add up to %d\n", total);
    }

    gex_Event_Wait(gex_Coll_BarrierNB(team, 0));
    return 0;
}
