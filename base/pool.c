#include "base/pool.h"

#include "base/memory.h"
#include "base/meter.h"
#include "base/patience.h"

#include <pthread.h>
#include <sched.h>

_Thread_local const Patience *thread_patience;

typedef struct {
    _Atomic size_t next;
    size_t end;
} Stretch;

typedef struct Job {
    struct Job *next;
    PoolTask task;
    void *context;
    Meter *meter; /* The caller's, as is the next. */
    const Patience *patience;
    uint32_t stretch_count;
    _Atomic uint32_t helpers; /* Pool threads inside the job; changed under the pool's lock. */
    _Atomic bool failed;
    Error *err;
    Stretch stretches[POOL_MAX_THREADS];
} Job;

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t job_added, helper_left;
    Job *jobs; /* Those that may still have tasks, next turn first. */
    _Atomic uint32_t job_count;
    uint32_t thread_count, started, numbered;
    bool stopping;
    pthread_t threads[POOL_MAX_THREADS];
};

/* Runs one task; false when none is left. */
static bool run_next(Job *job, uint32_t worker) {
    for (uint32_t i = 0; i < job->stretch_count && !job->failed; i++) {
        Stretch *stretch = &job->stretches[(worker + i) % job->stretch_count];
        if (stretch->next >= stretch->end) continue;
        size_t task = stretch->next++;
        if (task >= stretch->end) continue;
        Error err;
        if (!job->task(job->context, worker, task, &err) && !atomic_exchange(&job->failed, true)) *job->err = err;
        return true;
    }
    return false;
}

static bool unlist(Pool *pool, const Job *job) {
    for (Job **link = &pool->jobs; *link; link = &(*link)->next) {
        if (*link != job) continue;
        *link = job->next;
        pool->job_count--;
        return true;
    }
    return false;
}

static void list_last(Pool *pool, Job *job) {
    Job **link = &pool->jobs;
    while (*link) link = &(*link)->next;
    job->next = NULL;
    *link = job;
    pool->job_count++;
}

static void *help(void *argument) {
    Pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    uint32_t worker = ++pool->numbered;
    metering.lane = worker;
    while (!pool->stopping) {
        Job *job = pool->jobs;
        if (!job) {
            pthread_cond_wait(&pool->job_added, &pool->lock);
            continue;
        }
        unlist(pool, job);
        list_last(pool, job);
        job->helpers++;
        pthread_mutex_unlock(&pool->lock);
        thread_patience = job->patience;
        meter_use(job->meter && worker < job->meter->lane_count ? job->meter : NULL);
        bool more = run_next(job, worker);
        while (more && pool->job_count <= 1) more = run_next(job, worker);
        meter_use(NULL);
        pthread_mutex_lock(&pool->lock);
        if (!more) unlist(pool, job);
        if (!--job->helpers) pthread_cond_broadcast(&pool->helper_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

Pool *pool_create(uint32_t threads, Error *err) {
    cpu_set_t allowed;
    if (!threads) threads = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (uint32_t)CPU_COUNT(&allowed);
    Pool *pool = memory_alloc(NULL, sizeof *pool, err);
    TRY(pool);
    *pool = (Pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                   .job_added = PTHREAD_COND_INITIALIZER,
                   .helper_left = PTHREAD_COND_INITIALIZER,
                   .thread_count = MIN(threads, POOL_MAX_THREADS)};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, QUERY_STACK_BYTES);
    while (pool->started + 1 < pool->thread_count &&
           !pthread_create(&pool->threads[pool->started], &attributes, help, pool))
        pool->started++;
    pthread_attr_destroy(&attributes);
    if (pool->started + 1 == pool->thread_count) return pool;
    pool_destroy(pool);
    error_set(err, ERR_UNAVAILABLE, "could not start %u threads", threads);
    return NULL;
}

void pool_destroy(Pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->job_added);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
    memory_free(NULL, pool, sizeof *pool);
}

uint32_t pool_threads(const Pool *pool) { return pool ? pool->thread_count : 1; }

static void wait_for_helpers(Pool *pool, Job *job) {
    enum { YIELDS_BEFORE_SLEEP = 200 }; /* A last morsel usually ends sooner than a sleeping thread wakes. */
    AUTO(meter_end_wait) uint64_t since = meter_ticks();
    pthread_mutex_lock(&pool->lock);
    unlist(pool, job);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && job->helpers; i++) sched_yield();
    pthread_mutex_lock(&pool->lock);
    while (job->helpers) pthread_cond_wait(&pool->helper_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_run(Pool *pool, size_t count, PoolTask task, void *context, Error *err) {
    if (count <= 1 || pool_threads(pool) == 1) {
        for (size_t i = 0; i < count; i++) TRY(task(context, 0, i, err));
        return true;
    }
    Job job = {.task = task,
               .context = context,
               .meter = metering.meter,
               .patience = thread_patience,
               .stretch_count = (uint32_t)MIN(count, pool->thread_count),
               .err = err};
    for (size_t i = 0; i < job.stretch_count; i++) {
        job.stretches[i].next = count * i / job.stretch_count;
        job.stretches[i].end = count * (i + 1) / job.stretch_count;
    }
    pthread_mutex_lock(&pool->lock);
    list_last(pool, &job);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->job_added);
    while (run_next(&job, 0)) continue;
    wait_for_helpers(pool, &job);
    return !job.failed;
}
