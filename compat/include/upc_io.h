/* UPC's parallel I/O library. Every call is collective. Files are ordinary ones, on a file system that all
 * threads share. A call that fails sets errno and returns -1, or null. */
#ifndef GASNETI_UPC_IO_H
#define GASNETI_UPC_IO_H

#include "upc.h"

#ifdef __UPC__
typedef shared struct gasneti_upc_file upc_file_t;
typedef upc_file_t *gasneti_upc_file_ptr_t;
#else
typedef upcr_shared_ptr_t gasneti_upc_file_ptr_t;
#endif

typedef int64_t upc_off_t;

/* The typedefs are from UPC 1.2. */
#define __UPC_IO_TYPEDEFS__ 1

typedef struct upc_hint {
    const char *key;
    const char *value;
} upc_hint_t;

typedef struct upc_local_memvec {
    void *baseaddr;
    size_t len;
} upc_local_memvec_t;

/* The block size is in bytes. */
typedef struct upc_shared_memvec {
    upcr_shared_ptr_t baseaddr;
    size_t blocksize;
    size_t len;
} upc_shared_memvec_t;

typedef struct upc_filevec {
    upc_off_t offset;
    size_t len;
} upc_filevec_t;

/* Flags for upc_all_fopen: one of the first three, one of the next two, and any of the rest. */
#define UPC_RDONLY (1 << 0)
#define UPC_WRONLY (1 << 1)
#define UPC_RDWR (1 << 2)
#define UPC_INDIVIDUAL_FP (1 << 3)
#define UPC_COMMON_FP (1 << 4)
#define UPC_APPEND (1 << 5)
#define UPC_CREATE (1 << 6)
#define UPC_EXCL (1 << 7)
#define UPC_STRONG_CA (1 << 8)
#define UPC_TRUNC (1 << 9)
#define UPC_DELETE_ON_CLOSE (1 << 10)

/* Commands for upc_all_fcntl. */
#define UPC_GET_CA_SEMANTICS (1 << 0)
#define UPC_SET_WEAK_CA_SEMANTICS (1 << 1)
#define UPC_SET_STRONG_CA_SEMANTICS (1 << 2)
#define UPC_GET_FP (1 << 3)
#define UPC_SET_COMMON_FP (1 << 4)
#define UPC_SET_INDIVIDUAL_FP (1 << 5)
#define UPC_GET_FL (1 << 6)
#define UPC_GET_FN (1 << 7)
#define UPC_GET_HINTS (1 << 8)
#define UPC_SET_HINT (1 << 9)
#define UPC_ASYNC_OUTSTANDING (1 << 10)

#define UPC_SEEK_SET (1 << 0)
#define UPC_SEEK_CUR (1 << 1)
#define UPC_SEEK_END (1 << 2)

/* Berkeley UPC's addition to upc_flag_t: it turns a read or write into its _async form. */
#define UPC_ASYNC (1 << 6)

GASNETI_UPC_INLINE gasneti_upc_file_ptr_t upc_all_fopen(const char *__name, int __flags, size_t __numhints,
                                                        const struct upc_hint *__hints) {
    return gasneti_upc_fopen(__name, __flags, __numhints, __hints);
}

GASNETI_UPC_INLINE int upc_all_fclose(gasneti_upc_file_ptr_t __fd) { return gasneti_upc_fclose(__fd); }
GASNETI_UPC_INLINE int upc_all_fsync(gasneti_upc_file_ptr_t __fd) { return gasneti_upc_fsync(__fd); }
GASNETI_UPC_INLINE upc_off_t upc_all_fget_size(gasneti_upc_file_ptr_t __fd) { return gasneti_upc_fget_size(__fd); }

GASNETI_UPC_INLINE upc_off_t upc_all_fseek(gasneti_upc_file_ptr_t __fd, upc_off_t __offset, int __origin) {
    return gasneti_upc_fseek(__fd, __offset, __origin);
}

GASNETI_UPC_INLINE int upc_all_fset_size(gasneti_upc_file_ptr_t __fd, upc_off_t __size) {
    return gasneti_upc_fset_size(__fd, __size);
}

GASNETI_UPC_INLINE int upc_all_fpreallocate(gasneti_upc_file_ptr_t __fd, upc_off_t __size) {
    return gasneti_upc_fpreallocate(__fd, __size);
}

GASNETI_UPC_INLINE int upc_all_fcntl(gasneti_upc_file_ptr_t __fd, int __command, void *__argument) {
    return gasneti_upc_fcntl(__fd, __command, __argument);
}

/* upc_all_f{read,write}_{local,shared,list_local,list_shared} return the number of bytes moved. Each with
 * _async returns nothing, and is completed by upc_all_fwait_async or upc_all_ftest_async. */

#define GASNETI_UPC_TRANSFERS(name, kind, suffix, type, result, extra)                             \
    GASNETI_UPC_INLINE type name##_local##suffix(gasneti_upc_file_ptr_t __fd, void *__buffer,                 \
                                                 size_t __size, size_t __nmemb, upc_flag_t __flags) {         \
        result gasneti_upc_ftransfer(__fd, kind, (unsigned long)__buffer, 0, __size, __nmemb, __flags | extra); \
    }                                                                                                         \
    GASNETI_UPC_INLINE type name##_shared##suffix(gasneti_upc_file_ptr_t __fd, upcr_shared_ptr_t __buffer,    \
                                                  size_t __blocksize, size_t __size, size_t __nmemb,          \
                                                  upc_flag_t __flags) {                                       \
        result gasneti_upc_ftransfer(__fd, kind | GASNETI_UPC_FILE_SHARED, (unsigned long)__buffer,           \
                                     __blocksize, __size, __nmemb, __flags | extra);                          \
    }                                                                                                         \
    GASNETI_UPC_INLINE type name##_list_local##suffix(                                                        \
        gasneti_upc_file_ptr_t __fd, size_t __memvec_entries, const struct upc_local_memvec *__memvec,        \
        size_t __filevec_entries, const struct upc_filevec *__filevec, upc_flag_t __flags) {                  \
        result gasneti_upc_ftransfer_list(__fd, kind, __memvec_entries, __memvec, __filevec_entries,          \
                                          __filevec, __flags | extra);                                        \
    }                                                                                                         \
    GASNETI_UPC_INLINE type name##_list_shared##suffix(                                                       \
        gasneti_upc_file_ptr_t __fd, size_t __memvec_entries, const struct upc_shared_memvec *__memvec,       \
        size_t __filevec_entries, const struct upc_filevec *__filevec, upc_flag_t __flags) {                  \
        result gasneti_upc_ftransfer_list(__fd, kind | GASNETI_UPC_FILE_SHARED, __memvec_entries, __memvec,   \
                                          __filevec_entries, __filevec, __flags | extra);                     \
    }

GASNETI_UPC_TRANSFERS(upc_all_fread, 0, , upc_off_t, return, 0)
GASNETI_UPC_TRANSFERS(upc_all_fread, 0, _async, void, (void), UPC_ASYNC)
GASNETI_UPC_TRANSFERS(upc_all_fwrite, GASNETI_UPC_FILE_WRITES, , upc_off_t, return, 0)
GASNETI_UPC_TRANSFERS(upc_all_fwrite, GASNETI_UPC_FILE_WRITES, _async, void, (void), UPC_ASYNC)

GASNETI_UPC_INLINE upc_off_t upc_all_fwait_async(gasneti_upc_file_ptr_t __fd) { return gasneti_upc_fwait(__fd); }

GASNETI_UPC_INLINE upc_off_t upc_all_ftest_async(gasneti_upc_file_ptr_t __fd, int *__flag) {
    return gasneti_upc_ftest(__fd, __flag);
}

#endif
