/* Litmus tests of UPC's memory model, for each form of strict access. The argument is the number of trials.
 * A correct program never shows a forbidden outcome, so more trials only make a fault likelier to show. */
#include <sched.h>
#include <upc_atomic.h>

#include "check.h"

#define MOST_TRIALS 20000

typedef struct {
    int plain, row[2];
    unsigned bits : 3;
    shared char *pointer;
    char rest_of_line[96];
} cell_t;
typedef shared [] cell_t *cell_ptr_t;
#define STRICT(cell) ((strict shared [] cell_t *)(cell))

static shared char target[THREADS];
static shared [] cell_t *shared owned[THREADS];
static upc_atomicdomain_t *domain;
static upc_lock_t *own_lock;
static int trials;

/* In each form `cell` is reached by a strict access, and `earlier` is written just before, by a relaxed one. */
#define EARLIER (earlier->plain = 1)
#define READ(name, code) static int name(cell_ptr_t cell, cell_ptr_t earlier) { code; }
READ(read_scalar, EARLIER; return STRICT(cell)->plain)
READ(read_whole, EARLIER; cell_t copy = *STRICT(cell); return copy.plain)
READ(read_element, EARLIER; return STRICT(cell)->row[1])
READ(read_bits, EARLIER; return STRICT(cell)->bits)
READ(read_by_increment, EARLIER; return STRICT(cell)->plain++)
READ(read_by_decrement, EARLIER; return --STRICT(cell)->plain + 1)
READ(read_by_addition, EARLIER; return (STRICT(cell)->plain += 2) - 2)
READ(read_by_operand, return (STRICT(cell)->plain |= (EARLIER, 2)) & 1)
READ(read_by_bits, EARLIER; return STRICT(cell)->bits++)
READ(read_by_pointer_step, EARLIER; return STRICT(cell)->pointer++ != target)
READ(read_after_subscript, return STRICT(cell)->row[EARLIER])
READ(read_through_choice, EARLIER; return (trials ? cell : STRICT(cell))->plain)
READ(read_by_pragma, EARLIER; { _Pragma("upc strict") return cell->plain; })
READ(read_after_fence, EARLIER; upc_fence; int value = cell->plain; upc_fence; return value)
READ(read_after_lock, EARLIER; upc_lock(own_lock); int value = cell->plain; upc_unlock(own_lock); return value)
READ(read_atomically, int value; EARLIER; upc_atomic_strict(domain, &value, UPC_GET, &cell->plain, 0, 0); return value)

#define WRITE(name, code) static void name(cell_ptr_t cell) { code; }
WRITE(write_scalar, STRICT(cell)->plain = 1)
WRITE(write_whole, cell_t one = {.plain = 1}; *STRICT(cell) = one)
WRITE(write_element, STRICT(cell)->row[1] = 1)
WRITE(write_bits, STRICT(cell)->bits = 1)
WRITE(write_by_increment, STRICT(cell)->plain++)
WRITE(write_by_addition, STRICT(cell)->plain += 1)
WRITE(write_pointer, STRICT(cell)->pointer = target + 1)
WRITE(write_by_pragma, _Pragma("upc strict") cell->plain = 1)
WRITE(write_atomically, int one = 1; upc_atomic_strict(domain, 0, UPC_SET, &cell->plain, &one, 0))

/* Each reader is paired with a writer of the same member. One that also writes cannot be polled with. */
#define FORM(read, write, only_reads) {#read " and " #write, read, write, only_reads}
static const struct form {
    const char *name;
    int (*read)(cell_ptr_t, cell_ptr_t);
    void (*write)(cell_ptr_t);
    int only_reads;
} forms[] = {
    FORM(read_scalar, write_scalar, 1),          FORM(read_whole, write_whole, 1),
    FORM(read_element, write_element, 1),        FORM(read_bits, write_bits, 1),
    FORM(read_by_increment, write_scalar, 0),    FORM(read_by_decrement, write_scalar, 0),
    FORM(read_by_addition, write_scalar, 0),     FORM(read_by_operand, write_scalar, 0),
    FORM(read_by_bits, write_bits, 0),           FORM(read_by_pointer_step, write_pointer, 0),
    FORM(read_after_subscript, write_element, 1), FORM(read_through_choice, write_by_addition, 1),
    FORM(read_by_pragma, write_by_pragma, 1),    FORM(read_after_fence, write_by_increment, 1),
    FORM(read_after_lock, write_scalar, 1),      FORM(read_atomically, write_atomically, 1),
};

static strict shared [32] int arrived[32 * THREADS];
static shared [] char was_seen[2][MOST_TRIALS];

static void start_afresh(void) {
    cell_t *mine = (cell_t *)owned[MYTHREAD];
    upc_barrier;
    for (int at = 0; at < 2 * trials; at++) mine[at] = (cell_t){.pointer = target};
    arrived[32 * MYTHREAD] = 0;
    upc_barrier;
}

/* Keeps the two threads close enough to race, but not at the price of waiting for one that has no processor. */
static void meet(int trial, int patience) {
    arrived[32 * MYTHREAD] = trial + 1;
    while (patience-- > 0 && arrived[32 * NEXT] <= trial) continue;
}

static void expect_none(int forbidden, const char *test, const struct form *form) {
    if (forbidden) fprintf(stderr, "%s, %s: %d forbidden outcomes in %d trials\n", test, form->name, forbidden, trials);
    CHECK(!forbidden);
}

/* Thread 0 writes a and reads b. Thread 1 writes b and reads a. They cannot both miss the other's write.
 * Only the accesses to b are strict, so each form alone has to do the ordering. */
static void store_buffering(const struct form *form, cell_ptr_t a, cell_ptr_t b) {
    static char seen[MOST_TRIALS];
    int forbidden = 0, patience = trials > 100 ? 1000 : 3;
    start_afresh();
    for (int trial = 0; trial < trials; trial++) {
        meet(trial, patience);
        if (MYTHREAD == 0) {
            seen[trial] = form->read(b + trial, a + trial) != 0;
        } else {
            form->write(b + trial);
            seen[trial] = a[trial].plain != 0;
        }
    }
    upc_memput(was_seen[MYTHREAD], seen, (size_t)trials);
    upc_barrier;
    for (int trial = 0; MYTHREAD == 0 && trial < trials; trial++) forbidden += !was_seen[0][trial] && !was_seen[1][trial];
    expect_none(forbidden, "store buffering", form);
}

/* Whoever sees the flag sees the data, even if it has read the data's old value before. */
static void message_passing(const struct form *form, cell_ptr_t data, cell_ptr_t flag) {
    int forbidden = 0;
    start_afresh();
    for (int trial = 0; trial < trials && trial < 20; trial++) {
        if (MYTHREAD == 0) {
            while (arrived[32] <= trial) sched_yield();
            data[trial].row[0] = 7;
            form->write(flag + trial);
        } else {
            CHECK(data[trial].row[0] == 0);
            meet(trial, 0);
            while (!form->read(flag + trial, owned[1] + trials)) sched_yield();
            forbidden += data[trial].row[0] != 7;
        }
    }
    expect_none(forbidden, "message passing", form);
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && THREADS == 2);
    trials = atoi(argv[1]);
    CHECK(trials <= MOST_TRIALS);
    owned[MYTHREAD] = upc_alloc(2 * (size_t)trials * sizeof(cell_t));
    domain = upc_all_atomicdomain_alloc(UPC_INT, UPC_GET | UPC_SET, 0);
    own_lock = upc_global_lock_alloc();
    upc_barrier;
    cell_ptr_t first = owned[0], second = owned[1];
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        /* Over the network it matters whether each write is to the writer's own memory or the reader's. */
        store_buffering(form, first, second);
        store_buffering(form, second, first);
        if (!form->only_reads) continue;
        message_passing(form, first, first + trials);
        message_passing(form, first, second);
        message_passing(form, second, first);
    }
    return passed();
}
