/* broker/scatter/scatter.h: one run of a query on many nodes: what it counts, and what it does about missing rows.
 * Everything in this folder runs on the query's thread. */
#pragma once
#include "broker/admission.h"
#include "broker/options.h"
#include "broker/scatter/attempt.h"

/* What a run that has failed asks of the next one. */
typedef struct {
    bool wanted;
    bool awaits_holder; /* It should wait for the cluster to change first. */
    bool split;         /* One server could not do it all. */
    uint32_t failed_exchanges;
    const char *awaited; /* Why it last waited for a holder, or NULL. */
    Arena *arena;        /* Outlasts the runs. */
} Restart;

/* What the stages of one run share. */
typedef struct {
    FragmentService *service;
    Doubts *doubts;
    const QueryOptions *options;
    Execution *execution;
    Arena *arena;
    Restart *restart;
    ResultSummary *summary;
    const Members *members;
    RpcInbox *inbox;
} Scatter;

INLINE const Member *scatter_member(const Scatter *scatter, uint32_t node) { return &scatter->members->members[node]; }
INLINE Ticket *scatter_ticket(const Scatter *scatter) { return (Ticket *)scatter->execution->overseer; }
/* NULL on a single node. */
INLINE Rpc *scatter_rpc(const Scatter *scatter) { return scatter->service->exchanges.rpc; }

/* A NULL warning has failed already. */
MUST_USE bool scatter_warn(Scatter *scatter, const char *warning, Error *err);
/* Rows that cannot be had: an error, or with the option "allow_partial" a warning. A NULL `what` has failed already. */
MUST_USE bool scatter_miss(Scatter *scatter, const char *what, const char *why, Error *err);
/* Live rows have no replica, so the query also asks to start again once another node has taken them over. */
MUST_USE bool scatter_miss_live_rows(Scatter *scatter, const char *partitions, const char *why, Error *err);
/* Adds what a node counted to the query's figures. The node may be NO_NODE. */
MUST_USE bool scatter_count(Scatter *scatter, uint32_t node, const FragmentEnd *end, int64_t run_us, Error *err);
