/* Remote atomics. A call costs as much as the atomic itself, so an operation on an integer in a
 * mapped segment is carried out in line if its opcode is a constant. Everything else, mistakes
 * included, goes to the function of the same name. */
#ifndef _GASNET_RATOMIC_H
#define _GASNET_RATOMIC_H

#include <gasnetex.h>

#include "gasnet/atomics.h"

#define GEX_AD_INVALID ((gex_AD_t)0)

/* Finds where the target is mapped. Returns 0 if the library has to look at this call. */
GASNETT_INLINE(gasneti_ad_place)
int gasneti_ad_place(uintptr_t *_place, gex_AD_t _ad, gex_DT_t _dt, size_t _size, gex_Rank_t _rank,
                     void *_address, gex_OP_t _op, gex_Flags_t _flags) {
    const struct gasneti_ad_window_s *_window;
    uintptr_t _offset;
    if_pf (!_ad || !(_ad->_ops[__builtin_ctz(_dt)] & _op) || (_flags & _ad->_renumbering)) return 0;
    if_pf (_rank - _ad->_first >= _ad->_count || (uintptr_t)_address % _size) return 0;
    _window = &_ad->_windows[_rank - _ad->_first];
    _offset = (uintptr_t)_address - _window->_base;
    if_pf (_offset >= _window->_limit) return 0;
    *_place = _window->_local + _offset;
    return 1;
}

#define GASNETI_AD_DEFINE_CALL(returned, form, code, type) \
    GASNETT_INLINE(gasneti_ad_##form##_##code) \
    returned gasneti_ad_##form##_##code(gex_AD_t _ad, type *_result, gex_Rank_t _rank, void *_address, \
                                        gex_OP_t _op, type _op1, type _op2, gex_Flags_t _flags) { \
        if (__builtin_constant_p(_op) && \
            gasneti_ad_try_##code(_ad, _result, _rank, _address, _op, _op1, _op2, _flags)) \
            return (returned)0; \
        return gex_AD_Op##form##_##code(_ad, _result, _rank, _address, _op, _op1, _op2, _flags); \
    }

/* These acquire and release as the library's do. A load that must release, or a store that must
 * acquire, needs a fence, and is left to the library. */
#define GASNETI_AD_DEFINE(code, type) \
    GASNETT_INLINE(gasneti_ad_try_##code) \
    int gasneti_ad_try_##code(gex_AD_t _ad, type *_result, gex_Rank_t _rank, void *_address, gex_OP_t _op, \
                              type _op1, type _op2, gex_Flags_t _flags) { \
        const int _fetches = _op >= GEX_OP_FAND; \
        uintptr_t _place; \
        type *_at, _old = _op1; \
        if_pf (_fetches && !_result) return 0; \
        if_pf (!gasneti_ad_place(&_place, _ad, GEX_DT_##code, sizeof(type), _rank, _address, _op, _flags)) \
            return 0; \
        _at = (type *)_place; \
        switch (_op) { \
        case GEX_OP_ADD: case GEX_OP_FADD: _old = __atomic_fetch_add(_at, _op1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_SUB: case GEX_OP_FSUB: _old = __atomic_fetch_sub(_at, _op1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_INC: case GEX_OP_FINC: _old = __atomic_fetch_add(_at, 1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_DEC: case GEX_OP_FDEC: _old = __atomic_fetch_sub(_at, 1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_AND: case GEX_OP_FAND: _old = __atomic_fetch_and(_at, _op1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_OR: case GEX_OP_FOR: _old = __atomic_fetch_or(_at, _op1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_XOR: case GEX_OP_FXOR: _old = __atomic_fetch_xor(_at, _op1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_SWAP: _old = __atomic_exchange_n(_at, _op1, __ATOMIC_ACQ_REL); break; \
        case GEX_OP_CAS: case GEX_OP_FCAS: \
            __atomic_compare_exchange_n(_at, &_old, _op2, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE); \
            break; \
        case GEX_OP_GET: \
            if (_flags & GEX_FLAG_AD_REL) return 0; \
            _old = __atomic_load_n(_at, __ATOMIC_ACQUIRE); \
            break; \
        case GEX_OP_SET: \
            if (_flags & GEX_FLAG_AD_ACQ) return 0; \
            __atomic_store_n(_at, _op1, __ATOMIC_RELEASE); \
            break; \
        default: return 0; \
        } \
        if (_fetches) *_result = _old; \
        return 1; \
    } \
    GASNETI_AD_DEFINE_CALL(gex_Event_t, NB, code, type) \
    GASNETI_AD_DEFINE_CALL(int, NBI, code, type)

#ifdef __OPTIMIZE__
GASNETI_AD_DEFINE(I32, int32_t)
GASNETI_AD_DEFINE(U32, uint32_t)
GASNETI_AD_DEFINE(I64, int64_t)
GASNETI_AD_DEFINE(U64, uint64_t)

#define gex_AD_OpNB_I32(...) gasneti_ad_NB_I32(__VA_ARGS__)
#define gex_AD_OpNBI_I32(...) gasneti_ad_NBI_I32(__VA_ARGS__)
#define gex_AD_OpNB_U32(...) gasneti_ad_NB_U32(__VA_ARGS__)
#define gex_AD_OpNBI_U32(...) gasneti_ad_NBI_U32(__VA_ARGS__)
#define gex_AD_OpNB_I64(...) gasneti_ad_NB_I64(__VA_ARGS__)
#define gex_AD_OpNBI_I64(...) gasneti_ad_NBI_I64(__VA_ARGS__)
#define gex_AD_OpNB_U64(...) gasneti_ad_NB_U64(__VA_ARGS__)
#define gex_AD_OpNBI_U64(...) gasneti_ad_NBI_U64(__VA_ARGS__)
#endif

#endif
