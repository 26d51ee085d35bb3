#include "broker/admission.h"

#include "base/time/clock.h"
#include "base/waiting.h"
#include "broker/parts.h"

#include <sched.h>

enum {
    USUAL_HEAVY = 4,
    USUAL_QUEUED = 64, /* Each holds one of the HTTP server's threads. */
    LEAST_BYTES_FOR_A_PLACE = 64 << 20,
    LEAST_LIGHT_BYTES = 4 << 20,
    LIGHT_FRACTION = 32,
    BETWEEN_REVIEWS_US = 2000, /* The processor's clock takes a system call, which a small query never makes. */
    BETWEEN_CHECKS_IN_QUEUE_US = 10000,
    ARRIVAL_GRAIN_US = 1000, /* So that small queries seldom write to memory that they share. */
    ARRIVALS_EXPECTED_US = 50000,
};

void admission_start(Admission *admission, const Budget *node, uint32_t most_heavy, uint32_t most_queued,
                     Counters *counters) {
    uint32_t affordable = (uint32_t)MIN(MAX(node->limit / LEAST_BYTES_FOR_A_PLACE, 1), USUAL_HEAVY);
    *admission = (Admission){PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER,
                             .shared_bytes = query_memory_limit(node, 0),
                             .light_bytes = MAX(node->limit / LIGHT_FRACTION, LEAST_LIGHT_BYTES),
                             .most_heavy = most_heavy ? most_heavy : affordable,
                             .most_queued = most_queued ? most_queued : USUAL_QUEUED,
                             .counters = counters};
}

void admission_stop(Admission *admission) {
    ASSERT(!admission->heavy && !admission->queue && !admission->sharers);
    pthread_cond_destroy(&admission->changed);
    pthread_mutex_destroy(&admission->lock);
}

/* A share is not a limit: whoever holds more spills when it can, and no allocation fails for it. */
static void divide_memory(const Admission *admission) {
    size_t count = 0;
    for (const Ticket *each = admission->sharers; each; each = each->next_sharer) count++;
    for (const Ticket *each = admission->sharers; each; each = each->next_sharer)
        each->budget->share = count > 1 ? admission->shared_bytes / count : 0;
}

static void begin_sharing(Ticket *ticket) {
    Admission *admission = ticket->admission;
    pthread_mutex_lock(&admission->lock);
    ticket->shares = true;
    ticket->next_sharer = admission->sharers;
    admission->sharers = ticket;
    divide_memory(admission);
    pthread_mutex_unlock(&admission->lock);
}

static void end_sharing(Ticket *ticket) {
    Ticket **link = &ticket->admission->sharers;
    while (*link != ticket) link = &(*link)->next_sharer;
    *link = ticket->next_sharer;
    ticket->budget->share = 0;
    divide_memory(ticket->admission);
}

void ticket_close(Ticket *ticket) {
    if (!ticket->heavy && !ticket->shares) return;
    Admission *admission = ticket->admission;
    pthread_mutex_lock(&admission->lock);
    if (ticket->shares) end_sharing(ticket);
    admission->heavy -= ticket->heavy && !ticket->tell_statement;
    ticket->heavy = ticket->shares = false;
    pthread_cond_broadcast(&admission->changed);
    pthread_mutex_unlock(&admission->lock);
}

static bool check_not_sent_back(const Ticket *ticket, Error *err) {
    return !ticket->sent_back || error_set(err, ERR_BUSY, "the query must wait for its turn");
}

bool ticket_turn_heavy(Ticket *ticket, Error *err) {
    if (ticket->heavy || ticket->sent_back) return check_not_sent_back(ticket, err);
    if (ticket->tell_statement) {
        ticket->heavy = ticket->tell_statement(ticket, err);
        ticket->sent_back = !ticket->heavy;
        return ticket->heavy;
    }
    Admission *admission = ticket->admission;
    pthread_mutex_lock(&admission->lock);
    ticket->heavy = !ticket->may_wait || (admission->heavy < admission->most_heavy && !admission->queue);
    admission->heavy += ticket->heavy;
    pthread_mutex_unlock(&admission->lock);
    ticket->sent_back = !ticket->heavy;
    return check_not_sent_back(ticket, err);
}

bool ticket_forgo_queue(Ticket *ticket, Error *err) {
    TRY(check_not_sent_back(ticket, err));
    ticket->may_wait = false;
    return true;
}

static bool has_worked_long(Ticket *ticket, int64_t now) {
    TRY(now >= ticket->next_review);
    ticket->next_review = now + BETWEEN_REVIEWS_US;
    int64_t cpu_us = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (!ticket->first_cpu_us) ticket->first_cpu_us = cpu_us;
    return cpu_us - ticket->first_cpu_us >= ticket->heavy_after_us;
}

/* The kernel lets a busy thread finish its time slice, which is as long as a hundred small queries. A thread's priority
 * cannot be raised again once it is lowered, so a long statement steps aside instead, while others are arriving. */
static void give_way(const Ticket *ticket, int64_t now) {
    int64_t arrival = atomic_load_explicit(&ticket->admission->last_arrival, memory_order_relaxed);
    if (arrival > ticket->opened + BETWEEN_REVIEWS_US && now - arrival < ARRIVALS_EXPECTED_US) sched_yield();
}

static bool review(Overseer *overseer, int64_t now, Error *err) {
    Ticket *ticket = (Ticket *)overseer;
    give_way(ticket, now);
    if (ticket->sent_back || !pthread_equal(ticket->thread, pthread_self())) return check_not_sent_back(ticket, err);
    bool has_grown = !ticket->shares && ticket->budget->used > ticket->admission->light_bytes;
    if (!ticket->heavy && (has_grown || has_worked_long(ticket, now))) TRY(ticket_turn_heavy(ticket, err));
    if (has_grown) begin_sharing(ticket);
    return true;
}

void ticket_open(Ticket *ticket, int64_t now) {
    ticket->overseer.check = review;
    ticket->thread = pthread_self();
    ticket->opened = now;
    _Atomic int64_t *arrival = &ticket->admission->last_arrival;
    if (now - atomic_load_explicit(arrival, memory_order_relaxed) > ARRIVAL_GRAIN_US)
        atomic_store_explicit(arrival, now, memory_order_relaxed);
    ticket->next_review = now + BETWEEN_REVIEWS_US;
}

static Ticket **place_in_queue(Admission *admission, const Ticket *ticket) {
    Ticket **link = &admission->queue;
    while (*link != ticket) link = &(*link)->next_queued;
    return link;
}

static bool has_turn(const Admission *admission, const Ticket *ticket) {
    return admission->queue == ticket && admission->heavy < admission->most_heavy;
}

static bool wait_in_queue(Admission *admission, Ticket *ticket, const Execution *execution, Error *err) {
    if (admission->queued >= admission->most_queued) {
        error_set(err, ERR_BUSY, "could not queue the query: %u heavy ones are waiting already", admission->queued);
        return error_hint(err, "try again later, or raise --max-queued or --max-heavy");
    }
    ticket->next_queued = NULL;
    *place_in_queue(admission, NULL) = ticket;
    admission->queued++;
    counters_add(admission->counters, COUNTER_WAITS_BEGUN, 1);
    bool wanted;
    while ((wanted = execution_check(execution, err)) && !has_turn(admission, ticket))
        wait_until(&admission->changed, &admission->lock, clock_steady() + BETWEEN_CHECKS_IN_QUEUE_US);
    counters_add(admission->counters, COUNTER_WAITS_ENDED, 1);
    admission->queued--;
    *place_in_queue(admission, ticket) = ticket->next_queued;
    pthread_cond_broadcast(&admission->changed);
    return wanted;
}

bool ticket_await_place(Ticket *ticket, const Execution *execution, Error *err) {
    Admission *admission = ticket->admission;
    Execution limits = {.deadline = execution->deadline, .cancelled = execution->cancelled};
    pthread_mutex_lock(&admission->lock);
    ticket->heavy = wait_in_queue(admission, ticket, &limits, err);
    admission->heavy += ticket->heavy;
    pthread_mutex_unlock(&admission->lock);
    ticket->sent_back = false;
    return ticket->heavy;
}
