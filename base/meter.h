/* base/meter.h: the time and memory that a piece of work takes, on however many threads.
 * Each thread has a meter in use, or none. That one is charged with the thread's time and with what it takes from
 * budgets, and pool threads take over the meter of the thread whose job they join. Read it once the work is over. */
#pragma once
#include "base/time/clock.h"

/* One thread's counts. Times are in ticks, and `spent` includes `waited`. */
typedef struct {
    uint64_t spent, waited, rows, spilled_bytes;
    char own_cache_line[64];
} MeterLane;

/* Start with zeros, and a lane for each thread of the pool. */
typedef struct {
    MeterLane *lanes;
    uint32_t lane_count;
    _Atomic int64_t bytes;
    _Atomic size_t peak_bytes;
} Meter;

typedef struct {
    Meter *meter;
    uint64_t since;
    uint32_t lane; /* A pool thread's number; 0 on any other. */
} Metering;

extern _Thread_local Metering metering;

/* Read several times a batch, so the cheapest clock there is. */
#ifdef __x86_64__
enum { ROUGH_TICKS_PER_US = 3000 };
INLINE uint64_t meter_ticks(void) { return __builtin_ia32_rdtsc(); }
#else
enum { ROUGH_TICKS_PER_US = 1 };
INLINE uint64_t meter_ticks(void) { return (uint64_t)clock_steady(); }
#endif
double meter_microseconds_per_tick(void);

/* NULL when the thread has no meter in use. */
INLINE MeterLane *meter_lane(void) { return metering.meter ? &metering.meter->lanes[metering.lane] : NULL; }

/* Puts a meter, or NULL, in use, and returns the one that was. Use with AUTO(meter_restore). */
Meter *meter_use(Meter *meter);
INLINE void meter_restore(Meter **before) { meter_use(*before); }

/* `AUTO(meter_end_wait) uint64_t since = meter_ticks();` counts the rest of the block as waiting. */
void meter_end_wait(const uint64_t *since);
/* Negative for memory that is given back. */
void meter_add_memory(int64_t bytes);
INLINE void meter_add_spill(uint64_t bytes) {
    if (metering.meter) meter_lane()->spilled_bytes += bytes;
}

INLINE void raise_peak(_Atomic size_t *peak, size_t now) {
    size_t seen = atomic_load_explicit(peak, memory_order_relaxed);
    while (seen < now && !atomic_compare_exchange_weak(peak, &seen, now)) continue;
}
