/* broker/admission.h: how heavy statements take turns on a node, and share its memory.
 *
 * An index can make a query of any table small, so most statements are not judged by their plan: they start at once,
 * and turn heavy by the processor time or memory that they take, here or in a fragment on any server. One that turns
 * heavy when every place is taken is sent back: it fails with ERR_BUSY, lets go of everything, waits in the queue, and
 * starts again. Fragments never wait and a waiting statement holds nothing, so there can be no deadlock. */
#pragma once
#include "broker/counters.h"

#include <pthread.h>

typedef struct Ticket Ticket;

/* Any thread may use it. */
typedef struct Admission {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    const Budget *node;
    size_t shared_bytes, light_bytes, all_light_bytes;
    _Atomic size_t held_by_light;
    uint32_t most_heavy, most_queued, queued;
    Ticket *queue, *heavy;
    _Atomic int64_t last_arrival; /* To a millisecond. */
    Counters *counters;
} Admission;

/* A limit of 0 stands for the default. `counters` may be NULL. */
void admission_start(Admission *admission, const Budget *node, uint32_t most_heavy, uint32_t most_queued,
                     Counters *counters);
void admission_stop(Admission *admission);

/* One statement or fragment, as the overseer of its execution. It belongs to the thread that opened it. */
struct Ticket {
    Overseer overseer;
    Admission *admission;
    Budget *budget;
    int64_t heavy_after_us; /* Of its thread's processor time. */
    bool may_wait;          /* A statement that can still start again. */
    /* A fragment's way to tell its statement that it has turned heavy; NULL in a statement's ticket. */
    bool (*tell_statement)(Ticket *ticket, Error *err);
    Budget *written; /* Holds the rows that a statement is storing. May be NULL. */

    pthread_t thread;
    int64_t opened, next_review, first_cpu_us;
    size_t light_bytes; /* Its part of `held_by_light`. */
    bool heavy, shares, runs_alone, has_slow_client;
    _Atomic bool sent_back;
    _Atomic int64_t answering_since; /* Set by the statement while it hands a batch to its client. */
    Ticket *next_queued, *next_heavy;
};

/* The caller has set the members from `admission` to `written`, and zeroed the rest. */
void ticket_open(Ticket *ticket, int64_t now);
/* Gives back its place and its share. It may be called again. */
void ticket_close(Ticket *ticket);
/* ERR_BUSY if that sends it back. */
MUST_USE bool ticket_turn_heavy(Ticket *ticket, Error *err);
/* Call before doing what cannot be done twice. ERR_BUSY if it has been sent back. */
MUST_USE bool ticket_forgo_queue(Ticket *ticket, Error *err);
/* For a statement that has run out of memory. If others may be the cause, sends it back, once, to take every place. */
void ticket_ask_to_run_alone(Ticket *ticket);
/* After being sent back. ERR_BUSY when the queue is full, or what execution_check gives. */
MUST_USE bool ticket_await_place(Ticket *ticket, const Execution *execution, Error *err);
