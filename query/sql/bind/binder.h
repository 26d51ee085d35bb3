/* query/sql/bind/binder.h: the state and the steps that turn a query into a plan.
 *
 * The whole statement is bound first, and only then planned, because a table's scan takes just the columns that are
 * used, and a subquery bound late may use one more. A column whose position depends on that is a Slot until then.
 *
 * An expression is first bound over the columns of FROM, with each aggregate standing as a column of the groups.
 * In a grouped query a second pass then descends from the top until it meets group keys. The first pass is
 * remembered for each node, so both together take linear time. */
#pragma once
#include "query/sql/bind/terms.h"
#include "query/sql/syntax.h"

typedef struct Binder Binder;
typedef struct BoundWindow BoundWindow;
typedef struct WindowUse WindowUse;

/* The entries of one FROM, numbered as written, from `first` to before `end`. Equal for none. */
typedef struct {
    uint32_t first, end;
} SourceRange;

INLINE SourceRange source_range_join(SourceRange a, SourceRange b) {
    if (a.first == a.end || b.first == b.end) return a.first == a.end ? b : a;
    return (SourceRange){MIN(a.first, b.first), MAX(a.end, b.end)};
}

/* A subquery's view of the query around it. */
typedef struct {
    Binder *binder;
    SourceRange read; /* Those of the binder's sources that the subquery has named. */
} Scope;

/* A query that is being bound, and those that it lies in. */
typedef struct OpenQuery {
    const struct OpenQuery *around;
    const Select *select;
    Scope *outer;
    uint32_t depth;
} OpenQuery;

/* A view that is being bound, and those that read it. */
typedef struct OpenView {
    const struct OpenView *around;
    const char *name;
} OpenView;

/* What the queries of one statement share. */
typedef struct {
    const Statement *statement;
    Session *session;
    BoundStatement *bound;
    Arena *arena;
    Error *err;
    const OpenQuery *open;
    const struct Recursion *recursion;
    uint64_t steps, plan_terms;
    uint32_t query_count, source_count, operator_count, stage_count, expression_depth;
    const OpenView *view;
    bool view_is_blamed;           /* The error names one already. */
    const SchemaColumn **inserted; /* The columns that an INSERT fills, in order. */
    uint32_t inserted_count;
} Binding;

/* Where a column that a star took from a table came from. The path is "" for any other column. */
typedef struct {
    const char *path;
    uint32_t table; /* Tells apart the tables of a statement. */
} Origin;

/* A bound query. */
typedef struct Relation {
    SelectKind kind;
    uint32_t column_count;
    const Type *types;
    const char *const *names;
    const Origin *origins;
    Binder *binder;
    const Expr **cells;              /* SELECT_VALUES: column by column. */
    const struct Relation *operands; /* SELECT_SET: two, or for a UNION more. */
    uint32_t operand_count;
    SetOperator combine;
    bool all;
} Relation;

/* An entry of FROM: a table, whose columns join the scan as they are used, or else the columns of `relation`. */
typedef struct {
    const FromItem *item;
    uint32_t number;
    uint32_t offset; /* Of its columns among those of FROM, once it is planned. */
    const Schema *schema;
    const char *table;
    const char **paths;
    Type *types;
    uint32_t scanned_count, table_number;
    Relation relation;
    const Expr **arrays; /* Of an UNNEST. */
    const char *view;    /* The name of the one that `relation` is, or NULL. */
} Source;

typedef struct BoundSets BoundSets;
typedef struct GapFill GapFill;
typedef struct Output Output;

#define NO_COLUMN UINT32_MAX
/* What a name means: a column of a source, another value, or an entry of the select list. */
typedef struct {
    Source *source;
    uint32_t column;
    const char *object; /* The path, when other columns lie inside it; `column` is then any of them. */
    const Expr *value;  /* A column that USING has merged, or one of a query around this one. */
    Output *output;
    const char *name;
    const Name *keys; /* The way into `column`, when that holds whole objects. */
    uint32_t key_count;
    Origin origin; /* Of a merged column. */
} Reference;

#define NO_REFERENCE ((Reference){.column = NO_COLUMN})
INLINE bool names_a_column(const Reference *reference) { return reference->column != NO_COLUMN || reference->value; }

/* A bound part of FROM: one source, or a join. */
typedef struct From {
    const FromItem *item;
    struct From *parent, *left, *right;
    Source *source;
    SourceRange sources;
    const Expr *condition;
    const Expr *nearest; /* The inequality of an ASOF join, with the left side's value first. */
    Reference *merged;   /* By USING or NATURAL. */
    uint32_t merged_count;
    uint32_t first_slot, end_slot; /* Those made for the condition. */
    bool lateral;                  /* The right side reads the left. */
    bool filters_right;            /* A subquery in the condition reads both sides, so the condition runs on pairs. */
} From;

INLINE bool gives_pairs(const From *join) { return join->item->join != JOIN_SEMI && join->item->join != JOIN_ANTI; }

typedef struct {
    Relation relation;
    Scope scope;
} Subquery;

typedef enum { SLOT_SOURCE, SLOT_OUTER, SLOT_SUBQUERY, SLOT_CANDIDATE, SLOT_UNNEST, SLOT_WINDOW } SlotKind;

/* A column that is numbered only while its query is planned. Its term has READS_SLOTS, and the slot's number. */
typedef struct {
    SlotKind kind;
    SourceRange sources; /* That its value depends on. */
    const Node *node;    /* All but SLOT_SOURCE and SLOT_OUTER. */
    const Source *source;
    Binder *owner; /* SLOT_OUTER: the query in which `expr` is bound, and what it was called. */
    const char *name;
    /* SLOT_OUTER: the value. SLOT_UNNEST: the array. SLOT_SUBQUERY: the test of ANY, over `operands` and over the
     * SLOT_CANDIDATEs, one for each of the subquery's columns, which are the slots just before this one. */
    const Expr *expr;
    const Expr **operands;
    const Subquery *subquery;
    bool of_groups;      /* SLOT_UNNEST: it comes after grouping. */
    uint32_t position;   /* In its source, or else among the columns of its stage. */
    uint32_t planned_in; /* The Binder.plan_number for which `position` holds. */
} Slot;

/* An entry of the select list, after stars are expanded. */
struct Output {
    const char *name;
    const Node *node; /* For an entry that a star gave, the star. */
    const Expr *expr, *grouped;
    Origin origin;
    const Source *source; /* With `column`, where it is just a column of one of the query's own sources. */
    uint32_t column;
    bool is_column;    /* Of any kind, and so bound as soon as it is listed. */
    bool needs_groups; /* Under GROUP BY ALL: it is no key. */
};

/* Under ALIASES_AFTER_COLUMNS, the columns of the queries around come before aliases too.
 * ALIASES_EARLIER is for the select list, where a name that no column has may be that of an entry further left. */
typedef enum {
    ALIASES_HIDDEN,
    ALIASES_EARLIER,
    ALIASES_AFTER_COLUMNS,
    ALIASES_AFTER_OWN_COLUMNS,
    ALIASES_FIRST
} AliasRule;

typedef struct {
    const Expr *where, *having, *qualify;
    const Expr **columns; /* The outputs, then what is only sorted by. */
    const Expr **distinct_on;
    SortKey *order;
    uint32_t column_count, order_count;
    uint32_t key_slot_count; /* The slots that there were once the group keys were bound. */
    uint64_t limit, offset;
    const Expr *computed_limit, *computed_offset; /* In place of those, when they are no constants. */
    bool grouped;
} Clauses;

struct Binder {
    Terms terms;
    Binding *binding;
    const Select *select;
    Scope *outer;
    From *from;
    Source **sources;
    Slot *slots;
    const Expr **first_pass; /* By node number. */
    Output *outputs;
    const Expr **keys;
    Aggregate *aggregates;
    uint32_t source_count, slot_count, output_count, key_count, aggregate_count;
    Clauses clauses;
    const BoundSets *sets; /* Each is NULL unless GROUP BY has that. */
    GapFill *gap_fill;

    /* The part of FROM being bound: a join, whose condition sees both its sides, or a lateral source, which sees all
     * that is to its left. NULL after FROM. */
    From *within;
    AliasRule aliases;
    uint32_t earlier_count;       /* The outputs that ALIASES_EARLIER sees. */
    const char *no_aggregates_in; /* The place being bound, when it is one that takes none. */
    bool second_pass;
    bool under_exists;    /* Only whether it has a row matters. */
    uint32_t plan_number; /* Counts the times that the query has been planned. */

    BoundWindow **windows;
    uint32_t window_count;
    WindowUse *window_use; /* The call with OVER that is being bound. */
};

/* A lateral join, as its right side sees it. */
typedef struct Frame {
    const struct Frame *outer;
    Binder *owner;
    uint32_t base; /* These two are those of the Stage on its left. */
    bool grouped;
    uint32_t *reads; /* Counts the times that a column of its left side is placed. */
} Frame;

/* A plan under construction, for expressions to be placed over. Subqueries that they read are joined to it. */
typedef struct {
    Binder *binder;
    const Frame *frames;
    const Plan *plan;
    uint32_t base; /* The position of the plan's first column among those of FROM. */
    uint32_t number;
    bool grouped;
} Stage;

/* Gives the current error a place, unless it has one. Returns NULL. */
void *binding_fail_at(const Binding *binding, uint32_t offset);
/* Counts an expression, which may be NULL, towards the size of the plan. */
MUST_USE bool binding_count_terms(Binding *binding, const Expr *expr);

/* Counts an operator that the plan is to have, and fails past PLAN_MAX_OPERATORS. */
MUST_USE bool binding_count_operator(Binding *binding);
/* A counted operator. Passes on a NULL input, unless the kind takes none. */
MUST_USE Plan *binding_operator(Binding *binding, PlanKind kind, const Plan *input);
INLINE Terms binding_terms(Binding *binding) {
    return (Terms){binding->arena, binding->err, binding->session->calls, &binding->steps};
}

/* statement.c */
/* Binds and plans the statement's query, and gives `binding->bound` its plan. */
MUST_USE bool bind_result(Binding *binding, Relation *result);

/* query.c */
/* `outer` is NULL for a query that lies in no other. */
MUST_USE bool bind_query(Binding *binding, const Select *select, Scope *outer, Relation *relation);
MUST_USE bool rename_columns(Binding *binding, Relation *relation, Name owner, ColumnNames columns);
/* Columns that come from no table. */
MUST_USE const Origin *no_origins(Binding *binding, uint32_t count);
MUST_USE const Plan *plan_relation(Binding *binding, const Relation *relation, const Frame *frames);

/* from/named.c: for an entry of FROM that is `named`. */
MUST_USE bool bind_named_query(Binding *binding, const FromItem *item, Relation *relation);
MUST_USE const Plan *plan_named_query(Binding *binding, const FromItem *item, const Relation *relation,
                                      const Frame *frames);

/* from/tables.c */
/* Sets the table and schema of `binding->bound`. */
MUST_USE bool bind_table(Binding *binding, const TableName *name, bool must_exist);

/* from/from.c */
MUST_USE bool bind_from(Binder *b);
/* Whether a join is to an UNNEST that can simply repeat the rows of its left side. */
bool unnests_in_place(const From *join);
/* Notes that what is being bound reads these sources, which makes a join lateral if they are on its other side. */
MUST_USE bool note_sources_read(Binder *b, SourceRange sources);
/* from/joins.c */
MUST_USE bool bind_join_condition(Binder *b, From *join);
/* Whether USING has put another column in its place, so that only a qualified name reaches it. */
bool is_merged_away(const Binder *b, const Reference *column);
/* Adds the columns that * stands for. */
MUST_USE bool list_columns(Binder *b, const From *from, Reference **columns, uint32_t *count);
MUST_USE bool list_source_columns(Binder *b, Source *source, bool with_merged, Reference **columns, uint32_t *count);
/* from/join_by_matches.c */
MUST_USE const Plan *join_by_matches(const Stage *left_side, const Plan *right_side, const From *from);
/* from/plan.c */
MUST_USE const Plan *plan_from(Binder *b, const Frame *frames);

/* names/names.c: within one source. Each leaves `found` alone when there is no such column. */
bool name_is(Name name, Bytes text, bool exact);
/* The parts joined by dots. */
MUST_USE const char *name_as_written(Binder *b, DottedName name);
/* How many leading parts name the source. */
uint32_t qualifier_size(const Source *source, DottedName name, bool exact);
MUST_USE bool find_in_source(Binder *b, Source *source, DottedName name, bool exact, Reference *found);
MUST_USE bool find_inside_column(Binder *b, Source *source, DottedName name, Reference *found);
MUST_USE bool find_output(Binder *b, Name name, bool exact, Output **output);

/* names/scope.c: among all that a query can see. */
MUST_USE bool resolve_name(Binder *b, DottedName name, AliasRule aliases, Reference *reference);
/* A name of USING, on one side of its join. Leaves `found` alone when there is none. */
MUST_USE bool resolve_in_side(Binder *b, const From *side, Name name, Reference *found);
/* The t of t.*. */
MUST_USE Source *resolve_qualifier(Binder *b, DottedName name);

/* names/columns.c */
uint32_t source_column_count(const Source *source);
const char *source_column_name(const Source *source, uint32_t column);
const char *source_column_path(const Source *source, uint32_t column);
Origin source_column_origin(const Source *source, uint32_t column);
Origin reference_origin(const Reference *reference);
/* What the source is called in the query; empty for a subquery with no alias. */
Bytes source_name(const Source *source);
/* What a name means: a column, or an object rebuilt from the columns inside it. */
MUST_USE const Expr *source_field(Binder *b, const Reference *reference);

/* placement.c */
MUST_USE const Expr *add_slot(Binder *b, Slot slot, unsigned reads, Type type);
/* Widens `sources` by those that an expression reads. */
MUST_USE bool add_sources_read(Binder *b, const Expr *expr, SourceRange *sources);
INLINE Stage stage_make(Binder *b, const Frame *frames, const Plan *plan, uint32_t base, bool grouped) {
    return (Stage){b, frames, plan, base, ++b->binding->stage_count, grouped};
}
/* The same expression over the columns of `stage->plan`, which this may extend. */
MUST_USE const Expr *stage_place(Stage *stage, const Expr *expr);
MUST_USE const Expr *const *stage_place_all(Stage *stage, const Expr *const *exprs, uint32_t count);
/* Keeps the rows where `condition`, which may be NULL and is not yet placed, is true. */
MUST_USE bool stage_filter(Stage *stage, const Expr *condition);
/* These take placed expressions, and pass on a NULL plan. */
MUST_USE const Plan *plan_project(Binding *binding, const Plan *input, const Expr *const *exprs, uint32_t count);
MUST_USE const Plan *plan_group(Binding *binding, const Plan *input, const Expr *const *keys, uint32_t key_count,
                                const Aggregate *aggregates, uint32_t aggregate_count);
MUST_USE const Plan *plan_unnest(Binding *binding, const Plan *input, const Expr *const *arrays, uint32_t count,
                                 bool keeps_empty);
MUST_USE Plan *plan_join(Binding *binding, const Plan *left, const Plan *right, Join join);

/* expressions/subqueries.c */
MUST_USE const Expr *bind_subquery(Binder *b, const Node *node);
/* Joins a SLOT_SUBQUERY to the stage, which gives it its position. */
MUST_USE bool stage_join_subquery(Stage *stage, Slot *slot);

/* expressions/rows.c */
/* Of two rows of `count` values each. */
MUST_USE const Expr *compare_rows(Terms *t, const Expr *const *left, Comparison comparison, const Expr *const *right,
                                  uint32_t count);
MUST_USE const Expr **bind_row(Binder *b, const Node *row);
/* A NODE_COMPARE, NODE_IN or NODE_IS_DISTINCT whose first argument is a row. */
MUST_USE const Expr *bind_row_test(Binder *b, const Node *node);

/* from/unnest.c */
MUST_USE bool bind_unnest_source(Binder *b, Source *source);
MUST_USE const Expr *bind_unnest_call(Binder *b, const Node *node);
/* Repeats the stage's rows for the UNNESTs of the select list that belong to it. */
MUST_USE bool stage_unnest(Stage *stage);

/* sets.c */
MUST_USE bool bind_set(Binding *binding, const Select *select, Scope *outer, Relation *relation);
MUST_USE const Plan *plan_set(Binding *binding, const Relation *set, const Frame *frames);
/* Every row of one or more plans, which have the same types. */
MUST_USE const Plan *plan_union(Binding *binding, const Plan *const *plans, uint32_t count);

/* from/values.c */
MUST_USE bool bind_values(Binder *b, Relation *relation);
MUST_USE const Plan *plan_values(const Relation *values, const Frame *frames);

/* expressions/expression.c */
MUST_USE const Expr *bind_expression(Binder *b, const Node *node);
MUST_USE const Expr *bind_condition(Binder *b, const Node *node, const char *user);
MUST_USE const Expr *bind_output(Binder *b, Output *output);
/* The expression over the groups that a first-pass expression is as a whole, or NULL. */
const Expr *as_grouped(const Binder *b, const Expr *expr);
/* The error for a column that grouping has put out of reach. Returns NULL. */
const Expr *not_grouped(Binder *b, const char *name);

/* expressions/call.c */
MUST_USE const Expr *bind_call(Binder *b, const Node *node);

/* expressions/interval.c */
/* Whether it is written as one: INTERVAL or age(), or a sum or a multiple of them. */
bool node_is_interval(const Node *node);
MUST_USE const Expr *bind_shift(Binder *b, const Node *time, const Node *interval, bool backwards);
MUST_USE const Expr *bind_interval_as_text(Binder *b, const Node *node);
MUST_USE const Expr *bind_interval_comparison(Binder *b, const Node *left, Comparison comparison, const Node *right);
/* `part` is left NULL unless the node is an interval, or the difference of two times. */
MUST_USE bool bind_interval_part(Binder *b, const Expr *unit_name, const Node *node, const Expr **part);

/* expressions/instants.c */
/* For a call of AT TIME ZONE, whose arguments are bound. */
MUST_USE bool check_time_zone_operand(Binder *b, const Node *node, const Expr *const *args);

/* aggregates/call.c */
typedef struct AggregateForm AggregateForm;
/* NULL for a name that is not an aggregate's. */
const AggregateForm *aggregate_find(Bytes name);
MUST_USE const Expr *bind_aggregate(Binder *b, const AggregateForm *form, const Node *node);

/* windows/call.c */
MUST_USE const Expr *bind_window_call(Binder *b, const Node *node);
/* Fails for a function that is nothing without OVER. */
MUST_USE bool check_needs_no_window(Binder *b, Bytes name);
/* windows/aggregate.c */
/* Whether the aggregate being bound has OVER. Its accumulators are then the window's, and not the groups'. */
bool window_takes_accumulators(const Binder *b);
/* Whether, further, its frame is less than the whole partition. */
bool window_frame_moves(const Binder *b);
MUST_USE const Expr *window_accumulate(Binder *b, Aggregate aggregate);
/* windows/spec.c */
MUST_USE bool check_named_windows(Binder *b);
/* windows/plan.c */
/* Adds the windows over the stage's rows, and applies QUALIFY. */
MUST_USE bool stage_windows(Stage *stage);

/* aggregates/outer.c */
MUST_USE const Expr *bind_aggregate_in_scope(Binder *b, const AggregateForm *form, const Node *node);

/* limits.c */
MUST_USE bool bind_limits(Binder *b);
/* Over a plan of the Clauses.columns, which may be NULL. The result may have more columns after those. */
MUST_USE const Plan *plan_sort_and_limits(Binder *b, const Plan *plan, const Frame *frames, bool is_correlated);

/* pushdown.c */
/* The plan's rows where `condition`, which may be NULL, is true. Passes on a NULL plan. */
MUST_USE const Plan *plan_with_filter(Binding *binding, Terms *t, const Plan *plan, const Expr *condition);

/* grouping/sets.c */
/* After the keys have been added. `entries` are the query's `groups`, bound. */
MUST_USE bool bind_grouping_sets(Binder *b, const Expr *const *entries);
MUST_USE const Expr *bind_grouping_call(Binder *b, const Node *node);
/* grouping/plan.c */
/* In place of plan_group, with the binder's keys and aggregates placed. */
MUST_USE const Plan *plan_grouping_sets(Binder *b, const Plan *rows, const Expr *const *keys,
                                        const Aggregate *aggregates);

/* grouping/gap_fill.c */
MUST_USE const Expr *bind_gap_fill(Binder *b, const Node *node);
MUST_USE const Expr *bind_locf(Binder *b, const Node *node);
MUST_USE const Expr *bind_interpolate(Binder *b, const Node *node);
/* The groups, with those that are missing. Passes on a NULL plan. */
MUST_USE const Plan *plan_gap_fill(Binder *b, const Plan *groups);

/* from/views.c */
/* The query of a table that has been bound, if it is a view; else NULL. */
const char *view_of(const Binding *binding, const char *name);
MUST_USE bool bind_view(Binding *binding, const char *name, Relation *relation);
/* Makes the current error one of that view, with no place yet. Returns NULL. */
void *view_failed(Binding *binding, const char *name);
MUST_USE bool bind_create_view(Binding *binding);
MUST_USE bool check_names_differ(Binding *binding, const char *const *names, uint32_t count);

/* write.c */
MUST_USE bool bind_insert(Binding *binding);
MUST_USE bool bind_create_table_as(Binding *binding);
/* A column of VALUES. In an INSERT each value goes to the table's column as it would alone. */
MUST_USE bool adapt_inserted_values(Binder *b, uint32_t column, const Expr **values, uint32_t count);

/* alter.c */
MUST_USE bool bind_alter(Binding *binding);

/* select_list.c */
/* Names the outputs. Columns are bound at once, since that gives them their names; the rest wait for the group keys. */
MUST_USE bool list_outputs(Binder *b);

/* select.c */
MUST_USE bool bind_select(Binder *b, Relation *relation);
/* select_plan.c */
MUST_USE const Plan *plan_select(Binder *b, const Frame *frames);
/* distinct.c */
/* Applies DISTINCT or DISTINCT ON to the placed Clauses.columns, and returns the same columns over the result. */
MUST_USE const Expr *const *stage_distinct(Stage *stage, const Expr *const *columns);
/* The same for keeping only the first row in the order of ORDER BY. */
MUST_USE const Expr *const *stage_first_row(Stage *stage, const Expr *const *columns);
