/* broker/queries/record.h: what is known of one statement, as a row of sys.queries and as its profile. */
#pragma once
#include "base/wire.h"
#include "broker/listing.h"

/* Of a statement's text. */
enum { RECORD_SQL_BYTES = 4096 };

typedef enum { QUERY_QUEUED, QUERY_RUNNING, QUERY_SUCCEEDED, QUERY_FAILED, QUERY_CANCELLED } QueryState;

/* The text is borrowed. */
typedef struct {
    Bytes id;
    Bytes sql; /* As it was sent: secrets are hidden when it is shown, so that a small query need not look for them. */
    Bytes error;     /* With secrets hidden. */
    Bytes operators; /* The profile's JSON members, with secrets hidden; empty when none were kept. */
    QueryState state;
    ErrorCode code;
    int64_t started_at, plan_us, queue_us, run_us;
    uint64_t result_rows, rows_scanned, peak_bytes, spilled_bytes;
    bool has_operators; /* Even when they were left out of the wire form. */
} QueryRecord;

void record_write(Buffer *out, const QueryRecord *record, bool with_operators);
QueryRecord record_read(WireReader *in);

#define QUERY_COLUMNS                                                                                         \
    {                                                                                                         \
        {"query_id", TYPE_VARCHAR}, {"node", TYPE_VARCHAR}, {"state", TYPE_VARCHAR}, {"sql", TYPE_VARCHAR},   \
            {"started_at", TYPE_TIMESTAMP}, {"plan_ms", TYPE_DOUBLE}, {"queue_ms", TYPE_DOUBLE},              \
            {"run_ms", TYPE_DOUBLE}, {"result_rows", TYPE_BIGINT}, {"rows_scanned", TYPE_BIGINT},             \
            {"peak_memory_bytes", TYPE_BIGINT}, {"spilled_bytes", TYPE_BIGINT}, {"error_code", TYPE_VARCHAR}, \
            {"error", TYPE_VARCHAR}, {"has_profile", TYPE_BOOLEAN},                                           \
    }

/* `node` is the broker that took the statement. */
MUST_USE bool record_add_row(Listing *rows, const QueryRecord *record, const char *node, Error *err);
/* A JSON object of the same columns, and the operators. */
MUST_USE bool record_put_profile(Buffer *out, const QueryRecord *record, const char *node, Arena *arena, Error *err);
