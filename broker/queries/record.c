#include "broker/queries/record.h"

#include "base/text/json.h"
#include "base/text/utf8.h"
#include "broker/queries/secrets.h"
#include "ingest/fixed_rows.h"

void record_write(Buffer *out, const QueryRecord *record, bool with_operators) {
    wire_put_bytes(out, record->id);
    wire_put_bytes(out, record->sql);
    wire_put_bytes(out, record->error);
    wire_put_bytes(out, with_operators ? record->operators : (Bytes){0});
    wire_put_unsigned(out, record->state);
    wire_put_unsigned(out, record->code);
    wire_put_unsigned(out, record->has_operators);
    int64_t times[] = {record->started_at, record->plan_us, record->queue_us, record->run_us};
    uint64_t counts[] = {record->result_rows, record->rows_scanned, record->peak_bytes, record->spilled_bytes};
    for (size_t i = 0; i < COUNT_OF(times); i++) wire_put_signed(out, times[i]);
    for (size_t i = 0; i < COUNT_OF(counts); i++) wire_put_unsigned(out, counts[i]);
}

QueryRecord record_read(WireReader *in) {
    QueryRecord record;
    record.id = wire_bytes(in);
    record.sql = wire_bytes(in);
    record.error = wire_bytes(in);
    record.operators = wire_bytes(in);
    record.state = (QueryState)wire_at_most(in, QUERY_CANCELLED);
    record.code = (ErrorCode)wire_at_most(in, ERR_CORRUPT);
    record.has_operators = wire_at_most(in, 1);
    int64_t *times[] = {&record.started_at, &record.plan_us, &record.queue_us, &record.run_us};
    uint64_t *counts[] = {&record.result_rows, &record.rows_scanned, &record.peak_bytes, &record.spilled_bytes};
    for (size_t i = 0; i < COUNT_OF(times); i++) *times[i] = wire_signed(in);
    for (size_t i = 0; i < COUNT_OF(counts); i++) *counts[i] = wire_unsigned(in);
    return record;
}

/* Text that has been cut may end within a character. */
static const char *repaired(Bytes text, Arena *arena, Error *err) {
    AUTO(buffer_release) Buffer valid = {.budget = arena->budget};
    utf8_put_repaired(&valid, text);
    return buffer_check(&valid, err) ? arena_text(arena, buffer_bytes(&valid), err) : NULL;
}

/* What marks a secret may be in the part that was cut off. */
static const char *shown_sql(Bytes sql, Arena *arena, Error *err) {
    bool is_cut = sql.size >= RECORD_SQL_BYTES;
    if (!is_cut && !sql_may_hold_secret(sql)) return repaired(sql, arena, err);
    AUTO(buffer_release) Buffer hidden = {.budget = arena->budget};
    sql_put_hidden(&hidden, sql);
    if (is_cut) buffer_text(&hidden, "...");
    return buffer_check(&hidden, err) ? repaired(buffer_bytes(&hidden), arena, err) : NULL;
}

static Value milliseconds(int64_t micros) { return value_double((double)micros / 1000); }

bool record_add_row(Listing *rows, const QueryRecord *record, const char *node, Error *err) {
    static const char *const states[] = {[QUERY_QUEUED] = "QUEUED",
                                         [QUERY_RUNNING] = "RUNNING",
                                         [QUERY_SUCCEEDED] = "SUCCEEDED",
                                         [QUERY_FAILED] = "FAILED",
                                         [QUERY_CANCELLED] = "CANCELLED"};
    const char *id, *sql, *error;
    TRY((id = repaired(record->id, rows->arena, err)) && (sql = shown_sql(record->sql, rows->arena, err)) &&
        (error = repaired(record->error, rows->arena, err)));
    return LISTING_ADD(rows, err, value_text(id), value_text(node), value_text(states[record->state]), value_text(sql),
                       cell_time(record->started_at), milliseconds(record->plan_us), milliseconds(record->queue_us),
                       milliseconds(record->run_us), cell_count(record->result_rows), cell_count(record->rows_scanned),
                       cell_count(record->peak_bytes), cell_count(record->spilled_bytes),
                       value_text(record->code ? error_code_name(record->code) : NULL), cell_text(error),
                       value_boolean(record->has_operators));
}

bool record_put_profile(Buffer *out, const QueryRecord *record, const char *node, Arena *arena, Error *err) {
    static const ListingColumn columns[LISTING_MAX_COLUMNS + 1] = QUERY_COLUMNS;
    Listing row = listing_make(columns, arena);
    TRY(record_add_row(&row, record, node, err));
    for (uint32_t i = 0; i < row.column_count; i++) {
        buffer_printf(out, "%c\"%s\":", i ? ',' : '{', row.names[i]);
        json_put_value(out, &row.rows[0][i]);
    }
    Bytes operators = record->operators.size ? record->operators : BYTES("\"operators\":[]");
    buffer_char(out, ',');
    buffer_append(out, operators.data, operators.size);
    buffer_text(out, "}\n");
    return buffer_check(out, err);
}
