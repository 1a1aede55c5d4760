/* The speed of a segment's own memory, which depends on the size of its pages. */
#include "cases.h"

#include <string.h>
#include <sys/mman.h>

/* Rank 0 reads words of its segment at random. Each address depends on the word before, so no read
 * overlaps another. It asks for huge pages first, as Chapel does. */
void random_reads(long count, size_t size) {
    enum { READS = 500000, BATCHES = 5 };
    (void)count;
    if (my_rank == 0) {
        const volatile uint64_t *words = (uint64_t *)my_segment;
        uint64_t state = 0;
        madvise(my_segment, size, MADV_HUGEPAGE);
        memset(my_segment, 1, size);
        for (int batch = 0; batch < BATCHES; batch++) {
            double start = bench_now_ns();
            for (int read = 0; read < READS; read++)
                state = state * 6364136223846793005u + words[(state >> 32) * (size / sizeof *words) >> 32];
            bench_report((bench_now_ns() - start) / READS);
        }
    }
    bench_meet_asleep();
}
