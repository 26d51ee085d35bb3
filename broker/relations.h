/* broker/relations.h: the tables that one attempt at a statement sees. Each is fixed at the moment the binder first
 * asks for it, and held until the arena is released. */
#pragma once
#include "broker/broker.h"

typedef struct Relation {
    struct Relation *next;
    const char *name;
    const Schema *schema;
    const Table *table; /* NULL for a system table. */
    Segment **rows;     /* A system table's. */
    uint32_t segment_count;
    const char *warning; /* Or NULL. */
} Relation;

typedef struct {
    Session session;
    const BrokerParts *parts;

    Arena *arena;
    bool with_rows; /* Whether to make the rows of system tables. */

    Statistics statistics;
    Relation *found;
    const Snapshot *snapshot;
    Error *failure; /* A Session has no other way to say that a lookup went wrong. */
    bool failed;
} Relations;

/* Binds a statement to the tables as they are now. */
MUST_USE bool relations_bind(Relations *relations, const Statement *statement, BoundStatement *bound, Error *err);
/* Those that were bound, by full name; else NULL. */
const Relation *relations_find(const Relations *relations, const char *name);
/* The version that the statement reads. In a cluster, only a broker whose lease holds may take one. */
MUST_USE const Snapshot *relations_snapshot(Relations *relations, Error *err);
/* The columns that a view of the snapshot has, as view_describe gives them. */
MUST_USE const Schema *view_columns(const BrokerParts *parts, const Snapshot *snapshot, const char *name, Arena *arena,
                                    Error *err);
