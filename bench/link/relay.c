/* `relay MICROSECONDS COMMAND...` makes the interfaces link1 and link2, and while the command runs
 * passes each packet from one to the other after that delay. Many kernels lack netem, which does this. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CAPACITY = 2048, LARGEST_PACKET = 9000 };

/* Every packet has the same delay, so one queue serves both directions. */
static struct {
    long long due;
    int to, size;
    char bytes[LARGEST_PACKET];
} queue[CAPACITY];

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static struct pollfd open_end(int number) {
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    snprintf(request.ifr_name, sizeof request.ifr_name, "link%d", number);
    int end = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (end < 0 || ioctl(end, TUNSETIFF, &request)) fail("/dev/net/tun");
    return (struct pollfd){.fd = end, .events = POLLIN};
}

int main(int argc, char **argv) {
    if (argc < 3) return fprintf(stderr, "usage: relay MICROSECONDS COMMAND...\n"), 2;
    long long delay = 1000 * atoll(argv[1]);
    struct pollfd watched[3] = {open_end(1), open_end(2)};
    pid_t child = fork();
    if (child == 0) execvp(argv[2], argv + 2);
    if (child <= 0) fail(argv[2]);
    watched[2] = (struct pollfd){.fd = syscall(SYS_pidfd_open, child, 0), .events = POLLIN};
    if (watched[2].fd < 0) fail("pidfd_open");
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
        perror("relay: spinning ranks may add to the delay: SCHED_FIFO");

    for (unsigned long head = 0, tail = 0; !watched[2].revents;) {
        for (; head < tail && queue[head % CAPACITY].due <= now_ns(); head++) {
            /* A packet that an end refuses is lost, as on a real link. */
            if (write(queue[head % CAPACITY].to, queue[head % CAPACITY].bytes, queue[head % CAPACITY].size) < 0) continue;
        }
        long long wait = head < tail ? queue[head % CAPACITY].due - now_ns() : 0;
        struct timespec timeout = {0, wait > 0 ? wait : 0};
        ppoll(watched, 3, head < tail ? &timeout : NULL, NULL);
        for (int end = 0; end < 2; end++)
            for (int size; watched[end].revents && tail - head < CAPACITY; tail++) {
                if ((size = read(watched[end].fd, queue[tail % CAPACITY].bytes, LARGEST_PACKET)) <= 0) break;
                queue[tail % CAPACITY].size = size;
                queue[tail % CAPACITY].due = now_ns() + delay;
                queue[tail % CAPACITY].to = watched[1 - end].fd;
            }
    }
    int status;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
