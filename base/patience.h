/* base/patience.h: how long work that knows nothing of queries learns that it should stop. */
#pragma once
#include "base/error.h"

/* `check` fails once the work is no longer wanted. */
typedef struct {
    bool (*check)(const void *context, Error *err);
    const void *context;
} Patience;

/* That of whatever this thread is working for, or NULL. Pool threads take it over with each job. */
extern _Thread_local const Patience *thread_patience;

/* For a loop of many cheap steps: asks thread_patience once in a while. */
MUST_USE INLINE bool patience_lasts(size_t step, Error *err) {
    enum { STEPS_BETWEEN_CHECKS = 1 << 16 };
    return LIKELY((step + 1) % STEPS_BETWEEN_CHECKS) || !thread_patience ||
           thread_patience->check(thread_patience->context, err);
}
