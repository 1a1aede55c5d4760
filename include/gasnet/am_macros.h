/* Active Message limits, and the calls that count their own arguments. Included by gasnetex.h. */
#ifndef GASNETI_AM_MACROS_H
#define GASNETI_AM_MACROS_H

#define GASNET_SUPPORTS_AM_CANCEL 20240418L
#define GASNET_SUPPORTS_AM_COMMIT_V2 20240906L
#define GASNET_SUPPORTS_TI_SRCRANK 1
#define GASNET_SUPPORTS_TI_EP 1
#define GASNET_SUPPORTS_TI_ENTRY 1
#define GASNET_SUPPORTS_TI_IS_REQ 1
#define GASNET_SUPPORTS_TI_IS_LONG 1

/* These speak of peers outside the neighbourhood, if the conduit can have any. */
#ifdef GASNET_CONDUIT_SMP
#define GASNET_NATIVE_NP_ALLOC_REQ_MEDIUM 1
#define GASNET_NATIVE_NP_ALLOC_REP_MEDIUM 1
#endif

#define GEX_AM_SRCDESC_NO_OP ((gex_AM_SrcDesc_t)(uintptr_t)0)

#define gex_AM_MaxArgs() ((unsigned int)GASNETI_MAX_ARGS)
#define gex_AM_LUBRequestMedium() ((size_t)GASNETI_MAX_MEDIUM)
#define gex_AM_LUBReplyMedium() ((size_t)GASNETI_MAX_MEDIUM)
#define gex_AM_LUBRequestLong() ((size_t)GASNETI_MAX_LONG)
#define gex_AM_LUBReplyLong() ((size_t)GASNETI_MAX_LONG)

/* The limits are the same for every peer. Only a Long in a buffer of ours has a lower one. */
#define gex_Token_MaxReplyMedium(token, lc_opt, flags, nargs) \
    (GASNETT_UNUSED_ARGS4(token, lc_opt, flags, nargs), gex_AM_LUBReplyMedium())
#define gex_Token_MaxReplyLong(token, lc_opt, flags, nargs) \
    (GASNETT_UNUSED_ARGS3(token, lc_opt, nargs),            \
     (flags) & GEX_FLAG_AM_PREPARE_LEAST_ALLOC ? gex_AM_LUBReplyMedium() : gex_AM_LUBReplyLong())
#define gex_AM_MaxRequestMedium(tm, rank, lc_opt, flags, nargs) \
    ((void)(tm), gex_Token_MaxReplyMedium(rank, lc_opt, flags, nargs))
#define gex_AM_MaxRequestLong(tm, rank, lc_opt, flags, nargs) \
    ((void)(tm), gex_Token_MaxReplyLong(rank, lc_opt, flags, nargs))
#define gex_AM_MaxReplyMedium gex_AM_MaxRequestMedium
#define gex_AM_MaxReplyLong gex_AM_MaxRequestLong

#define gex_AM_CancelRequestMedium gasneti_AM_Cancel
#define gex_AM_CancelReplyMedium gasneti_AM_Cancel
#define gex_AM_CancelRequestLong gasneti_AM_Cancel
#define gex_AM_CancelReplyLong gasneti_AM_Cancel

/* The number of arguments after the first. Each call below starts its variable part with its last
 * fixed parameter, because C99 allows no empty one. */
#define GASNETI_AM_COUNT(...) \
    GASNETI_AM_PICK(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define GASNETI_AM_PICK(fixed, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count
#define GASNETI_AM_NAME(stem, count, suffix, args) GASNETI_AM_JOIN(stem, count, suffix, args)
#define GASNETI_AM_JOIN(stem, count, suffix, args) stem##count##suffix args
#define GASNETI_AM_CALL(stem, args, ...) GASNETI_AM_NAME(stem, GASNETI_AM_COUNT(__VA_ARGS__), , args)
#define GASNETI_AM_CALL_V2(stem, args, ...) GASNETI_AM_NAME(stem, GASNETI_AM_COUNT(__VA_ARGS__), _v2, args)

#define gex_AM_RequestShort(tm, rank, handler, ...) \
    GASNETI_AM_CALL(gex_AM_RequestShort, (tm, rank, handler, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_RequestMedium(tm, rank, handler, src, nbytes, lc_opt, ...) \
    GASNETI_AM_CALL(gex_AM_RequestMedium, (tm, rank, handler, src, nbytes, lc_opt, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_RequestLong(tm, rank, handler, src, nbytes, dest, lc_opt, ...) \
    GASNETI_AM_CALL(gex_AM_RequestLong, (tm, rank, handler, src, nbytes, dest, lc_opt, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_ReplyShort(token, handler, ...) \
    GASNETI_AM_CALL(gex_AM_ReplyShort, (token, handler, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_ReplyMedium(token, handler, src, nbytes, lc_opt, ...) \
    GASNETI_AM_CALL(gex_AM_ReplyMedium, (token, handler, src, nbytes, lc_opt, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_ReplyLong(token, handler, src, nbytes, dest, lc_opt, ...) \
    GASNETI_AM_CALL(gex_AM_ReplyLong, (token, handler, src, nbytes, dest, lc_opt, __VA_ARGS__), __VA_ARGS__)

#define gex_AM_CommitRequestMedium(sd, handler, ...) \
    GASNETI_AM_CALL(gex_AM_CommitRequestMedium, (sd, handler, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_CommitReplyMedium(sd, handler, ...) \
    GASNETI_AM_CALL(gex_AM_CommitReplyMedium, (sd, handler, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_CommitRequestLong(sd, handler, nbytes, ...) \
    GASNETI_AM_CALL(gex_AM_CommitRequestLong, (sd, handler, nbytes, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_CommitReplyLong(sd, handler, nbytes, ...) \
    GASNETI_AM_CALL(gex_AM_CommitReplyLong, (sd, handler, nbytes, __VA_ARGS__), __VA_ARGS__)

#define gex_AM_CommitRequestMedium_v2(sd, handler, nbytes, ...) \
    GASNETI_AM_CALL_V2(gex_AM_CommitRequestMedium, (sd, handler, nbytes, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_CommitReplyMedium_v2(sd, handler, nbytes, ...) \
    GASNETI_AM_CALL_V2(gex_AM_CommitReplyMedium, (sd, handler, nbytes, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_CommitRequestLong_v2(sd, handler, nbytes, dest, ...) \
    GASNETI_AM_CALL_V2(gex_AM_CommitRequestLong, (sd, handler, nbytes, dest, __VA_ARGS__), __VA_ARGS__)
#define gex_AM_CommitReplyLong_v2(sd, handler, nbytes, dest, ...) \
    GASNETI_AM_CALL_V2(gex_AM_CommitReplyLong, (sd, handler, nbytes, dest, __VA_ARGS__), __VA_ARGS__)

#endif
