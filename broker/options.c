#include "broker/options.h"

#include "base/text/ascii.h"
#include "base/text/number.h"

enum { DEFAULT_TIMEOUT_MS = 5 * 60 * 1000, DEFAULT_EXCHANGE_ROWS = 50000, DEFAULT_BROADCAST_ROWS = 1000000 };

enum { DEFAULT_HEAVY_AFTER_MS = 100, DEFAULT_HEAVY_ROWS = 50000000 };

bool memory_size_parse(Bytes text, size_t *size, Error *err) {
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},       {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                 {"TB", 1e12},  {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                 {"K", 0x1p10}, {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40}};
    Bytes digits = {text.data, 0}, unit = text;
    while (digits.size < text.size && (ascii_is_digit(*unit.data) || *unit.data == '.'))
        digits.size++, unit.data++, unit.size--;
    double number = 0;
    if (real_parse(digits, &number)) {
        for (size_t i = 0; i < COUNT_OF(units); i++) {
            if (!ascii_is_word(ascii_trim(unit), units[i].name) || number * units[i].bytes >= 0x1p62) continue;
            *size = (size_t)(number * units[i].bytes);
            return true;
        }
    }
    error_set(err, ERR_INVALID, "\"%.*s\" is not a size", BYTES_SHOWN(text));
    return error_hint(err, "write it like 512MiB or 4GiB");
}

static bool is_text(const Value *value) { return !value->null && value->type.id == TYPE_VARCHAR; }

static bool read_count(const Value *value, int64_t *count, Error *err) {
    *count = !value->null && value->type.id == TYPE_BIGINT ? value->integer : -1;
    if (is_text(value) && !integer_parse(value->text, count)) *count = -1;
    return *count >= 0 || error_set(err, ERR_INVALID, "expected a whole number, 0 or more");
}

static bool read_truth(const Value *value, bool *truth, Error *err) {
    if (!value->null && value->type.id == TYPE_BOOLEAN) {
        *truth = value->integer;
        return true;
    }
    *truth = is_text(value) && (ascii_is_word(value->text, "true") || ascii_is_word(value->text, "on"));
    return *truth || (is_text(value) && (ascii_is_word(value->text, "false") || ascii_is_word(value->text, "off"))) ||
           error_set(err, ERR_INVALID, "expected true or false");
}

static bool set_timeout(QueryOptions *options, const Value *value, Error *err) {
    TRY(read_count(value, &options->timeout_ms, err));
    options->timeout_ms = MIN(options->timeout_ms, INT64_MAX / 2000); /* The deadline is in microseconds. */
    return true;
}

static bool set_zone(QueryOptions *options, const Value *value, Error *err) {
    if (!is_text(value)) return error_set(err, ERR_INVALID, "expected a name such as 'Europe/Berlin'");
    return zone_find(value->text, &options->zone, err);
}

static bool set_memory(QueryOptions *options, const Value *value, Error *err) {
    if (is_text(value)) return memory_size_parse(value->text, &options->memory, err);
    int64_t bytes = 0;
    TRY(read_count(value, &bytes, err));
    options->memory = (size_t)bytes;
    return true;
}

static bool set_exchange_rows(QueryOptions *options, const Value *value, Error *err) {
    return read_count(value, &options->exchange_rows, err);
}

static bool set_broadcast_rows(QueryOptions *options, const Value *value, Error *err) {
    return read_count(value, &options->broadcast_rows, err);
}

static bool set_heavy_after(QueryOptions *options, const Value *value, Error *err) {
    return read_count(value, &options->heavy_after_ms, err);
}

static bool set_heavy_rows(QueryOptions *options, const Value *value, Error *err) {
    return read_count(value, &options->heavy_rows, err);
}

static bool set_query_id(QueryOptions *options, const Value *value, Error *err) {
    bool valid = is_text(value) && value->text.size && value->text.size <= QUERY_ID_MAX;
    for (size_t i = 0; valid && i < value->text.size; i++) {
        char c = value->text.data[i];
        valid = ascii_is_letter(c) || ascii_is_digit(c) || c == '-' || c == '_';
    }
    if (!valid) return error_set(err, ERR_INVALID, "expected 1 to %d letters, digits, '-' or '_'", QUERY_ID_MAX);
    memcpy(options->query_id, value->text.data, value->text.size);
    options->query_id[value->text.size] = '\0';
    return true;
}

#define SWITCH(name, initial, doc) \
    { #name, {{TYPE_BOOLEAN }, .integer = (initial) }, doc, .flag = offsetof(QueryOptions, name) }

static const OptionDefinition definitions[] = {
    {"timeout_ms",
     {{TYPE_BIGINT}, .integer = DEFAULT_TIMEOUT_MS},
     "Fails a statement that runs longer than this; 0 for no limit.",
     set_timeout},
    {"time_zone",
     {{TYPE_VARCHAR}, .text = {"UTC", 3}},
     "The zone of time functions and of time text with no offset.",
     set_zone},
    {"memory",
     {{TYPE_VARCHAR}, .text = {"0", 1}},
     "The most memory that the statement may use, such as '512MiB'; 0 for three quarters of the node's.",
     set_memory},
    SWITCH(use_indexes, true, "With false, reads every row: no index and no pruning."),
    SWITCH(push_filters, true, "With false, conditions stay above the joins and unions that they were written above."),
    SWITCH(order_joins, true,
           "With false, tables are joined in the order written, and each join holds its right side."),
    SWITCH(use_join_filters, true,
           "With false, the keys of a join's smaller side do not filter the scans of the other."),
    SWITCH(swap_join_sides, true, "With false, a join holds its right side even when its left is smaller."),
    SWITCH(use_hash_joins, true, "With false, the equalities of a join are tested on every pair of rows."),
    SWITCH(pull_up_correlations, true,
           "With false, a correlated subquery is always joined to the distinct outer values that it reads."),
    SWITCH(inline_named_queries, true,
           "With false, a query that WITH names and several parts read is run once, and its rows kept."),
    SWITCH(use_partial_aggregates, true,
           "With false, servers send the broker the rows to group, in place of their groups."),
    SWITCH(use_top_k, true, "With false, ORDER BY with LIMIT sorts all the rows."),
    SWITCH(shorten_windows, true,
           "With false, a window sorts all its rows, even for aggregates of whole partitions or for the first ranks."),
    {"broadcast_rows",
     {{TYPE_BIGINT}, .integer = DEFAULT_BROADCAST_ROWS},
     "A join sends its smaller side to every server, unless that is expected to have more rows than this.",
     set_broadcast_rows},
    SWITCH(wire_fragments, false,
           "With true, splits the plan and sends it in its wire form even to this node; a single node acts as three."),
    SWITCH(allow_partial, false,
           "With true, a cluster answers without the rows that it cannot reach, and says which they are."),
    {"exchange_rows",
     {{TYPE_BIGINT}, .integer = DEFAULT_EXCHANGE_ROWS},
     "When a server has more partial groups than this, the servers merge them by hash in place of the broker.",
     set_exchange_rows},
    SWITCH(use_admission, true, "With false, the statement never waits in the queue of heavy ones."),
    {"heavy_after_ms",
     {{TYPE_BIGINT}, .integer = DEFAULT_HEAVY_AFTER_MS},
     "The statement turns heavy once it has kept a thread busy this long.",
     set_heavy_after},
    {"heavy_rows",
     {{TYPE_BIGINT}, .integer = DEFAULT_HEAVY_ROWS},
     "The statement is heavy from the start if it is sure to group, sort or hold this many rows.",
     set_heavy_rows},
    SWITCH(profile, false, "With true, keeps the profile of its operators however quick the statement is."),
    {"query_id",
     {{TYPE_VARCHAR}, .null = true},
     "A name by which to cancel the statement; made up when not given.",
     set_query_id},
};

const OptionDefinition *option_at(uint32_t index) { return index < COUNT_OF(definitions) ? &definitions[index] : NULL; }

static bool *flag_of(QueryOptions *options, const OptionDefinition *option) {
    return (bool *)((char *)options + option->flag);
}

QueryOptions options_default(void) {
    QueryOptions options = {.timeout_ms = DEFAULT_TIMEOUT_MS,
                            .exchange_rows = DEFAULT_EXCHANGE_ROWS,
                            .broadcast_rows = DEFAULT_BROADCAST_ROWS,
                            .heavy_after_ms = DEFAULT_HEAVY_AFTER_MS,
                            .heavy_rows = DEFAULT_HEAVY_ROWS};
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        if (!definitions[i].set) *flag_of(&options, &definitions[i]) = definitions[i].initial.integer;
    return options;
}

bool options_set(QueryOptions *options, Bytes name, const Value *value, Error *err) {
    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        if (!ascii_is_word(name, definitions[i].name)) continue;
        const OptionDefinition *option = &definitions[i];
        if (option->set ? option->set(options, value, err) : read_truth(value, flag_of(options, option), err))
            return true;
        err->code = ERR_INVALID;
        return error_context(err, "option \"%s\"", definitions[i].name);
    }
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < COUNT_OF(definitions); i++) suggestion_offer(&suggestion, bytes_of(definitions[i].name));
    error_set(err, ERR_INVALID, "unknown option \"%.*s\"", BYTES_SHOWN(name));
    error_hint(err, "sys.options lists them");
    return error_suggest(err, &suggestion);
}
