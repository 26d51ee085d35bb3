/* broker/route.h: which segments and live rows a plan must read, which nodes read them, and the run that follows. */
#pragma once
#include "broker/relations.h"
#include "broker/scatter/split_run.h"

typedef enum {
    ROUTE_HERE,  /* This node has every row. */
    ROUTE_WHOLE, /* One other node has. */
    ROUTE_SPLIT,
} RouteKind;

typedef struct {
    Scatter scatter; /* The caller fills it in, up to its members. */
    const Plan *plan;
    const Snapshot *snapshot;
    Readings readings;
    RouteKind kind;
    uint32_t server_count, sealed_count, pruned_count;
} Route;

/* The route lasts as long as the scatter's arena. `plan` may be NULL. */
MUST_USE bool route_make(Route *route, const Plan *plan, const Relations *relations, Error *err);
/* The sealed rows that the plan is sure to group, sort or hold for a join, whatever the indexes can do. */
uint64_t route_held_rows(const Route *route);
MUST_USE bool route_split_plans(const Route *route, SplitPlans *plans, Error *err);
MUST_USE bool route_run(Route *route, RowSink *sink, Error *err);
