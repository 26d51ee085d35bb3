/* What a name in an expression refers to: a column of FROM, an alias, or a column of a query around this one.
 * Within a query, whatever matches exactly wins over whatever matches only ignoring case. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

/* The last is for a name that no column has, and that may be a key of the objects that some column holds. */
typedef enum { MATCH_EXACTLY, MATCH_ANY_CASE, MATCH_INSIDE } Match;

typedef struct {
    Binder *binder;
    DottedName name;
    Match match;
    Reference found;
    /* The source that the name starts with, and the rest of the name. */
    Source *qualifier;
    DottedName rest;
    bool qualifier_is_exact;
    /* For an error's hint. */
    Suggestion *whole, *by_last_key;
} Search;

typedef bool Visit(Search *search, const From *from);

/* Visits the parts of FROM that can be seen from what is being bound. */
static bool visit_visible(Search *search, Visit *visit) {
    const From *within = search->binder->within;
    if (!within) return !search->binder->from || visit(search, search->binder->from);
    if (!within->source) return visit(search, within->left) && visit(search, within->right);
    for (; within->parent; within = within->parent)
        if (within == within->parent->right) TRY(visit(search, within->parent->left));
    return true;
}

static bool visit_sides(Search *search, const From *join, Visit *visit) {
    return visit(search, join->left) && (!gives_pairs(join) || visit(search, join->right));
}

static bool find_qualifier(Search *search, const From *from) {
    if (!from->source) return visit_sides(search, from, find_qualifier);
    DottedName name = search->name;
    uint32_t size = qualifier_size(from->source, name, false);
    if (!size) return terms_spend(&search->binder->terms, 1);
    bool exact = qualifier_size(from->source, name, true);
    if (search->qualifier && exact == search->qualifier_is_exact && name.count - size == search->rest.count) {
        Error *err = search->binder->terms.err;
        error_set(err, ERR_INVALID, "FROM has more than one table named \"%.*s\"",
                  BYTES_SHOWN(name.parts[size - 1].text));
        return error_hint(err, "give each an alias of its own");
    }
    if (search->qualifier && !exact && search->qualifier_is_exact) return true;
    search->qualifier = from->source;
    search->qualifier_is_exact = exact;
    search->rest = (DottedName){name.parts + size, name.count - size};
    return true;
}

static bool find_here(Search *search, Source *source, DottedName name, Reference *found) {
    TRY(terms_spend(&search->binder->terms, 1));
    if (search->match == MATCH_INSIDE) return find_inside_column(search->binder, source, name, found);
    return find_in_source(search->binder, source, name, search->match == MATCH_EXACTLY, found);
}

static bool offer(Search *search, const Reference *found) {
    if (!names_a_column(found) || (search->binder->source_count > 1 && is_merged_away(search->binder, found)))
        return true;
    if (!names_a_column(&search->found)) {
        search->found = *found;
        return true;
    }
    Error *err = search->binder->terms.err;
    const char *written = name_as_written(search->binder, search->name);
    TRY(written);
    Bytes first = search->found.source ? source_name(search->found.source) : (Bytes){0},
          second = found->source ? source_name(found->source) : (Bytes){0};
    if (!first.size || !second.size) {
        error_set(err, ERR_INVALID, "column \"%.120s\" is ambiguous: more than one table in FROM has it", written);
        return error_hint(err, "put its table's name or alias before it");
    }
    error_set(err, ERR_INVALID, "column \"%.120s\" is ambiguous: both \"%.*s\" and \"%.*s\" have it", written,
              BYTES_SHOWN(first), BYTES_SHOWN(second));
    return error_hint(err, "write %.*s.%.60s or %.*s.%.60s", BYTES_SHOWN(first), written, BYTES_SHOWN(second), written);
}

static bool find_unqualified(Search *search, const From *from) {
    Reference found = NO_REFERENCE;
    if (from->source) return find_here(search, from->source, search->name, &found) && offer(search, &found);
    if (!from->merged_count || search->match == MATCH_INSIDE) return visit_sides(search, from, find_unqualified);
    Bytes written = search->name.parts[0].text;
    if (search->name.count > 1) {
        TRY(written.data = name_as_written(search->binder, search->name));
        written.size = strlen(written.data);
    }
    TRY(terms_spend(&search->binder->terms, from->merged_count / 4));
    Name name = {written, search->name.count == 1 && search->name.parts[0].quoted};
    for (int exact = 1; exact >= (search->match == MATCH_EXACTLY); exact--) {
        for (uint32_t i = 0; i < from->merged_count; i++) {
            if (name_is(name, bytes_of(from->merged[i].name), exact)) return offer(search, &from->merged[i]);
        }
    }
    return visit_sides(search, from, find_unqualified);
}

static bool start_search(Binder *b, DottedName name, Search *search) {
    *search = (Search){.binder = b, .name = name, .found = NO_REFERENCE};
    if (name.count > 1) TRY(visit_visible(search, find_qualifier));
    if (!search->rest.count) search->qualifier = NULL;
    return true;
}

static bool find_column(Search *search, Match match) {
    search->match = match;
    const From *all = search->binder->from;
    if (all && all->source && !search->binder->within && !search->qualifier) /* The usual case, made short. */
        return find_here(search, all->source, search->name, &search->found);
    if (search->qualifier) TRY(find_here(search, search->qualifier, search->rest, &search->found));
    if (names_a_column(&search->found)) return true;
    if (!search->qualifier || match != MATCH_INSIDE) return visit_visible(search, find_unqualified);
    /* In UNNEST(items) AS item, the alias names the column too. */
    return !search->qualifier->arrays || find_here(search, search->qualifier, search->name, &search->found);
}

static bool find_in_any_case(Search *search) {
    return find_column(search, MATCH_EXACTLY) &&
           (names_a_column(&search->found) || find_column(search, MATCH_ANY_CASE));
}

static bool refer_outward(Binder *b, Scope *scope, const Reference *there, Reference *found) {
    Binder *owner = scope->binder;
    const Expr *value = source_field(owner, there);
    SourceRange sources = {0};
    TRY(value && add_sources_read(owner, value, &sources) && note_sources_read(owner, sources));
    scope->read = source_range_join(scope->read, sources);
    MemoValue *known = terms_place(&b->terms, TOPIC_OUTER, (uintptr_t)value, 0);
    TRY(known);
    Slot slot = {SLOT_OUTER, .owner = owner, .name = there->name, .expr = value};
    if (!known->pointer) TRY(known->pointer = add_slot(b, slot, READS_OUTER, value->type));
    *found = (Reference){there->source, NO_COLUMN, .value = known->pointer, .name = there->name};
    return true;
}

/* The search ends at the first query that has the column, or a table of the name that qualifies it. */
static bool find_outside(Binder *b, DottedName name, bool inside, Reference *found) {
    for (Scope *scope = b->outer; scope; scope = scope->binder->outer) {
        Search search;
        TRY(start_search(scope->binder, name, &search) && find_in_any_case(&search));
        if (!names_a_column(&search.found) && (inside || search.qualifier)) TRY(find_column(&search, MATCH_INSIDE));
        if (names_a_column(&search.found)) return refer_outward(b, scope, &search.found, found);
        if (search.qualifier) break;
    }
    return true;
}

static bool is_group_key(const Binder *b, const Reference *found) {
    const void *field = found->value;
    if (!field)
        field = memo_get(&b->terms.memo, (MemoKey){TOPIC_SOURCE_COLUMN, found->column, found->source->number}).pointer;
    return field && terms_recall(&b->terms, TOPIC_GROUP_KEY, (uintptr_t)field).pointer;
}

static bool find_column_or_alias(Search *search, AliasRule aliases, Match match) {
    Binder *b = search->binder;
    Reference *found = &search->found;
    Name name = search->name.parts[0];
    bool exact = match == MATCH_EXACTLY;
    if (aliases == ALIASES_FIRST) TRY(find_output(b, name, exact, &found->output));
    if (found->output) return true;
    TRY(find_column(search, match));
    if (aliases == ALIASES_HIDDEN || aliases == ALIASES_FIRST) return true;
    if (!names_a_column(found)) return find_output(b, name, exact, &found->output);
    /* In "sum(n) AS n ... HAVING n > 5" the column is out of reach, so the alias is meant. */
    if (!b->aggregate_count || is_group_key(b, found)) return true;
    Output *output = NULL;
    TRY(find_output(b, name, exact, &output));
    if (output && output->expr && term_of(output->expr)->reads & READS_GROUPS) found->output = output;
    return true;
}

static bool suggest_from_source(Search *search, const Source *source) {
    for (uint32_t i = 0; i < source_column_count(source); i++) {
        Bytes candidate = bytes_of(source_column_name(source, i));
        const char *first_dot = strchr(candidate.data, '.'), *last_dot = strrchr(candidate.data, '.');
        suggestion_offer(search->whole, candidate);
        if (!first_dot) continue;
        suggestion_offer(search->whole, (Bytes){candidate.data, (size_t)(first_dot - candidate.data)});
        suggestion_offer(search->by_last_key, bytes_of(last_dot + 1));
        if (search->by_last_key->best.data == last_dot + 1)
            error_hint(search->binder->terms.err, "did you mean %.*s?", BYTES_SHOWN(candidate));
    }
    return true;
}

static bool suggest_columns(Search *search, const From *from) {
    return from->source ? suggest_from_source(search, from->source) : visit_sides(search, from, suggest_columns);
}

static void hint_where_to_look(const Search *search) {
    const Binder *b = search->binder;
    Error *err = b->terms.err;
    const Source *source = search->qualifier ? search->qualifier : b->source_count == 1 ? b->sources[0] : NULL;
    if (!b->select->from && !b->outer)
        error_hint(err, "the query has no FROM; text is written in single quotes");
    else if (search->name.count == 1 && search->name.parts[0].quoted)
        error_hint(err, "double quotes name a column; text is written in single quotes");
    else if (source && source->table)
        error_hint(err, "DESCRIBE %.120s lists the columns", source->table);
    for (uint32_t i = 0; i < b->source_count && !search->qualifier && search->name.count > 1; i++) {
        ASSERT(b->sources[i]);
        const FromItem *item = b->sources[i]->item;
        if (qualifier_size(b->sources[i], search->name, false))
            error_hint(err, "that table is out of reach here: ON sees its join's two sides, and SEMI and ANTI joins "
                            "give only their left");
        else if (item->alias.text.data && name_is(search->name.parts[0], item->table.table.text, false))
            error_hint(err, "that table goes by its alias, \"%.*s\"", BYTES_SHOWN(item->alias.text));
    }
}

static bool report_missing(Search *search, AliasRule aliases) {
    Binder *b = search->binder;
    const char *written = name_as_written(b, search->name),
               *bare = search->qualifier ? name_as_written(b, search->rest) : written;
    TRY(written && bare);
    error_set(b->terms.err, ERR_NOT_FOUND, "column \"%.*s\" does not exist", BYTES_SHOWN(bytes_of(written)));
    hint_where_to_look(search);
    Suggestion whole = {.word = bytes_of(bare)}, by_last_key = whole;
    Search offering = *search;
    offering.whole = &whole;
    offering.by_last_key = &by_last_key;
    search = &offering;
    TRY(search->qualifier ? suggest_from_source(search, search->qualifier) : visit_visible(search, suggest_columns));
    for (uint32_t i = 0; aliases != ALIASES_HIDDEN && i < b->output_count; i++)
        if (strcmp(b->outputs[i].name, written) != 0) suggestion_offer(search->whole, bytes_of(b->outputs[i].name));
    return error_suggest(b->terms.err, search->whole);
}

static bool find_earlier_output(Binder *b, Name name, Output **output) {
    TRY(terms_spend(&b->terms, b->earlier_count / 4));
    for (int exact = 1; exact >= 0 && !*output; exact--)
        for (uint32_t i = b->earlier_count; i-- && !*output;)
            if (name_is(name, bytes_of(b->outputs[i].name), exact)) *output = &b->outputs[i];
    return true;
}

bool resolve_name(Binder *b, DottedName name, AliasRule aliases, Reference *reference) {
    bool sees_earlier = aliases == ALIASES_EARLIER && name.count == 1;
    if (name.count > 1 || sees_earlier) aliases = ALIASES_HIDDEN;
    Search search;
    Reference *found = &search.found;
    TRY(start_search(b, name, &search) && find_column_or_alias(&search, aliases, MATCH_EXACTLY));
    if (!found->output && !names_a_column(found)) TRY(find_column_or_alias(&search, aliases, MATCH_ANY_CASE));
    if (!names_a_column(found) && !search.qualifier && (!found->output || aliases == ALIASES_AFTER_COLUMNS))
        TRY(find_outside(b, name, false, found));
    if (!found->output && !names_a_column(found)) TRY(find_column(&search, MATCH_INSIDE));
    if (!found->output && !names_a_column(found) && !search.qualifier) TRY(find_outside(b, name, true, found));
    if (sees_earlier && !names_a_column(found)) TRY(find_earlier_output(b, name.parts[0], &found->output));
    if (!found->output && !names_a_column(found)) return report_missing(&search, aliases);
    if (found->output) found->name = found->output->name;
    *reference = *found;
    return true;
}

bool resolve_in_side(Binder *b, const From *side, Name name, Reference *found) {
    Search search = {.binder = b, .name = {&name, 1}, .found = NO_REFERENCE};
    for (; search.match <= MATCH_INSIDE && !names_a_column(&search.found); search.match++)
        TRY(find_unqualified(&search, side));
    if (names_a_column(&search.found)) *found = search.found;
    return true;
}

Source *resolve_qualifier(Binder *b, DottedName name) {
    Search search = {.binder = b, .name = name};
    TRY(visit_visible(&search, find_qualifier));
    if (search.qualifier && !search.rest.count) return search.qualifier;
    const char *written = name_as_written(b, name);
    TRY(written);
    error_set(b->terms.err, ERR_NOT_FOUND, "FROM has no table named \"%.*s\"", BYTES_SHOWN(bytes_of(written)));
    error_hint(b->terms.err, "a nested object is selected by its name alone, without .*");
    return NULL;
}
