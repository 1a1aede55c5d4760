/* GASNet tools: timers, atomics, locks, environment parsing and backtraces. None of it needs a job.
 *
 * Compile with -DGASNETT_THREAD_SAFE if threads share gasnett_atomic_* values, with
 * -DGASNETT_THREAD_SINGLE if they do not, or with -DGASNETT_LITE_MODE to do without atomics, locks
 * and <pthread.h>. */
#ifndef _GASNET_TOOLS_H
#define _GASNET_TOOLS_H
#define _INCLUDED_GASNET_TOOLS_H

#include "gasnet/tools_threading.h"

#include <gasnet_basic.h>

#include "gasnet/tools.h"

/* The machine. */
#define GASNETT_CACHE_LINE_BYTES GASNETI_CACHE_LINE_BYTES
#define GASNETT_MAX_THREADS GASNETI_MAX_THREADS
#define GASNETT_PAGESHIFT GASNETI_PAGESHIFT
#define GASNETT_PAGESIZE GASNET_PAGESIZE
#define GASNETT_SET_AFFINITY_SUPPORT 1
#define GASNETT_SYSTEM_TUPLE GASNETI_SYSTEM_TUPLE

/* The library. gasnet_config.h holds the numbers, because build scripts look for them there. */
#define GASNETT_CONFIGURE_ARGS GASNETI_CONFIGURE_ARGS
#define GASNETT_RELEASE_VERSION_MAJOR GASNET_RELEASE_VERSION_MAJOR
#define GASNETT_RELEASE_VERSION_MINOR GASNET_RELEASE_VERSION_MINOR
#define GASNETT_RELEASE_VERSION_PATCH GASNET_RELEASE_VERSION_PATCH
#define GASNETT_SPEC_VERSION_MAJOR GASNETI_TOOLS_SPEC_VERSION_MAJOR
#define GASNETT_SPEC_VERSION_MINOR GASNETI_TOOLS_SPEC_VERSION_MINOR
#define GASNETT_CONFIG_STRING                                                      \
  "RELEASE=" _STRINGIFY(GASNETI_RELEASE_VERSION)                                   \
  ",SPEC=" _STRINGIFY(GASNETT_SPEC_VERSION_MAJOR) "." _STRINGIFY(GASNETT_SPEC_VERSION_MINOR) \
  ",PTR=64bit,nodebug," _STRINGIFY(GASNETT_THREAD_MODEL) ",gasnet-rs"

/* A tick is a nanosecond of the monotonic clock. */
typedef uint64_t gasnett_tick_t;
#define GASNETT_TICK_MIN ((gasnett_tick_t)0)
#define GASNETT_TICK_MAX ((gasnett_tick_t)-1)
#define gasnett_ticks_to_ns(ticks) ((uint64_t)(ticks))
#define gasnett_ticks_to_us(ticks) (gasnett_ticks_to_ns(ticks) / 1000)

#if GASNETI_MANY_THREADS
#define gasnett_weak_wmb() gasnett_local_wmb()
#define gasnett_weak_rmb() gasnett_local_rmb()
#define gasnett_weak_mb() gasnett_local_mb()
#else
#define gasnett_weak_wmb() gasnett_compiler_fence()
#define gasnett_weak_rmb() gasnett_compiler_fence()
#define gasnett_weak_mb() gasnett_compiler_fence()
#endif

#define gasnett_isLittleEndian() (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)

/* A new string that names the current function, file and line. */
#define gasnett_current_loc gasneti_describe_location(__func__, __FILE__, __LINE__)

/* Sets the volatile int *flag, and waits until a debugger clears it or SIGCONT arrives. */
#define gasnett_freezeForDebuggerNow(flag, flag_name) gasneti_freeze((int *)(flag), flag_name)

/* Print a message, with or without the place of the call, and end the job. */
#define gasnett_fatalerror(...) gasneti_fatalerror_at(__func__, __FILE__, __LINE__, __VA_ARGS__)
#define gasnett_fatalerror_nopos(...) gasneti_fatalerror_at(NULL, NULL, 0, __VA_ARGS__)

GASNETT_BEGIN_EXTERNC

GASNETT_FORMAT_PRINTF(, 4, 5,
                      void gasneti_fatalerror_at(const char *_function, const char *_file, int _line,
                                                 const char *_format, ...) GASNETT_NORETURN);

/* A client that defines this variable adds its own way to print a backtrace. */
extern __attribute__((__visibility__("default"))) gasnett_backtrace_type_t gasnett_backtrace_user;

/* Called on every fatal error. It prints a backtrace if GASNET_BACKTRACE is
 * set; a client may point it at a function of its own. */
extern int (*gasnett_print_backtrace_ifenabled)(int _fd);

GASNETT_END_EXTERNC

#include "gasnet/tools_aliases.h"

#include <gasnet_trace.h>
#ifndef GASNETT_LITE_MODE
#include <gasnet_atomicops.h>
#include <gasnet_threads.h>
#endif

#endif
