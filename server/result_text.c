#include "server/result_text.h"

#include "base/cast.h"
#include "base/text/json.h"
#include "base/text/number.h"
#include "base/text/utf8.h"
#include "base/time/time_text.h"

#include <jansson.h>
#include <math.h>

enum {
    PREFETCH_ROWS = 8,
    FLUSH_BYTES = 256 << 10,
    FIXED_CELL_SIZE = MAX((int)NUMBER_TEXT_SIZE, (int)TIME_TEXT_SIZE) + 2
};

bool result_format_parse(Bytes name, ResultFormat *format, Error *err) {
    static const char *const names[] = {
        [RESULT_JSON] = "json", [RESULT_NDJSON] = "ndjson", [RESULT_CSV] = "csv", [RESULT_SPREADSHEET] = "spreadsheet"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!bytes_equal(name, bytes_of(names[i]))) continue;
        *format = (ResultFormat)i;
        return true;
    }
    error_set(err, ERR_INVALID, "unknown format \"%.*s\"", BYTES_SHOWN(name));
    return error_hint(err, "use json, ndjson, csv or spreadsheet");
}

static bool is_csv(const ResultText *result) { return result->format >= RESULT_CSV; }

/* Subtracting n from each byte borrows into the top bit of those below n. */
INLINE bool word_may_need_quotes(uint64_t word) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    return ((word - ones * ('\r' + 1)) | ((word ^ ones * '"') - ones) | ((word ^ ones * ',') - ones)) & ~word &
           ones * 0x80;
}

static bool needs_quotes(Bytes text) {
    size_t at = 0;
    while (at + 8 <= text.size && !word_may_need_quotes(load64(text.data + at))) at += 8;
    if (at && at + 8 > text.size && !word_may_need_quotes(load64(text.data + text.size - 8))) return false;
    static const bool special[256] = {[','] = true, ['"'] = true, ['\n'] = true, ['\r'] = true};
    bool found = !text.size;
    for (; at < text.size; at++) found |= special[(unsigned char)text.data[at]];
    return found;
}

static void put_csv_text(Buffer *out, Bytes text, bool defuse) {
    bool formula = defuse && text.size && text.data[0] && strchr("=+-@\t\r\n", text.data[0]);
    if (!defuse && !needs_quotes(text)) {
        buffer_append(out, text.data, text.size);
        return;
    }
    /* A spreadsheet may split on ';' or a tab instead, so there all text is quoted. */
    buffer_text(out, formula ? "\"'" : "\"");
    for (const char *quote; text.size && (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote - text.data) + 1;
        buffer_append(out, text.data, size);
        buffer_char(out, '"');
        text = (Bytes){quote + 1, text.size - size};
    }
    buffer_append(out, text.data, text.size);
    buffer_char(out, '"');
}

/* The plain path, which takes any value. */
static void put_any_cell(ResultText *result, const Vector *column, uint32_t row, bool csv) {
    Value value = vector_get(column, row);
    if (!csv) {
        json_put_value(&result->text, &value);
        return;
    }
    result->cell.size = 0;
    value_put_text(&result->cell, &value);
    bool is_text = value.type.id == TYPE_BINARY || (value.type.id == TYPE_MIXED && value.text.data[0] == '"');
    put_csv_text(&result->text, buffer_bytes(&result->cell), is_text && result->format == RESULT_SPREADSHEET);
}

/* Writes a number or a time in place and returns its size; 0 for any other value. */
INLINE size_t format_fixed_cell(const Vector *column, uint32_t row, bool csv, char *at) {
    switch (column->type.id) {
    case TYPE_BIGINT: return integer_format(column->integers[row], at);
    case TYPE_DOUBLE: return isfinite(column->reals[row]) ? real_format(column->reals[row], at) : 0;
    case TYPE_DECIMAL: return decimal_format(vector_decimal(column, row), column->type.scale, at);
    case TYPE_DATE:
    case TYPE_TIMESTAMP: {
        size_t (*format)(int64_t, char *) = column->type.id == TYPE_DATE ? date_format : timestamp_format;
        if (csv) return format(column->integers[row], at);
        size_t size = format(column->integers[row], at + 1);
        at[0] = at[size + 1] = '"';
        return size + 2;
    }
    default: return 0;
    }
}

INLINE void put_cell(ResultText *result, const Vector *column, uint32_t row, Bytes prefix, bool csv) {
    Buffer *out = &result->text;
    char *at = buffer_reserve(out, prefix.size + FIXED_CELL_SIZE);
    if (UNLIKELY(!at)) return;
    if (prefix.size == 1)
        *at = *prefix.data;
    else
        copy_bytes(at, prefix.data, prefix.size);
    out->size += prefix.size;
    if (vector_is_null(column, row) || column->type.id == TYPE_NULL) {
        if (!csv) buffer_text(out, "null");
    } else if (column->type.id != TYPE_VARCHAR) {
        size_t size = format_fixed_cell(column, row, csv, at + prefix.size);
        out->size += size;
        if (!size) put_any_cell(result, column, row, csv);
    } else if (csv) {
        put_csv_text(out, column->texts[row], result->format == RESULT_SPREADSHEET);
    } else {
        json_put_string(out, column->texts[row]);
    }
}

static bool flush(ResultText *result, const ResultSummary *summary, Error *err) {
    return buffer_check(&result->text, err) && buffer_check(&result->cell, err) && result->flush(result, summary, err);
}

/* After a sort or a join, each row's text lies anywhere. */
INLINE void prefetch_texts(const Batch *batch, uint32_t row) {
    for (const Vector *column = batch->columns; column < batch->columns + batch->column_count; column++)
        if (type_layout(column->type) == LAYOUT_TEXT) __builtin_prefetch(column->texts[row].data);
}

INLINE bool put_rows(ResultText *result, const Batch *batch, ResultFormat format, Error *err) {
    Buffer *out = &result->text;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        if (row + PREFETCH_ROWS < batch->row_count) prefetch_texts(batch, row + PREFETCH_ROWS);
        if (format == RESULT_JSON && result->has_rows) buffer_char(out, ',');
        result->has_rows = true;
        /* The first column's prefix is what opens a row. */
        if (UNLIKELY(!result->columns.count) && format != RESULT_CSV)
            buffer_char(out, format == RESULT_JSON ? '[' : '{');
        for (uint32_t i = 0; i < result->columns.count; i++)
            put_cell(result, &batch->columns[i], row, result->prefixes[i], format == RESULT_CSV);
        buffer_text(out, format == RESULT_JSON ? "]" : format == RESULT_NDJSON ? "}\n" : "\n");
        if (UNLIKELY(out->size >= FLUSH_BYTES || out->failed)) TRY(flush(result, NULL, err));
    }
    return true;
}

static bool write_batch(ResultWriter *writer, const Batch *batch, Error *err) {
    ResultText *result = (ResultText *)writer;
    if (is_csv(result)) return put_rows(result, batch, RESULT_CSV, err);
    if (result->format == RESULT_NDJSON) return put_rows(result, batch, RESULT_NDJSON, err);
    return put_rows(result, batch, RESULT_JSON, err);
}

/* A reader keeps only one of two equal keys, so a repeated name gets a number that no other column has. */
static bool make_keys(ResultText *result, Error *err) {
    const ResultColumns *columns = &result->columns;
    json_auto_t *uses = json_object();
    for (uint32_t i = 0; i < columns->count; i++)
        if (json_object_set_new_nocheck(uses, columns->names[i], json_integer(0)))
            return error_set(err, ERR_MEMORY, "could not get memory");
    for (uint32_t i = 0; i < columns->count; i++) {
        const char *name = columns->names[i], *key = name;
        json_t *counter = json_object_get(uses, name);
        json_int_t number = json_integer_value(counter) + 1;
        for (; number > 1; number++) {
            TRY(key = arena_printf(&result->arena, err, "%s_%lld", name, number));
            if (!json_object_get(uses, key)) break;
        }
        json_integer_set(counter, number);
        result->cell.size = 0;
        buffer_char(&result->cell, i ? ',' : '{');
        json_put_string(&result->cell, bytes_of(key));
        buffer_char(&result->cell, ':');
        result->prefixes[i] = (Bytes){arena_text(&result->arena, buffer_bytes(&result->cell), err), result->cell.size};
        TRY(result->prefixes[i].data);
    }
    return true;
}

static void put_json_head(Buffer *out, const ResultColumns *columns) {
    buffer_text(out, "{\"columns\":[");
    for (uint32_t i = 0; i < columns->count; i++) {
        buffer_text(out, i ? ",{\"name\":" : "{\"name\":");
        json_put_string(out, bytes_of(columns->names[i]));
        buffer_text(out, ",\"type\":\"");
        buffer_text(out, type_name(columns->types[i]).text);
        buffer_text(out, "\"}");
    }
    buffer_text(out, "],\"rows\":[");
}

static void put_csv_head(Buffer *out, const ResultColumns *columns, bool for_spreadsheet) {
    if (for_spreadsheet) buffer_text(out, "\xef\xbb\xbf");
    for (uint32_t i = 0; i < columns->count; i++) {
        put_csv_text(out, bytes_of(columns->names[i]), for_spreadsheet);
        buffer_char(out, i + 1 < columns->count ? ',' : '\n');
    }
}

static bool begin(ResultWriter *writer, const ResultColumns *columns, Error *err) {
    ResultText *result = (ResultText *)writer;
    result->columns = *columns;
    TRY(result->prefixes = ARENA_ARRAY(&result->arena, Bytes, columns->count, err));
    if (result->format == RESULT_NDJSON) return make_keys(result, err);
    for (uint32_t i = 0; i < columns->count; i++)
        result->prefixes[i] = i ? BYTES(",") : is_csv(result) ? BYTES("") : BYTES("[");
    if (is_csv(result))
        put_csv_head(&result->text, columns, result->format == RESULT_SPREADSHEET);
    else
        put_json_head(&result->text, columns);
    return true;
}

static bool end(ResultWriter *writer, const ResultSummary *summary, Error *err) {
    ResultText *result = (ResultText *)writer;
    if (result->format == RESULT_JSON) {
        buffer_text(&result->text, "],\"warnings\":");
        result_put_warnings(&result->text, summary);
        buffer_text(&result->text, ",\"stats\":");
        result_put_stats(&result->text, summary);
        buffer_text(&result->text, "}\n");
    }
    return flush(result, summary, err);
}

ResultText result_text_make(ResultFormat format, Budget *budget,
                            bool (*flush_text)(ResultText *result, const ResultSummary *summary, Error *err)) {
    return (ResultText){.writer = {begin, write_batch, end},
                        .format = format,
                        .flush = flush_text,
                        .text = {.budget = budget},
                        .cell = {.budget = budget},
                        .arena = arena_make(budget)};
}

void result_text_release(ResultText *result) {
    buffer_release(&result->text);
    buffer_release(&result->cell);
    arena_release(&result->arena);
}

INLINE void put_figure(Buffer *out, const char *key, int64_t figure, unsigned scale) {
    buffer_text(out, key);
    char *at = buffer_reserve(out, NUMBER_TEXT_SIZE);
    if (at) out->size += scale ? decimal_format(figure, scale, at) : integer_format(figure, at);
}

static void put_nodes(Buffer *out, const ResultSummary *summary) {
    put_figure(out, ",\"retries\":", summary->retries, 0);
    put_figure(out, ",\"hedges\":", summary->hedges, 0);
    for (uint32_t i = 0; i < summary->node_count; i++) {
        const NodeFigures *figures = &summary->nodes[i];
        buffer_text(out, i ? "},{\"node\":" : ",\"nodes\":[{\"node\":");
        json_put_string(out, bytes_of(figures->node));
        put_figure(out, ",\"run_ms\":", figures->run_us, 3);
        put_figure(out, ",\"rows_scanned\":", (int64_t)figures->rows_scanned, 0);
        put_figure(out, ",\"bytes_scanned\":", (int64_t)figures->bytes_scanned, 0);
        put_figure(out, ",\"segments_scanned\":", (int64_t)figures->segments_scanned, 0);
    }
    buffer_text(out, "}]");
}

void result_put_stats(Buffer *out, const ResultSummary *summary) {
    buffer_text(out, "{\"query_id\":");
    json_put_string(out, bytes_of(summary->query_id));
    put_figure(out, ",\"plan_ms\":", summary->plan_us, 3);
    put_figure(out, ",\"queue_ms\":", summary->queue_us, 3);
    put_figure(out, ",\"run_ms\":", summary->run_us, 3);
    put_figure(out, ",\"rows_scanned\":", (int64_t)summary->scan.rows_scanned, 0);
    put_figure(out, ",\"bytes_scanned\":", (int64_t)summary->scan.bytes_scanned, 0);
    put_figure(out, ",\"segments_scanned\":", (int64_t)summary->scan.segments_scanned, 0);
    put_figure(out, ",\"segments_pruned\":", (int64_t)summary->scan.segments_pruned, 0);
    put_figure(out, ",\"servers\":", summary->servers, 0);
    put_figure(out, ",\"spilled_bytes\":", (int64_t)summary->scan.spilled_bytes, 0);
    put_figure(out, ",\"peak_memory_bytes\":", (int64_t)summary->peak_bytes, 0);
    if (summary->partial) buffer_text(out, ",\"partial\":true");
    if (summary->exchanges) put_figure(out, ",\"exchanges\":", summary->exchanges, 0);
    if (summary->node_count) put_nodes(out, summary);
    buffer_char(out, '}');
}

void result_put_message(Buffer *out, const char *message) {
    AUTO(buffer_release) Buffer repaired = {0};
    utf8_put_repaired(&repaired, bytes_of(message));
    json_put_string(out, buffer_bytes(&repaired));
    out->failed |= repaired.failed;
}

void result_put_warnings(Buffer *out, const ResultSummary *summary) {
    buffer_char(out, '[');
    for (uint32_t i = 0; i < summary->warning_count; i++) {
        if (i) buffer_char(out, ',');
        result_put_message(out, summary->warnings[i]);
    }
    buffer_char(out, ']');
}

void result_put_error(Buffer *out, const Error *error) {
    buffer_printf(out, "{\"error\":{\"code\":\"%s\",\"message\":", error_code_name(error->code));
    result_put_message(out, error->message);
    buffer_text(out, ",\"hint\":");
    if (*error->hint)
        result_put_message(out, error->hint);
    else
        buffer_text(out, "null");
    if (error->line)
        buffer_printf(out, ",\"line\":%u,\"column\":%u}}", error->line, error->column);
    else
        buffer_text(out, ",\"line\":null,\"column\":null}}");
}
