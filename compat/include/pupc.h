/* The calls with which a UPC program reports events to a GASP performance tool. No such tool can be attached,
 * so they do nothing, as in a Berkeley UPC build without instrumentation. */
#ifndef GASNETI_PUPC_H
#define GASNETI_PUPC_H

static __inline__ __attribute__((__unused__)) int pupc_control(int __on) {
    (void)__on;
    return 0;
}

static __inline__ __attribute__((__unused__)) unsigned pupc_create_event(const char *__name, const char *__format) {
    (void)__name, (void)__format;
    return 0;
}

static __inline__ __attribute__((__unused__)) void pupc_event_start(unsigned __event, ...) { (void)__event; }
static __inline__ __attribute__((__unused__)) void pupc_event_end(unsigned __event, ...) { (void)__event; }
static __inline__ __attribute__((__unused__)) void pupc_event_atomic(unsigned __event, ...) { (void)__event; }

#endif
