#include "broker/queries/registry.h"

#include "base/hash.h"
#include "base/time/clock.h"
#include "base/waiting.h"

enum { SHARDS = 16, RECORDS_A_SHELF = 32, BYTES_A_SHELF = 256 << 10 };

/* A statement can push out only those of its own kind. */
typedef enum { SHELF_QUICK, SHELF_FAILED, SHELF_PROFILED, SHELF_SLOW, SHELF_END } ShelfKind;

typedef struct Kept {
    struct Kept *newer;
    size_t size;
    QueryRecord record;
    char text[];
} Kept;

typedef struct {
    Kept *oldest, **end;
    size_t count, size;
} Shelf;

typedef struct RegistryShard {
    pthread_mutex_t lock;
    RunningQuery *running;
    bool closed;
    Shelf shelves[SHELF_END];
    char own_cache_line[64];
} Shard;

struct QueryRegistry {
    Shard shards[SHARDS];
};

#define EACH_SHARD(shard, registry) \
    for (Shard *shard = (registry)->shards; shard < (registry)->shards + SHARDS; shard++)
#define EACH_SHELF(shelf, shard) for (Shelf *shelf = (shard)->shelves; shelf < (shard)->shelves + SHELF_END; shelf++)

QueryRegistry *registry_create(Error *err) {
    QueryRegistry *registry = memory_zalloc(NULL, sizeof *registry, err);
    TRY(registry);
    EACH_SHARD (shard, registry) {
        pthread_mutex_init(&shard->lock, NULL);
        EACH_SHELF (shelf, shard) shelf->end = &shelf->oldest;
    }
    return registry;
}

static void forget(Shelf *shelf, Kept **link) {
    Kept *kept = *link;
    *link = kept->newer;
    if (!*link) shelf->end = link;
    shelf->count--;
    shelf->size -= kept->size;
    memory_free(NULL, kept, kept->size);
}

void registry_destroy(QueryRegistry *registry) {
    EACH_SHARD (shard, registry) {
        ASSERT(!shard->running);
        EACH_SHELF (shelf, shard) {
            while (shelf->oldest) forget(shelf, &shelf->oldest);
        }
        pthread_mutex_destroy(&shard->lock);
    }
    memory_free(NULL, registry, sizeof *registry);
}

static Shard *shard_of(QueryRegistry *registry, Bytes id) { return &registry->shards[hash_bytes(id) % SHARDS]; }

static RunningQuery *find(const Shard *shard, Bytes id) {
    RunningQuery *query = shard->running;
    while (query && !bytes_equal(bytes_of(query->id), id)) query = query->next;
    return query;
}

static void make_id(char *id) {
    enum { DIGITS = 16 };
    static _Thread_local uint64_t last;
    if (!last) random_bytes(&last, sizeof last);
    uint64_t number = ++last;
    for (int i = DIGITS - 1; i >= 0; i--, number >>= 4) id[i] = "0123456789abcdef"[number & 15];
    id[DIGITS] = '\0';
}

bool registry_enter(QueryRegistry *registry, RunningQuery *query, Error *err) {
    bool is_chosen = *query->id;
    if (!is_chosen) make_id(query->id);
    Bytes id = bytes_of(query->id);
    Shard *shard = query->shard = shard_of(registry, id);
    pthread_mutex_lock(&shard->lock);
    bool closed = shard->closed, taken = is_chosen && find(shard, id);
    if (!closed && !taken) {
        query->next = shard->running;
        query->link = &shard->running;
        if (query->next) query->next->link = &query->next;
        shard->running = query;
    }
    pthread_mutex_unlock(&shard->lock);
    if (closed) return error_set(err, ERR_CANCELLED, "the query was cancelled");
    return !taken || error_set(err, ERR_CONFLICT, "a query with the id \"%s\" is already running", query->id);
}

QueryRecord running_record(const RunningQuery *query, int64_t now) {
    bool queued = query->queued;
    int64_t elapsed = now - query->started, plan_us = queued ? 0 : query->plan_us;
    int64_t queue_us = queued ? elapsed : query->queue_us;
    return (QueryRecord){bytes_of(query->id),
                         {query->sql.data, MIN(query->sql.size, (size_t)RECORD_SQL_BYTES)},
                         .state = queued ? QUERY_QUEUED : QUERY_RUNNING,
                         .started_at = query->started_at,
                         .plan_us = plan_us,
                         .queue_us = queue_us,
                         .run_us = MAX(elapsed - plan_us - queue_us, 0),
                         .peak_bytes = query->budget->peak};
}

/* NULL for want of memory, and the statement is then not remembered. */
static Kept *copy_record(const QueryRecord *record) {
    Error ignored;
    size_t size = sizeof(Kept) + record->id.size + record->sql.size + record->error.size + record->operators.size;
    Kept *kept = memory_alloc(NULL, size, &ignored);
    TRY(kept);
    *kept = (Kept){NULL, size, *record};
    Bytes *texts[] = {&kept->record.id, &kept->record.sql, &kept->record.error, &kept->record.operators};
    char *at = kept->text;
    for (size_t i = 0; i < COUNT_OF(texts); at += texts[i++]->size) {
        copy_bytes(at, texts[i]->data, texts[i]->size);
        texts[i]->data = at;
    }
    return kept;
}

static ShelfKind shelf_for(const QueryRecord *record) {
    if (record->plan_us + record->queue_us + record->run_us >= SECOND) return SHELF_SLOW;
    return record->code ? SHELF_FAILED : record->has_operators ? SHELF_PROFILED : SHELF_QUICK;
}

static void keep(Shelf *shelf, Kept *kept) {
    while (shelf->oldest && (shelf->count == RECORDS_A_SHELF || shelf->size + kept->size > BYTES_A_SHELF))
        forget(shelf, &shelf->oldest);
    *shelf->end = kept;
    shelf->end = &kept->newer;
    shelf->count++;
    shelf->size += kept->size;
}

static void forget_earlier_record(Shard *shard, const QueryRecord *record) {
    EACH_SHELF (shelf, shard) {
        for (Kept **link = &shelf->oldest; *link; link = &(*link)->newer) {
            if ((*link)->record.started_at != record->started_at || !bytes_equal((*link)->record.id, record->id))
                continue;
            forget(shelf, link);
            return;
        }
    }
}

void registry_leave(RunningQuery *query, const QueryRecord *record) {
    Shard *shard = query->shard;
    Kept *kept = copy_record(record);
    pthread_mutex_lock(&shard->lock);
    if (query->link) {
        *query->link = query->next;
        if (query->next) query->next->link = query->link;
        query->link = NULL;
    } else {
        forget_earlier_record(shard, record);
    }
    if (kept) keep(&shard->shelves[shelf_for(record)], kept);
    pthread_mutex_unlock(&shard->lock);
}

bool registry_cancel(QueryRegistry *registry, Bytes id) {
    Shard *shard = shard_of(registry, id);
    pthread_mutex_lock(&shard->lock);
    RunningQuery *query = find(shard, id);
    if (query) *query->cancelled = true;
    pthread_mutex_unlock(&shard->lock);
    return query != NULL;
}

void registry_close(QueryRegistry *registry) {
    EACH_SHARD (shard, registry) {
        pthread_mutex_lock(&shard->lock);
        shard->closed = true;
        for (RunningQuery *query = shard->running; query; query = query->next) *query->cancelled = true;
        pthread_mutex_unlock(&shard->lock);
    }
}

static void write_if_wanted(Buffer *out, const QueryRecord *record, Bytes id) {
    if (!id.size || bytes_equal(record->id, id)) record_write(out, record, id.size);
}

void registry_write(QueryRegistry *registry, Bytes id, Buffer *out) {
    EACH_SHARD (shard, registry) {
        pthread_mutex_lock(&shard->lock);
        for (const RunningQuery *query = shard->running; query; query = query->next) {
            QueryRecord record = running_record(query, clock_steady());
            write_if_wanted(out, &record, id);
        }
        EACH_SHELF (shelf, shard) {
            for (const Kept *kept = shelf->oldest; kept; kept = kept->newer) write_if_wanted(out, &kept->record, id);
        }
        pthread_mutex_unlock(&shard->lock);
    }
}
