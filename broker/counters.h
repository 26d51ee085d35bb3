/* broker/counters.h: what a node's statements have done since it started, for server/metrics.c. Any thread may add.
 * Each processor has its own copy, so adding takes no lock and shares no cache line. Start with {0}. */
#pragma once
#include "query/execution.h"

enum { DURATION_BUCKETS = 17, COUNTER_STRIPES = 32 };
/* In microseconds. The last bucket has no bound. */
extern const int64_t duration_bounds[DURATION_BUCKETS - 1];

typedef enum { OUTCOME_OK, OUTCOME_INVALID, OUTCOME_CANCELLED, OUTCOME_TIMEOUT, OUTCOME_FAILED, OUTCOME_END } Outcome;

typedef enum {
    COUNTER_ROWS_SCANNED,
    COUNTER_BYTES_SCANNED,
    COUNTER_SEGMENTS_SCANNED,
    COUNTER_SEGMENTS_PRUNED,
    COUNTER_FRAGMENT_RETRIES,
    COUNTER_FRAGMENT_HEDGES,
    /* Each pair gives how many there are now. */
    COUNTER_FRAGMENTS_BEGUN,
    COUNTER_FRAGMENTS_ENDED,
    COUNTER_WAITS_BEGUN,
    COUNTER_WAITS_ENDED,
    COUNTER_QUERY_MICROS,
    COUNTER_QUERIES,                                   /* Plus an Outcome. */
    COUNTER_DURATIONS = COUNTER_QUERIES + OUTCOME_END, /* Plus a bucket. */
    COUNTER_END = COUNTER_DURATIONS + DURATION_BUCKETS,
} Counter;

typedef struct {
    struct {
        _Atomic uint64_t values[COUNTER_END];
        char gap[64];
    } stripes[COUNTER_STRIPES];
} Counters;

/* NULL counters count nothing. */
void counters_add(Counters *counters, Counter counter, uint64_t more);
/* A statement that has ended, with ERR_NONE if it succeeded. */
void counters_add_query(Counters *counters, ErrorCode code, int64_t micros);
void counters_add_scan(Counters *counters, const ScanStats *scan);
uint64_t counters_read(const Counters *counters, Counter counter);
