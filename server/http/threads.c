#include "server/http/threads.h"

#include "base/pool.h"
#include "base/time/clock.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

enum { WAKE_SIGNAL = SIGURG };
enum { STALLED_SEND_US = 20000 };
enum { WATCH_PERIOD_US = 250000, HURRIED_PERIOD_US = 2000, LONGEST_SILENCE_US = 500000, LONG_WORK_US = 500000 };

/* Distributions build civetweb with stacks of 100 KiB, and a statement runs on its connection's thread. The library
 * sizes them with this call, which the dynamic linker resolves to the program's own definition first. */
int pthread_attr_setstacksize(pthread_attr_t *attr, size_t stacksize) {
    int (*set_size)(pthread_attr_t *, size_t) = dlsym(RTLD_NEXT, "pthread_attr_setstacksize");
    return set_size(attr, MAX(stacksize, (size_t)QUERY_STACK_BYTES));
}

typedef struct HttpThread {
    struct HttpThread *next, **link;
    pthread_t id;
    HttpThreadState state;
    int64_t since;
    int socket; /* The connection's, or 0 until the watcher has needed it. */
    /* These change with each statement, so they take no lock. */
    _Atomic int64_t working_since; /* 0 between statements. */
    _Atomic int64_t sending_since; /* 0 between the pieces of an answer. */
    _Atomic uint64_t ends;         /* The connection's, by ends_of. */
    _Atomic bool abandoned;
} HttpThread;

static _Thread_local HttpThread self;

void http_thread_enter(HttpThreads *threads, HttpThreadState state) {
    pthread_mutex_lock(&threads->lock);
    self = (HttpThread){threads->first, &threads->first, pthread_self(), state};
    if (self.next) self.next->link = &self.next;
    threads->first = &self;
    pthread_mutex_unlock(&threads->lock);
}

void http_thread_become(HttpThreads *threads, HttpThreadState state) {
    if (self.state == state) return;
    pthread_mutex_lock(&threads->lock);
    self.state = state;
    self.since = clock_steady();
    self.socket = 0;
    pthread_mutex_unlock(&threads->lock);
}

void http_thread_leave(HttpThreads *threads) {
    pthread_mutex_lock(&threads->lock);
    *self.link = self.next;
    if (self.next) self.next->link = self.link;
    pthread_mutex_unlock(&threads->lock);
}

static uint64_t ends_of(in_addr_t client, uint16_t client_port, uint16_t own_port) {
    return (uint64_t)client << 32 | (uint64_t)client_port << 16 | own_port;
}

_Atomic bool *http_thread_begin_work(const struct mg_request_info *request) {
    self.abandoned = false;
    self.ends =
        ends_of(inet_addr(request->remote_addr), (uint16_t)request->remote_port, (uint16_t)request->server_port);
    self.working_since = clock_steady();
    return &self.abandoned;
}

void http_thread_end_work(void) { self.working_since = 0; }

void http_thread_note_sending(bool sending) { self.sending_since = sending ? clock_steady() : 0; }

static bool has_ends(int socket, uint64_t ends) {
    struct sockaddr_in client = {0}, own = {0};
    return !getpeername(socket, (struct sockaddr *)&client, &(socklen_t){sizeof client}) &&
           !getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own}) && client.sin_family == AF_INET &&
           ends_of(client.sin_addr.s_addr, ntohs(client.sin_port), ntohs(own.sin_port)) == ends;
}

/* civetweb does not give out a connection's socket, only its addresses. -1 when it is not found. */
static int find_socket(uint64_t ends) {
    DIR *files = opendir("/proc/self/fd");
    if (!files) return -1;
    int found = -1;
    for (const struct dirent *file; found < 0 && (file = readdir(files));) {
        int number = (int)strtol(file->d_name, NULL, 10);
        if (has_ends(number, ends)) found = number;
    }
    closedir(files);
    return found;
}

static int socket_of(HttpThread *thread) {
    if (!thread->socket) thread->socket = find_socket(thread->ends);
    return thread->socket;
}

static void notice_hang_ups(const HttpThreads *threads) {
    int64_t long_ago = clock_steady() - LONG_WORK_US;
    for (HttpThread *thread = threads->first; thread; thread = thread->next) {
        int64_t since = thread->working_since;
        if (!since || since > long_ago) continue;
        if (poll(&(struct pollfd){socket_of(thread), POLLRDHUP}, 1, 0) > 0) thread->abandoned = true;
    }
}

/* A cancelled statement whose client does not read would wait in civetweb. Returns whether any thread is sending. */
static bool break_stalled_sends(const HttpThreads *threads) {
    int64_t long_ago = clock_steady() - STALLED_SEND_US;
    bool any = false;
    for (HttpThread *thread = threads->first; thread; thread = thread->next) {
        int64_t since = thread->sending_since;
        any |= since != 0;
        if (since && since < long_ago && thread->abandoned) shutdown(socket_of(thread), SHUT_RDWR);
    }
    return any;
}

/* A signal ends the poll() in which a thread waits, and civetweb then closes that thread's connection. */
static void wake_threads(const HttpThreads *threads) {
    bool crowded = true;
    for (const HttpThread *thread = threads->first; crowded && thread; thread = thread->next)
        crowded = thread->state != THREAD_IS_FREE;
    if (!crowded && !threads->stopping) return;
    int64_t long_ago = clock_steady() - LONGEST_SILENCE_US;
    for (const HttpThread *thread = threads->first; thread; thread = thread->next)
        if (threads->stopping || (thread->state == THREAD_AWAITS_FIRST_REQUEST && thread->since < long_ago))
            pthread_kill(thread->id, WAKE_SIGNAL);
}

static void *watch(void *argument) {
    HttpThreads *threads = argument;
    pthread_mutex_lock(&threads->lock);
    while (!threads->stopped) {
        wake_threads(threads);
        notice_hang_ups(threads);
        int64_t period = break_stalled_sends(threads) ? STALLED_SEND_US : WATCH_PERIOD_US;
        int64_t until = clock_steady() + (threads->stopping ? HURRIED_PERIOD_US : period);
        pthread_cond_clockwait(&threads->changed, &threads->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until / 1000000, until % 1000000 * 1000});
    }
    pthread_mutex_unlock(&threads->lock);
    return NULL;
}

static void do_nothing(int signal_number) {}

bool http_threads_watch(HttpThreads *threads, Error *err) {
    *threads = (HttpThreads){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    return !pthread_create(&threads->watcher, NULL, watch, threads) ||
           error_set(err, ERR_MEMORY, "could not start a thread");
}

static void announce(HttpThreads *threads, bool *flag) {
    pthread_mutex_lock(&threads->lock);
    *flag = true;
    pthread_cond_signal(&threads->changed);
    pthread_mutex_unlock(&threads->lock);
}

void http_threads_hurry(HttpThreads *threads) { announce(threads, &threads->stopping); }

void http_threads_end(HttpThreads *threads) {
    announce(threads, &threads->stopped);
    pthread_join(threads->watcher, NULL);
    pthread_cond_destroy(&threads->changed);
    pthread_mutex_destroy(&threads->lock);
}
