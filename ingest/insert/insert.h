/* ingest/insert/insert.h: a query's rows into a table, as one commit. The rows are sealed as they come, so any number
 * fit the budget, and nothing shows before the commit. For the thread that runs the query, and its workers. */
#pragma once
#include "ingest/ingest.h"
#include "query/sql/statement.h"

typedef enum { INSERT_APPEND, INSERT_CREATE, INSERT_CREATE_OR_REPLACE } InsertMode;

/* Everything is borrowed until the insertion is destroyed. */
typedef struct {
    InsertMode mode;
    const char *table;
    const Table *existing; /* INSERT_APPEND: the version that `write` was bound to. */
    const BoundWrite *write;
    const Type *types; /* Of the rows. */
    uint32_t column_count;
    const Execution *execution;
    Budget *budget; /* For the rows until they are sealed: the node's, or a child with the same limit. */
} InsertPlan;

typedef struct Insertion Insertion;

MUST_USE Insertion *insertion_start(Ingest *ingest, const InsertPlan *plan, Error *err);
/* A value that does not fit its column fails the write with ERR_DATA. */
RowSink *insertion_sink(Insertion *insertion);
/* After the last row. It stores nothing yet, so the statement can still start again. */
MUST_USE bool insertion_seal(Insertion *insertion, Error *err);
/* Once, after that. Returns when the rows are durable and every broker has them. After ERR_STALE, bind and run the
 * query again. */
MUST_USE bool insertion_commit(Insertion *insertion, uint64_t *row_count, Error *err);
/* Removes what was not committed. Takes NULL too. */
void insertion_destroy(Insertion *insertion);
/* For AUTO. */
INLINE void insertion_cleanup(Insertion **insertion) { insertion_destroy(*insertion); }
