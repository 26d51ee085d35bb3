/* broker/result.h: what a statement gives back, and the interface of whoever takes it. */
#pragma once
#include "query/execution.h"

enum { QUERY_ID_MAX = 64 };

/* A statement that gives no rows, such as CREATE TABLE, has no columns. */
typedef struct {
    const char *const *names;
    const Type *types;
    uint32_t count;
} ResultColumns;

/* One node's part in a query. */
typedef struct {
    const char *node;
    uint64_t rows_scanned, bytes_scanned, segments_scanned;
    int64_t run_us; /* From asking it to its last row, over all its fragments. */
} NodeFigures;

typedef struct {
    const char *query_id;
    int64_t plan_us, queue_us,
        run_us; /* Queueing is waiting for a turn or for streams, and tries that started again. */
    ScanStats scan;
    size_t peak_bytes; /* The most memory that the broker, or any one fragment, held. */
    uint32_t servers;
    NodeFigures *nodes; /* In a cluster. */
    uint32_t node_count, retries, hedges, exchanges;
    bool partial; /* Rows are missing, which the option "allow_partial" allowed, and a warning names them. */
    const char **warnings;
    uint32_t warning_count;
} ResultSummary;

/* Called on the thread that runs the statement: `begin` once, `write` for each batch, `end` once. A failure, the
 * statement's or the writer's, stops the calls at any point, so only a result that reached `end` is whole.
 * The columns last until `end` returns. A batch is flat, has a row, and lasts for its call. */
typedef struct ResultWriter {
    bool (*begin)(struct ResultWriter *writer, const ResultColumns *columns, Error *err);
    bool (*write)(struct ResultWriter *writer, const Batch *batch, Error *err);
    bool (*end)(struct ResultWriter *writer, const ResultSummary *summary, Error *err);
} ResultWriter;
