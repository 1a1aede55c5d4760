/* A running sum passes along the threads. Each hands it on with a signalling put, which delivers the
 * data and the news of its arrival together.
 *
 *     upcc pipeline.upc -o pipeline && upcrun -n 4 pipeline */
#include <stdio.h>
#include <upc.h>

#define BLOCK 100

shared [BLOCK] long numbers[BLOCK * THREADS];
shared long inbox[THREADS];
bupc_sem_t *shared arrived[THREADS];

int main(void) {
    int next = (MYTHREAD + 1) % THREADS;
    long sum = 0;

    arrived[MYTHREAD] = bupc_sem_alloc(BUPC_SEM_BOOLEAN | BUPC_SEM_SPRODUCER);
    upc_forall (int i = 0; i < BLOCK * THREADS; i++; &numbers[i]) numbers[i] = i + 1;
    upc_barrier;

    if (MYTHREAD > 0) {
        bupc_sem_wait(arrived[MYTHREAD]);
        sum = inbox[MYTHREAD];
    }
    upc_forall (int i = 0; i < BLOCK * THREADS; i++; &numbers[i]) sum += numbers[i];
    bupc_memput_signal(&inbox[next], &sum, sizeof sum, arrived[next], 1);

    if (MYTHREAD == 0) {
        bupc_sem_wait(arrived[0]);
        printf("UPC: %d threads add 1 to %d and get %ld\n", THREADS, BLOCK * THREADS, inbox[0]);
    }
    return 0;
}
