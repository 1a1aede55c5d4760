/* Tagged messages. Plain MPI, so that the system's MPI can run it too. */
#include "harness.h"

#include <mpi.h>
#include <stdlib.h>

enum { WANTED = 0 };

static int rank;

static void pingpong(long count, size_t size) {
    static char payload[1 << 20];
    int peer = 1 - rank, bytes = (int)(size < sizeof payload ? size : sizeof payload);
    for (long i = 0; i < count; i++) {
        if (rank == 0) MPI_Send(payload, bytes, MPI_BYTE, peer, WANTED, MPI_COMM_WORLD);
        MPI_Recv(payload, bytes, MPI_BYTE, peer, WANTED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        bench_read(payload, (size_t)bytes);
        if (rank == 1) MPI_Send(payload, bytes, MPI_BYTE, peer, WANTED, MPI_COMM_WORLD);
    }
}

static void pass(int tag) {
    long value = tag;
    if (rank == 1) MPI_Send(&value, 1, MPI_LONG, 0, tag, MPI_COMM_WORLD);
    else MPI_Recv(&value, 1, MPI_LONG, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Only the receives are timed, and all their messages have arrived, so the time is that of
 * matching. Ahead of them wait `size` others, each with a tag of its own. */
static void receive_behind(long count, size_t size) {
    int others = (int)size, last = others + 1;
    if (rank == 1) {
        for (int tag = 1; tag <= others; tag++) pass(tag);
        for (long i = 0; i < count; i++) pass(WANTED);
    }
    pass(last);
    if (rank == 0) {
        bench_restart_clock();
        for (long i = 0; i < count; i++) pass(WANTED);
        bench_stop_clock();
        for (int tag = 1; tag <= others; tag++) pass(tag);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    static const bench_case_t cases[] = {{"pingpong", pingpong, 0}, {"receive_behind", receive_behind, 0}};
    int ranks;
    /* A whole batch waits in the backlog, however long the driver makes it. */
    setenv("GASNET_TAGGED_BACKLOG", "16GB", 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    bench_main(argc, argv, rank, ranks, NULL, cases, sizeof cases / sizeof cases[0]);
    return MPI_Finalize();
}
