#include "base/meter.h"

_Thread_local Metering metering;

static struct {
    uint64_t ticks;
    int64_t time;
} start;

__attribute__((constructor)) static void note_start(void) {
    start.ticks = meter_ticks();
    start.time = clock_steady();
}

/* Processors' counters can differ a little, so a thread that moves may see time go back. */
static uint64_t ticks_between(uint64_t from, uint64_t to) { return to > from ? to - from : 0; }

double meter_microseconds_per_tick(void) {
    uint64_t ticks = ticks_between(start.ticks, meter_ticks());
    return (double)(clock_steady() - start.time) / (double)MAX(ticks, 1);
}

Meter *meter_use(Meter *meter) {
    Meter *before = metering.meter;
    if (meter == before) return before;
    uint64_t now = meter_ticks();
    if (before) before->lanes[metering.lane].spent += ticks_between(metering.since, now);
    metering.meter = meter;
    metering.since = now;
    return before;
}

void meter_end_wait(const uint64_t *since) {
    if (metering.meter) meter_lane()->waited += ticks_between(*since, meter_ticks());
}

void meter_add_memory(int64_t bytes) {
    Meter *meter = metering.meter;
    if (!meter) return;
    int64_t held = atomic_fetch_add_explicit(&meter->bytes, bytes, memory_order_relaxed) + bytes;
    if (held < 0) /* It has freed what another took. */
        atomic_fetch_sub_explicit(&meter->bytes, MAX(held, MIN(bytes, 0)), memory_order_relaxed);
    else
        raise_peak(&meter->peak_bytes, (size_t)held);
}
