/* The limit for a round trip over TCP: two bare sockets on loopback that spin, with no library. */
#include "cases.h"

#include <arpa/inet.h>
#include <gasnet_coll.h>
#include <netinet/tcp.h>
#include <unistd.h>

static void check(int succeeded) {
    if (!succeeded) gasnet_exit(1);
}

static int connect_pair(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int end = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    if (my_rank == 0)
        check(!bind(end, (void *)&address, size) && !listen(end, 1) && !getsockname(end, (void *)&address, &size));
    gex_Event_Wait(gex_Coll_BroadcastNB(world, 0, &address, &address, sizeof address, 0));
    if (my_rank == 1) check(!connect(end, (void *)&address, size));
    barrier();
    if (my_rank == 0) end = accept(end, NULL, NULL);
    check(!setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes));
    barrier();
    return end;
}

void socket_round_trip(long count, size_t size) {
    static int end;
    if (!end) end = connect_pair();
    for (long i = 0; i < count; i++) {
        if (my_rank == 0) check(write(end, source, size) == (ssize_t)size);
        for (ssize_t left = size, got; left > 0; left -= MAX(got, 0)) got = recv(end, sink, left, MSG_DONTWAIT);
        if (my_rank == 1) check(write(end, source, size) == (ssize_t)size);
    }
}
