/* A join's condition, as ON, USING, NATURAL or ASOF give it, and the columns that the join then shows. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

/* Set for a column that USING has merged into another, which * then leaves out. */
static MemoKey hidden_key(const Reference *column) {
    if (column->value) return (MemoKey){TOPIC_HIDDEN_COLUMN, (uintptr_t)column->name, UINTPTR_MAX};
    return (MemoKey){TOPIC_HIDDEN_COLUMN, column->column, column->source->number};
}

static bool hide(Binder *b, const Reference *column) {
    if (column->object || column->key_count) return true;
    MemoValue *hidden = memo_place(&b->terms.memo, hidden_key(column), b->terms.arena, b->terms.err);
    return hidden && ++hidden->number;
}

bool is_merged_away(const Binder *b, const Reference *column) {
    return !column->object && !column->key_count && memo_get(&b->terms.memo, hidden_key(column)).number;
}

static bool list_column(Binder *b, Reference column, bool with_merged, Reference **columns, uint32_t *count) {
    if (!with_merged && is_merged_away(b, &column)) return true;
    return terms_spend(&b->terms, 1) && ARENA_PUSH(b->terms.arena, *columns, *count, column, b->terms.err);
}

bool list_source_columns(Binder *b, Source *source, bool with_merged, Reference **columns, uint32_t *count) {
    for (uint32_t i = 0; i < source_column_count(source); i++)
        if (!source->schema || schema_column_is_listed(&source->schema->columns[i]))
            TRY(list_column(b, (Reference){source, i, .name = source_column_name(source, i)}, with_merged, columns,
                            count));
    return true;
}

bool list_columns(Binder *b, const From *from, Reference **columns, uint32_t *count) {
    if (from->source) return list_source_columns(b, from->source, !from->parent, columns, count);
    for (uint32_t i = 0; i < from->merged_count; i++)
        if (!from->merged[i].object) TRY(list_column(b, from->merged[i], false, columns, count));
    return list_columns(b, from->left, columns, count) &&
           (!gives_pairs(from) || list_columns(b, from->right, columns, count));
}

typedef struct {
    const Expr **tests;
    uint32_t count;
} Tests;

static bool add_test(Binder *b, Tests *tests, const Expr *test) {
    return test && ARENA_PUSH(b->terms.arena, tests->tests, tests->count, test, b->terms.err);
}

static bool merge(Binder *b, From *join, const Reference sides[2], const Expr *left, const Expr *right) {
    Terms *t = &b->terms;
    JoinKind kind = join->item->join;
    /* The name's own address tells this column from another that is merged from it. */
    Reference merged = {
        .column = NO_COLUMN, .object = sides[0].object, .name = arena_text(t->arena, bytes_of(sides[0].name), t->err)};
    merged.value = kind == JOIN_FULL ? term_coalesce(t, TERM_LIST(left, right)) : kind == JOIN_RIGHT ? right : left;
    merged.origin = reference_origin(&sides[0]);
    merged.source = kind == JOIN_FULL ? NULL : sides[kind == JOIN_RIGHT].source;
    TRY(merged.name && merged.value && hide(b, &sides[0]) && hide(b, &sides[1]));
    return ARENA_PUSH(t->arena, join->merged, join->merged_count, merged, t->err);
}

static bool bind_shared_column(Binder *b, From *join, Name name, Comparison comparison, Tests *tests) {
    Reference sides[2] = {NO_REFERENCE, NO_REFERENCE};
    const Expr *values[2];
    TRY(terms_spend(&b->terms, join->merged_count / 4));
    for (uint32_t i = 0; i < join->merged_count; i++)
        if (name_is(name, bytes_of(join->merged[i].name), true))
            return error_set(b->terms.err, ERR_INVALID, "the join names the column \"%.*s\" twice",
                             BYTES_SHOWN(name.text));
    for (int i = 0; i < 2; i++) {
        TRY(resolve_in_side(b, i ? join->right : join->left, name, &sides[i]));
        if (!names_a_column(&sides[i]))
            return error_set(b->terms.err, ERR_NOT_FOUND,
                             "the %s side of the join has no column \"%.*s\", which USING names", i ? "right" : "left",
                             BYTES_SHOWN(name.text));
        TRY(values[i] = source_field(b, &sides[i]));
    }
    TRY(add_test(b, tests, term_compare(&b->terms, values[0], comparison, values[1])));
    return !gives_pairs(join) || merge(b, join, sides, values[0], values[1]);
}

static bool bind_natural(Binder *b, From *join, Tests *tests) {
    Reference *left = NULL, *right = NULL;
    uint32_t left_count = 0, right_count = 0;
    TRY(list_columns(b, join->left, &left, &left_count) && list_columns(b, join->right, &right, &right_count));
    TRY(terms_spend(&b->terms, (uint64_t)left_count * right_count / 8));
    for (uint32_t i = 0; i < left_count; i++) {
        Name name = {bytes_of(left[i].name)};
        uint32_t j = 0;
        while (j < right_count && !ascii_equal_any_case(name.text, bytes_of(right[j].name))) j++;
        if (j < right_count) TRY(bind_shared_column(b, join, name, COMPARE_EQUAL, tests));
    }
    return true;
}

static bool within_range(SourceRange part, SourceRange whole) {
    return part.first >= whole.first && part.end <= whole.end;
}

/* A test that orders a value of the left side against one of the right, with the left first; else NULL in `ordered`. */
static bool as_ordering(Binder *b, const From *join, const Expr *test, const Expr **ordered) {
    *ordered = NULL;
    if (test->kind != EXPR_COMPARE || test->comparison == COMPARE_EQUAL || test->comparison == COMPARE_NOT_EQUAL)
        return true;
    SourceRange reads[2] = {0};
    TRY(add_sources_read(b, test->args[0], &reads[0]) && add_sources_read(b, test->args[1], &reads[1]));
    if (reads[0].first == reads[0].end || reads[1].first == reads[1].end) return true;
    int left = !within_range(reads[0], join->left->sources);
    if (!within_range(reads[left], join->left->sources) || !within_range(reads[!left], join->right->sources))
        return true;
    const Expr *args[] = {test->args[left], test->args[!left]};
    Comparison comparison = left ? comparison_swapped(test->comparison) : test->comparison;
    return (*ordered = term_intern(&b->terms, &(Expr){EXPR_COMPARE, TYPE(BOOLEAN), args, 2, .comparison = comparison}));
}

static bool no_ordering(Binder *b) {
    error_set(b->terms.err, ERR_INVALID, "an ASOF join needs exactly one <, <=, > or >= between its two sides");
    return error_hint(b->terms.err, "write ON a.key = b.key AND a.time >= b.time, with both times of one type");
}

/* Moves an ASOF join's inequality out of its condition. */
static bool take_ordering(Binder *b, From *join) {
    const Expr *all = join->condition, *ordered;
    if (join->item->match_condition) {
        const Expr *test = bind_condition(b, join->item->match_condition, "MATCH_CONDITION");
        return test && as_ordering(b, join, test, &join->nearest) && (join->nearest || no_ordering(b));
    }
    Tests rest = {0};
    for (uint32_t i = 0; i < (all->kind == EXPR_AND ? all->arg_count : 1); i++) {
        const Expr *test = all->kind == EXPR_AND ? all->args[i] : all;
        TRY(as_ordering(b, join, test, &ordered));
        if (ordered && join->nearest) return no_ordering(b);
        if (ordered)
            join->nearest = ordered;
        else
            TRY(add_test(b, &rest, test));
    }
    return join->nearest ? (join->condition = term_logic(&b->terms, EXPR_AND, rest.tests, rest.count)) != NULL
                         : no_ordering(b);
}

/* A subquery that reads one side is joined to that side first. One that reads both has to see the pairs. */
static bool check_subqueries(Binder *b, From *join) {
    const FromItem *item = join->item;
    for (uint32_t i = join->first_slot; i < join->end_slot && (item->join != JOIN_INNER || item->asof); i++) {
        SourceRange read = b->slots[i].sources;
        uint32_t middle = join->right->sources.first;
        if (b->slots[i].kind != SLOT_SUBQUERY || read.end <= middle || read.first >= middle) continue;
        join->filters_right = true;
        join->lateral |= item->join != JOIN_RIGHT && item->join != JOIN_FULL;
        if (!item->asof) continue;
        error_set(b->terms.err, ERR_UNSUPPORTED,
                  "a subquery that reads both sides of an ASOF join is not supported in its condition");
        return binding_fail_at(b->binding, b->slots[i].node->offset);
    }
    return true;
}

bool bind_join_condition(Binder *b, From *join) {
    const FromItem *item = join->item;
    Tests tests = {0};
    b->no_aggregates_in = "ON";
    join->first_slot = b->slot_count;
    if (item->natural) TRY(bind_natural(b, join, &tests));
    for (uint32_t i = 0; i < item->columns.count; i++) {
        bool orders = item->asof && !item->match_condition && i == item->columns.count - 1;
        TRY(bind_shared_column(b, join, item->columns.names[i], orders ? COMPARE_GREATER_EQUAL : COMPARE_EQUAL,
                               &tests));
    }
    if (item->on) TRY(add_test(b, &tests, bind_condition(b, item->on, "ON")));
    TRY(join->condition = term_logic(&b->terms, EXPR_AND, tests.tests, tests.count));
    if (item->asof) TRY(take_ordering(b, join));
    join->end_slot = b->slot_count;
    return check_subqueries(b, join);
}
