/* Works out whether the tools' atomics have to be atomic. Included by gasnet_tools.h, before
 * anything that might bring in <pthread.h>. */
#ifndef GASNETI_TOOLS_THREADING_H
#define GASNETI_TOOLS_THREADING_H

/* What the client says, one bit for each answer. GASNET_PAR counts as asking for safety, except
 * that it leaves a client free to do without atomics. */
#ifdef GASNETT_LITE_MODE
#define GASNETI_SAYS_LITE 1
#else
#define GASNETI_SAYS_LITE 0
#endif
#ifdef GASNETT_THREAD_SINGLE
#define GASNETI_SAYS_SINGLE 2
#else
#define GASNETI_SAYS_SINGLE 0
#endif
#if defined(GASNETT_THREAD_SAFE) || (defined(GASNET_PAR) && !GASNETI_SAYS_LITE)
#define GASNETI_SAYS_SAFE 4
#else
#define GASNETI_SAYS_SAFE 0
#endif
#define GASNETI_SAYS (GASNETI_SAYS_LITE | GASNETI_SAYS_SINGLE | GASNETI_SAYS_SAFE)

#if GASNETI_SAYS & (GASNETI_SAYS - 1)
#error "GASNETT_LITE_MODE, GASNETT_THREAD_SINGLE and GASNETT_THREAD_SAFE (or GASNET_PAR) exclude each other"
#endif

/* A client that says nothing is judged by its GASNet mode, or else by whether it uses pthreads. */
#if GASNETI_SAYS
#define GASNETI_TOOLS_MODE GASNETI_SAYS
#elif defined(GASNET_SEQ) || defined(GASNET_PARSYNC)
#define GASNETI_TOOLS_MODE 2
#elif defined(PTHREAD_MUTEX_INITIALIZER) || defined(_REENTRANT) || defined(_THREAD_SAFE)
#define GASNETI_TOOLS_MODE 4
#else
#define GASNETI_TOOLS_MODE 2
#endif

/* The answer, in the names that clients test with #if. */
#undef GASNETT_LITE_MODE
#undef GASNETT_THREAD_SAFE
#undef GASNETT_THREAD_SINGLE
#if GASNETI_TOOLS_MODE == 4
#define GASNETT_THREAD_MODEL PAR
#define GASNETT_THREAD_SAFE 1
#elif GASNETI_TOOLS_MODE == 2
#define GASNETT_THREAD_MODEL SEQ
#define GASNETT_THREAD_SINGLE 1
#else
#define GASNETT_THREAD_MODEL LITE
#define GASNETT_LITE_MODE 1
#endif

/* Even a client with one thread in GASNet may share values with a second: one of its own under
 * GASNET_PARSYNC, or the receive thread under the name ibv. */
#if defined(GASNETT_THREAD_SAFE) || defined(GASNET_PARSYNC) || defined(GASNET_CONDUIT_IBV)
#define GASNETI_MANY_THREADS 1
#else
#define GASNETI_MANY_THREADS 0
#endif

#endif
