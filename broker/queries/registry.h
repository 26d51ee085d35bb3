/* broker/queries/registry.h: the statements that this node is running, and those that it remembers. Any thread may
 * call. Ids are spread over shards that each have their own lock and history, so statements seldom meet. */
#pragma once
#include "broker/queries/record.h"

/* Lives on the stack of the thread that runs the statement, which alone changes it. */
typedef struct RunningQuery {
    struct RunningQuery *next, **link; /* `link` is NULL while it is not in the registry. */
    struct RegistryShard *shard;
    char *id;
    Bytes sql;
    _Atomic bool *cancelled;
    const Budget *budget;
    int64_t started, started_at; /* By clock_steady, and by clock_wall. */
    _Atomic int64_t plan_us, queue_us;
    _Atomic bool queued;
} RunningQuery;

typedef struct QueryRegistry QueryRegistry;

MUST_USE QueryRegistry *registry_create(Error *err);
void registry_destroy(QueryRegistry *registry);

/* Makes up the id if it is empty; it has room for QUERY_ID_MAX bytes. Fails when a running statement has the id, and
 * with ERR_CANCELLED after registry_close. */
MUST_USE bool registry_enter(QueryRegistry *registry, RunningQuery *query, Error *err);
/* The part of a record that the registry knows. */
QueryRecord running_record(const RunningQuery *query, int64_t now);
/* Moves it to the history, even if registry_enter failed. A second call replaces the record of the first. */
void registry_leave(RunningQuery *query, const QueryRecord *record);

bool registry_cancel(QueryRegistry *registry, Bytes id);
/* Cancels them all. */
void registry_close(QueryRegistry *registry);
/* Appends the wire form of all records without their operators or, given an id, of those that have it, whole. */
void registry_write(QueryRegistry *registry, Bytes id, Buffer *out);
