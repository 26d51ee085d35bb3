#include "plugins/functions/pack.h"

#include "base/cast.h"
#include "base/text/ascii.h"

#include <pthread.h>

const FunctionPack *const function_packs[] = {&arithmetic_pack,    &math_pack,       &integer_pack,    &mixed_pack,
                                              &string_pack,        &character_pack,  &like_pack,       &regexp_pack,
                                              &time_bucket_pack,   &time_part_pack,  &time_shift_pack, &time_span_pack,
                                              &time_format_pack,   &time_parse_pack, &time_epoch_pack, &array_pack,
                                              &array_editing_pack, &array_set_pack,  &series_pack,     &json_path_pack,
                                              &url_pack,           &address_pack,    &encoding_pack,   &hash_pack,
                                              &general_pack,       &ranked_row_pack, &percentile_pack, &count_pack,
                                              &list_pack,          &statistic_pack,  &funnel_pack,     NULL};

typedef struct {
    Bytes name;
    const Function *overloads;
    uint32_t count;
} Entry;

/* An open-addressed table of names and aliases, filled once. */
enum { SLOT_COUNT = 2048 };
static Entry slots[SLOT_COUNT];
static pthread_once_t slots_filled = PTHREAD_ONCE_INIT;

static Entry *slot_for(Bytes name) {
    uint32_t hash = 0;
    for (size_t i = 0; i < name.size; i++) hash = hash * 31 + (unsigned char)ascii_lower(name.data[i]);
    while (slots[hash % SLOT_COUNT].count && !ascii_equal_any_case(slots[hash % SLOT_COUNT].name, name)) hash++;
    return &slots[hash % SLOT_COUNT];
}

static void add_name(const char *name, const Function *overloads, uint32_t count) {
    Entry *slot = slot_for(bytes_of(name));
    ASSERT(!slot->count);
    *slot = (Entry){bytes_of(name), overloads, count};
}

static void fill_slots(void) {
    for (const FunctionPack *const *pack = function_packs; *pack; pack++) {
        const Function *first = (*pack)->functions, *end = first + (*pack)->count;
        while (first < end) {
            uint32_t count = 1;
            while (first + count < end && !strcmp(first[count].name, first->name)) count++;
            add_name(first->name, first, count);
            for (size_t i = 0; i < FUNCTION_MAX_ALIASES && first->aliases[i]; i++)
                add_name(first->aliases[i], first, count);
            first += count;
        }
    }
}

/* Its count is 0 for an unknown name. */
static const Entry *find_entry(Bytes name) {
    pthread_once(&slots_filled, fill_slots);
    return slot_for(name);
}

static bool is_offered(const Entry *entry) { return entry->count && !(entry->overloads->flags & FN_HIDDEN); }

bool function_exists(Bytes name) { return is_offered(find_entry(name)); }

uint32_t function_overload(const Function *function) {
    return (uint32_t)(function - find_entry(bytes_of(function->name))->overloads);
}

const Function *function_find(Bytes name, uint32_t overload) {
    const Entry *entry = find_entry(name);
    return overload < entry->count ? &entry->overloads[overload] : NULL;
}

/* The overload whose arguments cost least wins, and the earlier one wins a tie. */
enum {
    COST_EXACT,
    COST_NULL,
    COST_LOSSLESS,
    COST_TO_DOUBLE,
    COST_TO_MIXED,
    COST_FROM_MIXED,
    COST_CHECKED,
    COST_ROUNDED = 2 * COST_CHECKED,
    COST_IMPOSSIBLE = 1000,
};

static unsigned argument_cost(Type given, uint8_t declared) {
    if (given.id == declared || declared == ARG_ANY || declared == ARG_AS_MIXED) return COST_EXACT;
    if (given.id == TYPE_NULL) return COST_NULL;
    bool mixed = given.id == TYPE_MIXED;
    switch (declared) {
    case ARG_AS_TEXT: return given.id == TYPE_ARRAY ? COST_IMPOSSIBLE : COST_EXACT;
    case TYPE_BIGINT:
        if (mixed) return COST_ROUNDED;
        return given.id == TYPE_DECIMAL && !given.scale ? COST_CHECKED : COST_IMPOSSIBLE;
    case TYPE_DECIMAL: return given.id == TYPE_BIGINT ? COST_LOSSLESS : COST_IMPOSSIBLE;
    case TYPE_DOUBLE: return type_is_number(given) ? COST_TO_DOUBLE : mixed ? COST_FROM_MIXED : COST_IMPOSSIBLE;
    case TYPE_MIXED: return type_is_number(given) ? COST_TO_MIXED : COST_IMPOSSIBLE;
    case TYPE_TIMESTAMP:
        if (given.id == TYPE_DATE) return COST_LOSSLESS;
        return mixed || given.id == TYPE_VARCHAR ? COST_CHECKED : COST_IMPOSSIBLE;
    case TYPE_BINARY: return given.id == TYPE_VARCHAR ? COST_LOSSLESS : COST_IMPOSSIBLE;
    case TYPE_VARCHAR:
    case TYPE_ARRAY: return mixed || given.id == TYPE_JSON ? COST_FROM_MIXED : COST_IMPOSSIBLE;
    default: return COST_IMPOSSIBLE;
    }
}

static Type argument_type(Type given, uint8_t declared) {
    switch (declared) {
    case ARG_ANY: return given;
    case ARG_AS_TEXT: return TYPE(VARCHAR);
    case ARG_AS_MIXED: return TYPE(MIXED);
    case TYPE_DECIMAL: return given.id == TYPE_NULL ? type_decimal(1, 0) : given;
    case TYPE_ARRAY: return given.id == TYPE_NULL ? type_array_of(given) : given;
    default: return (Type){.id = declared};
    }
}

static uint8_t declared_argument(const Function *function, uint32_t index) {
    return function->args[MIN(index, function_declared_count(function) - 1)];
}

/* SIZE_MAX when the overload does not apply. */
static size_t overload_cost(const Function *function, const Signature *signature) {
    uint32_t declared = function_declared_count(function), given = signature->arg_count;
    if (given < declared - function->optional || (given > declared && !function->variadic)) return SIZE_MAX;
    size_t total = 0;
    for (uint32_t i = 0; i < given; i++) {
        unsigned cost = argument_cost(signature->args[i], declared_argument(function, i));
        if (cost == COST_IMPOSSIBLE) return SIZE_MAX;
        total += cost;
    }
    return total;
}

static bool fail_unknown(Bytes name, Error *err) {
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (is_offered(&slots[i]) && ascii_is_letter(slots[i].name.data[0]))
            suggestion_offer(&suggestion, slots[i].name);
    error_set(err, ERR_INVALID, "unknown function \"%.*s\"", BYTES_SHOWN(name));
    return error_suggest(err, &suggestion);
}

static bool fail_mismatch(const Entry *entry, const Signature *signature, Error *err) {
    AUTO(buffer_release) Buffer types = {0};
    for (uint32_t i = 0; i < MIN(signature->arg_count, 8U); i++)
        buffer_printf(&types, "%s%s", i ? ", " : "", type_name(signature->args[i]).text);
    if (!signature->arg_count) buffer_text(&types, "no arguments");
    error_set(err, ERR_INVALID, "cannot apply %s \"%s\" to %.*s",
              ascii_is_letter(entry->name.data[0]) ? "function" : "operator", entry->name.data,
              BYTES_SHOWN(buffer_bytes(&types)));
    const Function *first = entry->overloads;
    return first->doc ? error_hint(err, "%s: %s", first->usage, first->doc) : false;
}

static bool choose(Bytes name, Signature *signature, const Function **chosen, Error *err) {
    const Entry *entry = find_entry(name);
    if (!entry->count) return fail_unknown(name, err);
    size_t least = SIZE_MAX;
    for (uint32_t i = 0; i < entry->count && least; i++) {
        size_t cost = overload_cost(&entry->overloads[i], signature);
        if (cost < least) *chosen = &entry->overloads[i];
        least = MIN(least, cost);
    }
    return least < SIZE_MAX || fail_mismatch(entry, signature, err);
}

const Function *function_resolve(Bytes name, Signature *signature, Error *err) {
    const Function *function = NULL;
    TRY(choose(name, signature, &function, err) && function);
    for (uint32_t i = 0; i < signature->arg_count; i++)
        signature->args[i] = argument_type(signature->args[i], declared_argument(function, i));
    signature->result = (Type){.id = function->result};
    TRY(!function->resolve || function->resolve(signature, err));
    return function;
}
