#include "server/trimmer.h"

#include "base/time/clock.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TICK_US = 200000, TICKS_BETWEEN_TRIMS = 15, WORTH_TRIMMING_BYTES = 4 << 20 };

/* Without the pages of mapped files. */
static size_t resident_bytes(void) {
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file) return 0;
    char text[128], *at = fgets(text, sizeof text, file);
    fclose(file);
    struct {
        size_t mapped, resident, of_files;
    } pages = {0};
    if (at) {
        pages.mapped = strtoull(at, &at, 10);
        pages.resident = strtoull(at, &at, 10);
        pages.of_files = strtoull(at, &at, 10);
    }
    return (pages.resident - pages.of_files) * (size_t)sysconf(_SC_PAGESIZE);
}

static bool await_tick(Trimmer *trimmer) {
    int64_t until = clock_steady() + TICK_US;
    return sem_clockwait(&trimmer->stopping, CLOCK_MONOTONIC,
                         &(struct timespec){until / 1000000, until % 1000000 * 1000});
}

/* malloc has a heap for every few threads, and each keeps the most that it ever held. */
static void *trim(void *argument) {
    Trimmer *trimmer = argument;
    Budget *budget = trimmer->budget;
    for (uint64_t tick = 1; await_tick(trimmer); tick++) {
        bool is_time = tick % TICKS_BETWEEN_TRIMS == 0;
        if (is_time) memory_trim();
        size_t used = budget->used;
        if (budget->peak < used + WORTH_TRIMMING_BYTES || (!is_time && resident_bytes() <= budget->limit)) continue;
        budget->peak = used;
        malloc_trim(0);
    }
    return NULL;
}

bool trimmer_start(Trimmer *trimmer, Budget *budget, Error *err) {
    trimmer->budget = budget;
    sem_init(&trimmer->stopping, 0, 0);
    if (!pthread_create(&trimmer->thread, NULL, trim, trimmer)) return true;
    sem_destroy(&trimmer->stopping);
    trimmer->budget = NULL;
    return error_set(err, ERR_MEMORY, "could not start a thread");
}

void trimmer_stop(Trimmer *trimmer) {
    if (!trimmer->budget) return;
    sem_post(&trimmer->stopping);
    pthread_join(trimmer->thread, NULL);
    sem_destroy(&trimmer->stopping);
}
