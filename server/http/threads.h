/* server/http/threads.h: what civetweb does not let us configure about its threads: the size of their stacks, how long
 * a connection that says nothing may hold one that others need, and how soon they notice that it is stopping or that
 * their client has gone. */
#pragma once
#include "base/error.h"

#include <civetweb.h>
#include <pthread.h>

/* Watches the threads of one civetweb context. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t watcher;
    struct HttpThread *first;
    bool stopping, stopped;
} HttpThreads;

MUST_USE bool http_threads_watch(HttpThreads *threads, Error *err);
/* Call these around mg_stop, which would otherwise wait for up to two seconds. */
void http_threads_hurry(HttpThreads *threads);
void http_threads_end(HttpThreads *threads);

/* The rest are for civetweb's threads to report on themselves. */
typedef enum {
    THREAD_ACCEPTS,
    THREAD_IS_FREE,
    THREAD_AWAITS_FIRST_REQUEST,
    THREAD_SERVES,
} HttpThreadState;

void http_thread_enter(HttpThreads *threads, HttpThreadState state);
void http_thread_become(HttpThreads *threads, HttpThreadState state);
void http_thread_leave(HttpThreads *threads);
/* Gives a flag that is set if the request's client hangs up while a long piece of work goes on. */
_Atomic bool *http_thread_begin_work(const struct mg_request_info *request);
void http_thread_end_work(void);
/* While the work sends part of its answer, setting that flag breaks the connection. */
void http_thread_note_sending(bool sending);
