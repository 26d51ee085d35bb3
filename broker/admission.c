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
    ALL_LIGHT_FRACTION = 8,
    TINY_FRACTION = 16, /* Of what a light one may hold. */
    SLOW_CLIENT_US = 500000,
    BETWEEN_REVIEWS_US = 2000, /* The processor's clock takes a system call, which a small query never makes. */
    BETWEEN_CHECKS_IN_QUEUE_US = 10000,
    ARRIVAL_GRAIN_US = 1000, /* So that small queries seldom write to memory that they share. */
    ARRIVALS_EXPECTED_US = 50000,
    LEAST_TURN_US = 250, /* So that one that is checked at each batch still gets on. */
};

void admission_start(Admission *admission, const Budget *node, uint32_t most_heavy, uint32_t most_queued,
                     Counters *counters) {
    uint32_t affordable = (uint32_t)MIN(MAX(node->limit / LEAST_BYTES_FOR_A_PLACE, 1), USUAL_HEAVY);
    *admission = (Admission){PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER,
                             node,
                             .shared_bytes = query_memory_limit(node, 0),
                             .light_bytes = MAX(node->limit / LIGHT_FRACTION, LEAST_LIGHT_BYTES),
                             .all_light_bytes = MAX(node->limit / ALL_LIGHT_FRACTION, LEAST_LIGHT_BYTES),
                             .most_heavy = most_heavy ? most_heavy : affordable,
                             .most_queued = most_queued ? most_queued : USUAL_QUEUED,
                             .counters = counters};
}

void admission_stop(Admission *admission) {
    ASSERT(!admission->heavy && !admission->queue && !admission->held_by_light);
    pthread_cond_destroy(&admission->changed);
    pthread_mutex_destroy(&admission->lock);
}

/* A share is not a limit: whoever holds more spills when it can, and no allocation fails for it. */
static void divide_memory(const Admission *admission) {
    size_t count = 0;
    for (const Ticket *each = admission->heavy; each; each = each->next_heavy) count += each->shares;
    for (const Ticket *each = admission->heavy; each; each = each->next_heavy)
        if (each->shares) each->budget->share = count > 1 ? admission->shared_bytes / count : 0;
}

static void begin_sharing(Ticket *ticket) {
    pthread_mutex_lock(&ticket->admission->lock);
    ticket->shares = true;
    divide_memory(ticket->admission);
    pthread_mutex_unlock(&ticket->admission->lock);
}

static void count_as_light(Ticket *ticket, size_t bytes) {
    if (bytes != ticket->light_bytes) ticket->admission->held_by_light += bytes - ticket->light_bytes;
    ticket->light_bytes = bytes;
}

/* With the lock held, as are the next two. */
static void list_as_heavy(Ticket *ticket) {
    ticket->heavy = true;
    ticket->next_heavy = ticket->admission->heavy;
    ticket->admission->heavy = ticket;
    count_as_light(ticket, 0);
}

static uint32_t places_of(const Ticket *ticket) {
    return ticket->tell_statement ? 0 : ticket->runs_alone ? ticket->admission->most_heavy : 1;
}

/* One that waits for its client needs no processor, so it keeps others out only while memory is short. */
static bool has_place_for(const Admission *admission, const Ticket *ticket) {
    bool has_room = budget_room(admission->node) >= admission->node->limit / 3;
    uint64_t wanted = places_of(ticket);
    for (Ticket *each = admission->heavy; each; each = each->next_heavy) {
        int64_t since = each->answering_since;
        each->has_slow_client |= since && clock_steady() - since > SLOW_CLIENT_US;
        if (!each->has_slow_client || !has_room) wanted += places_of(each);
    }
    return wanted <= admission->most_heavy;
}

void ticket_close(Ticket *ticket) {
    count_as_light(ticket, 0);
    if (!ticket->heavy) return;
    Admission *admission = ticket->admission;
    pthread_mutex_lock(&admission->lock);
    Ticket **link = &admission->heavy;
    while (*link != ticket) link = &(*link)->next_heavy;
    *link = ticket->next_heavy;
    ticket->budget->share = 0;
    ticket->heavy = ticket->shares = false;
    divide_memory(admission);
    pthread_cond_broadcast(&admission->changed);
    pthread_mutex_unlock(&admission->lock);
}

static bool check_not_sent_back(const Ticket *ticket, Error *err) {
    return !ticket->sent_back || error_set(err, ERR_BUSY, "the query must wait for its turn");
}

bool ticket_turn_heavy(Ticket *ticket, Error *err) {
    if (ticket->heavy || ticket->sent_back) return check_not_sent_back(ticket, err);
    if (ticket->tell_statement && !ticket->tell_statement(ticket, err)) {
        ticket->sent_back = true;
        return false;
    }
    Admission *admission = ticket->admission;
    pthread_mutex_lock(&admission->lock);
    if (ticket->tell_statement || !ticket->may_wait || (!admission->queue && has_place_for(admission, ticket)))
        list_as_heavy(ticket);
    pthread_mutex_unlock(&admission->lock);
    ticket->sent_back = !ticket->heavy;
    return check_not_sent_back(ticket, err);
}

void ticket_ask_to_run_alone(Ticket *ticket) {
    if (!ticket->may_wait || ticket->runs_alone || ticket->sent_back) return;
    Admission *admission = ticket->admission;
    pthread_mutex_lock(&admission->lock);
    bool has_company = admission->queue || admission->held_by_light > ticket->light_bytes;
    for (const Ticket *each = admission->heavy; each; each = each->next_heavy) has_company |= each != ticket;
    ticket->sent_back = ticket->runs_alone = has_company;
    pthread_mutex_unlock(&admission->lock);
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
    if (arrival <= ticket->opened + BETWEEN_REVIEWS_US || now - arrival >= ARRIVALS_EXPECTED_US) return;
    static _Thread_local int64_t resumed;
    if (now - resumed < LEAST_TURN_US) return;
    sched_yield();
    resumed = clock_steady();
}

/* Many that start at once could take all the memory before any of them looked heavy. */
static bool crowds_light_ones(Ticket *ticket, size_t held) {
    const Admission *admission = ticket->admission;
    count_as_light(ticket, held > admission->light_bytes / TINY_FRACTION ? held : 0);
    return ticket->light_bytes && admission->held_by_light > admission->all_light_bytes;
}

static bool review(Overseer *overseer, int64_t now, Error *err) {
    Ticket *ticket = (Ticket *)overseer;
    give_way(ticket, now);
    if (ticket->sent_back || !pthread_equal(ticket->thread, pthread_self())) return check_not_sent_back(ticket, err);
    size_t held = ticket->budget->used + (ticket->written ? ticket->written->used : 0);
    bool has_grown = !ticket->shares && held > ticket->admission->light_bytes;
    if (!ticket->heavy && (has_grown || crowds_light_ones(ticket, held) || has_worked_long(ticket, now)))
        TRY(ticket_turn_heavy(ticket, err));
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
    return admission->queue == ticket && has_place_for(admission, ticket);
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
    if (wait_in_queue(admission, ticket, &limits, err)) list_as_heavy(ticket);
    pthread_mutex_unlock(&admission->lock);
    ticket->sent_back = false;
    return ticket->heavy;
}
