/* GASNet-1, with all of GASNet-EX and the tools. */
#ifndef _GASNET_H
#define _GASNET_H
#define _INCLUDED_GASNET_H

#include <gasnetex.h>

#include <gasnet_tools.h>

#include "gasnet/legacy.h"
#include "gasnet/legacy_rma.h"

#define GASNET_SPEC_VERSION_MAJOR GASNETI_SPEC_VERSION_MAJOR
#define GASNET_SPEC_VERSION_MINOR GASNETI_SPEC_VERSION_MINOR
#define GASNET_VERSION GASNET_SPEC_VERSION_MAJOR

typedef gex_Rank_t gasnet_node_t;
typedef gex_Token_t gasnet_token_t;
typedef gex_AM_Index_t gasnet_handler_t;
typedef gex_AM_Arg_t gasnet_handlerarg_t;
typedef gex_Event_t gasnet_handle_t;
typedef gex_HSL_t gasnet_hsl_t;
typedef gex_RMA_Value_t gasnet_register_value_t;
typedef struct {
    void *addr;
    size_t len;
} gasnet_memvec_t;

#define SIZEOF_GASNET_REGISTER_VALUE_T SIZEOF_GEX_RMA_VALUE_T
#define GASNET_INVALID_HANDLE GEX_EVENT_INVALID

#define gasnet_AMMaxArgs() ((size_t)gex_AM_MaxArgs())
#define gasnet_AMMaxMedium() gex_AM_LUBRequestMedium()
#define gasnet_AMMaxLongRequest() gex_AM_LUBRequestLong()
#define gasnet_AMMaxLongReply() gex_AM_LUBReplyLong()

/* The forms that take the argument count as an argument. The preprocessor counts for itself, and
 * `0 && count` takes the place of the flags. */
#define gasnet_AMRequestShort(node, handler, ...) \
    gex_AM_RequestShort(gasneti_world_team(), node, handler, 0 && __VA_ARGS__)
#define gasnet_AMRequestMedium(node, handler, src, nbytes, ...) \
    gex_AM_RequestMedium(gasneti_world_team(), node, handler, src, nbytes, GEX_EVENT_NOW, 0 && __VA_ARGS__)
#define gasnet_AMRequestLong(node, handler, src, nbytes, dest, ...) \
    gex_AM_RequestLong(gasneti_world_team(), node, handler, src, nbytes, dest, GEX_EVENT_NOW, 0 && __VA_ARGS__)
#define gasnet_AMRequestLongAsync gasnet_AMRequestLong
#define gasnet_AMReplyShort(token, handler, ...) gex_AM_ReplyShort(token, handler, 0 && __VA_ARGS__)
#define gasnet_AMReplyMedium(token, handler, src, nbytes, ...) \
    gex_AM_ReplyMedium(token, handler, src, nbytes, GEX_EVENT_NOW, 0 && __VA_ARGS__)
#define gasnet_AMReplyLong(token, handler, src, nbytes, dest, ...) \
    gex_AM_ReplyLong(token, handler, src, nbytes, dest, GEX_EVENT_NOW, 0 && __VA_ARGS__)

static __inline__ gex_TM_t gasneti_world_team(void) {
    gex_TM_t gasneti_team;
    gasnet_QueryGexObjects(NULL, NULL, &gasneti_team, NULL);
    return gasneti_team;
}

#define GASNET_HSL_INITIALIZER GEX_HSL_INITIALIZER
#define gasnet_hsl_init gex_HSL_Init
#define gasnet_hsl_destroy gex_HSL_Destroy
#define gasnet_hsl_lock gex_HSL_Lock
#define gasnet_hsl_unlock gex_HSL_Unlock
#define gasnet_hsl_trylock gex_HSL_Trylock

/* Handlers never interrupt a thread, so there is nothing to hold off. */
#define gasnet_hold_interrupts() ((void)0)
#define gasnet_resume_interrupts() ((void)0)

/* In line where they can be, as their GASNet-EX counterparts are. */
GASNETT_INLINE(gasneti_legacy_put)
void gasneti_legacy_put(gasnet_node_t _node, void *_dest, const void *_source, size_t _nbytes) {
    if (!gasneti_try_put(_node, _dest, _source, _nbytes)) gasnet_put(_node, _dest, _source, _nbytes);
}

GASNETT_INLINE(gasneti_legacy_get)
void gasneti_legacy_get(void *_dest, gasnet_node_t _node, const void *_source, size_t _nbytes) {
    if (!gasneti_try_get(_dest, _node, _source, _nbytes)) gasnet_get(_dest, _node, _source, _nbytes);
}

#ifdef __OPTIMIZE__
#define gasnet_put(...) gasneti_legacy_put(__VA_ARGS__)
#define gasnet_get(...) gasneti_legacy_get(__VA_ARGS__)
#endif

/* No alignment is assumed, so these bulk forms are the plain ones. */
#define gasnet_put_bulk gasnet_put
#define gasnet_get_bulk gasnet_get
#define gasnet_get_nb_bulk gasnet_get_nb
#define gasnet_get_nbi_bulk gasnet_get_nbi

#define gasnet_wait_syncnb gex_Event_Wait
#define gasnet_wait_syncnb_some(handles, count) gex_Event_WaitSome(handles, count, 0)
#define gasnet_wait_syncnb_all(handles, count) gex_Event_WaitAll(handles, count, 0)
#define gasnet_try_syncnb_nopoll gex_Event_Test
#define gasnet_try_syncnb_some_nopoll(handles, count) gex_Event_TestSome(handles, count, 0)
#define gasnet_try_syncnb_all_nopoll(handles, count) gex_Event_TestAll(handles, count, 0)
#define gasnet_try_syncnb(handle) (gasnet_AMPoll(), gex_Event_Test(handle))
#define gasnet_try_syncnb_some(handles, count) (gasnet_AMPoll(), gex_Event_TestSome(handles, count, 0))
#define gasnet_try_syncnb_all(handles, count) (gasnet_AMPoll(), gex_Event_TestAll(handles, count, 0))

#define gasnet_wait_syncnbi_gets() gex_NBI_Wait(GEX_EC_GET, 0)
#define gasnet_wait_syncnbi_puts() gex_NBI_Wait(GEX_EC_PUT, 0)
#define gasnet_wait_syncnbi_all() gex_NBI_Wait(GEX_EC_ALL, 0)
#define gasnet_try_syncnbi_gets() (gasnet_AMPoll(), gex_NBI_Test(GEX_EC_GET, 0))
#define gasnet_try_syncnbi_puts() (gasnet_AMPoll(), gex_NBI_Test(GEX_EC_PUT, 0))
#define gasnet_try_syncnbi_all() (gasnet_AMPoll(), gex_NBI_Test(GEX_EC_ALL, 0))
#define gasnet_begin_nbi_accessregion() gex_NBI_BeginAccessRegion(0)
#define gasnet_end_nbi_accessregion() gex_NBI_EndAccessRegion(0)

#endif
