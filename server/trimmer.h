/* server/trimmer.h: a thread that gives the system back the memory that the node has freed. */
#pragma once
#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>

typedef struct {
    Budget *budget; /* NULL unless it runs. */
    pthread_t thread;
    sem_t stopping;
} Trimmer;

/* It resets the budget's peak as it goes. */
MUST_USE bool trimmer_start(Trimmer *trimmer, Budget *budget, Error *err);
/* Takes one that is all zeros too. */
void trimmer_stop(Trimmer *trimmer);
