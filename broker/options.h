/* broker/options.h: the options of one statement. One table sets them and describes them in sys.options. */
#pragma once
#include "broker/result.h"

typedef struct {
    int64_t timeout_ms; /* 0 for none. */
    const Zone *zone;
    size_t memory; /* 0 for the default share of the node's. */
    int64_t exchange_rows, broadcast_rows;
    int64_t heavy_after_ms, heavy_rows;
    bool use_admission, profile;
    bool use_indexes, use_join_filters, push_filters, order_joins, wire_fragments, allow_partial;
    bool swap_join_sides, use_hash_joins, use_partial_aggregates, use_top_k, pull_up_correlations, inline_named_queries;
    bool shorten_windows;
    char query_id[QUERY_ID_MAX + 1]; /* Empty until someone chooses one. */
} QueryOptions;

typedef struct {
    const char *name;
    Value initial;
    const char *doc;
    bool (*set)(QueryOptions *options, const Value *value, Error *err);
    size_t flag; /* For a switch, which has no `set`: the offset of its bool in QueryOptions. */
} OptionDefinition;

/* NULL past the last. */
const OptionDefinition *option_at(uint32_t index);
QueryOptions options_default(void);
/* The name is in any letter case. Text that spells a number or a truth value serves as one. */
MUST_USE bool options_set(QueryOptions *options, Bytes name, const Value *value, Error *err);

/* "4GiB", "1.5 GB", "512m", or a number of bytes. */
MUST_USE bool memory_size_parse(Bytes text, size_t *size, Error *err);
