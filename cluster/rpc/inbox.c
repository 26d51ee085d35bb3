#include "cluster/rpc/inbox.h"

#include "base/meter.h"
#include "base/time/clock.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { EVENTS_AT_ONCE = 16, UNATTENDED_ROUNDS = 16, LONGEST_SLEEP_MICROS = 1000 * 1000 * 1000 };

RpcInbox *rpc_inbox_open(Rpc *rpc, Error *err) {
    RpcInbox *inbox = memory_alloc(NULL, sizeof *inbox, err);
    TRY(inbox);
    *inbox = (RpcInbox){rpc, 1};
    sem_init(&inbox->alarm, 0, 0);
    return inbox;
}

void inbox_release(RpcInbox *inbox) {
    if (atomic_fetch_sub_explicit(&inbox->references, 1, memory_order_acq_rel) > 1) return;
    sem_destroy(&inbox->alarm);
    memory_free(NULL, inbox, sizeof *inbox);
}

/* Under the wait_lock. inbox_wake must follow, and the inbox lasts until then. */
static void rouse(RpcInbox *sleeper) {
    TAILQ_REMOVE(&sleeper->rpc->sleepers, sleeper, link);
    sleeper->state = INBOX_AWAKE;
    sleeper->references++;
}

void inbox_wake(RpcInbox *inbox) {
    sem_post(&inbox->alarm);
    inbox_release(inbox);
}

void inbox_notify(RpcInbox *inbox, Connection *connection) {
    Rpc *rpc = inbox->rpc;
    pthread_mutex_lock(&rpc->wait_lock);
    bool sleeping = inbox->state == INBOX_SLEEPING, polling = inbox->state == INBOX_POLLING && !inbox->arrived;
    inbox->arrived = true;
    if (sleeping) rouse(inbox);
    pthread_mutex_unlock(&rpc->wait_lock);
    if (polling) eventfd_write(rpc->reply_nudge, 1);
    if (sleeping && connection->wake_count < DEFERRED_WAKES)
        connection->wakes[connection->wake_count++] = inbox;
    else if (sleeping)
        inbox_wake(inbox);
}

/* Lets go of the wait_lock meanwhile. Returns whether anything happened. */
static bool read_replies(RpcInbox *reader, int milliseconds) {
    Rpc *rpc = reader->rpc;
    rpc->has_reader = true;
    reader->state = INBOX_POLLING;
    pthread_mutex_unlock(&rpc->wait_lock);
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(rpc->reply_poll, events, EVENTS_AT_ONCE, milliseconds);
    pthread_mutex_lock(&rpc->wait_lock);
    reader->state = INBOX_AWAKE;
    pthread_mutex_unlock(&rpc->wait_lock);
    for (int i = 0; i < count; i++)
        if (events[i].data.u32 != EVENT_NUDGE) connection_handle_event(rpc, events[i].data.u32, events[i].events, NULL);
    pthread_mutex_lock(&rpc->wait_lock);
    rpc->has_reader = false;
    return count > 0;
}

/* Lets go of the wait_lock meanwhile. */
static void sleep_until(RpcInbox *inbox, int64_t until) {
    Rpc *rpc = inbox->rpc;
    inbox->state = INBOX_SLEEPING;
    TAILQ_INSERT_TAIL(&rpc->sleepers, inbox, link);
    pthread_mutex_unlock(&rpc->wait_lock);
    sem_clockwait(&inbox->alarm, CLOCK_MONOTONIC, &(struct timespec){until / 1000000, until % 1000000 * 1000});
    pthread_mutex_lock(&rpc->wait_lock);
    if (inbox->state == INBOX_SLEEPING) TAILQ_REMOVE(&rpc->sleepers, inbox, link);
    inbox->state = INBOX_AWAKE;
}

/* Unlocks the wait_lock, and sees that those who still wait have a reader. */
static void leave(Rpc *rpc) {
    RpcInbox *heir = rpc->has_reader ? NULL : TAILQ_FIRST(&rpc->sleepers);
    if (heir) rouse(heir);
    pthread_mutex_unlock(&rpc->wait_lock);
    if (heir) inbox_wake(heir);
}

void rpc_wait(RpcInbox *inbox, int64_t until) {
    AUTO(meter_end_wait) uint64_t since = meter_ticks();
    Rpc *rpc = inbox->rpc;
    pthread_mutex_lock(&rpc->wait_lock);
    for (bool late = false; !inbox->arrived && !late;) {
        int64_t now = clock_steady();
        late = until <= now;
        int64_t left = late ? 0 : MIN(until - now, LONGEST_SLEEP_MICROS);
        if (!rpc->has_reader)
            read_replies(inbox, (int)DIVIDE_UP(left, 1000));
        else if (!late)
            sleep_until(inbox, now + left);
    }
    inbox->arrived = false;
    leave(rpc);
}

void inboxes_read_unattended(Rpc *rpc) {
    RpcInbox nobody = {rpc};
    pthread_mutex_lock(&rpc->wait_lock);
    if (rpc->has_reader) {
        pthread_mutex_unlock(&rpc->wait_lock);
        return;
    }
    for (int i = 0; i < UNATTENDED_ROUNDS && read_replies(&nobody, 0) && TAILQ_EMPTY(&rpc->sleepers); i++) continue;
    leave(rpc);
}
