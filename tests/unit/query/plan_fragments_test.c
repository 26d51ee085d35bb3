/* Cutting plans into fragments, and their wire form. */
#include "query/plan/plan_wire.h"
#include "query/plan/scan_range.h"
#include "query/plan/split.h"
#include "tests/unit/query/sql_fixture.h"

static SplitPlans split_both_ways(Fixture *f, const char *sql) {
    SplitPlans plans;
    assert_true(plan_split(fixture_plan(f, sql), &(SplitRules){0}, &f->arena, &plans, &f->err));
    return plans;
}

static const Plan *split(Fixture *f, const char *sql) { return split_both_ways(f, sql).gathered; }

static const Plan *plan_scan(const Plan *plan) { return plan->input ? plan_scan(plan->input) : plan; }

static void only_what_can_run_apart_goes_to_servers(void **state) {
    static const char *const cases[][2] = {
        {"SELECT 1", "Project 1 | One row"},
        {"SELECT n FROM t", "Gather | Project n | Scan t: n"},
        {"SELECT n FROM t LIMIT 5 OFFSET 2", "Limit 5 after 2 | Gather | Limit 7 | Project n | Scan t: n"},
        {"SELECT n FROM t OFFSET 2", "Skip 2 | Gather | Project n | Scan t: n"},
        {"SELECT n FROM t ORDER BY n", "Sort by n | Gather | Project n | Scan t: n"},
        {"SELECT n FROM t ORDER BY n LIMIT 5",
         "Limit 5 | Sort by n, keeping 5 | Gather | Sort by n, keeping 5 | Project n | Scan t: n"},
        {"SELECT n FROM t GROUP BY n ORDER BY n LIMIT 1",
         "Limit 1 | Sort by n, keeping 1 | Project n | Merge aggregate by n | Gather | Partial aggregate by n | Scan "
         "t: n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(fixture_explain(*state, split(*state, cases[i][0])), cases[i][1]);
}

static void servers_merge_groups_and_distinct_values_by_hash(void **state) {
    static const char *const cases[][2] = {
        {"SELECT n FROM t ORDER BY n"},
        {"SELECT count(*) FROM t"},
        {"SELECT count(DISTINCT n) FROM (SELECT n FROM t LIMIT 5)"},
        {"SELECT n FROM t GROUP BY n HAVING count(*) > 1 ORDER BY n LIMIT 1",
         "Limit 1 | Sort by n, keeping 1 | Gather | Sort by n, keeping 1 | Project n | Filter count(*) > 1 | Merge "
         "aggregate count(*) by n | Exchange by hash of n | Partial aggregate count(*) by n | Scan t: n"},
        {"SELECT count(DISTINCT n) FROM t",
         "Project count(DISTINCT n) | Merge aggregate count(DISTINCT n) | Gather | Merge aggregate count(DISTINCT n) | "
         "Exchange by hash of count(DISTINCT n) | Partial aggregate count(DISTINCT n) | Scan t: n"},
    };
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Plan *plan = split_both_ways(f, cases[i][0]).exchanged;
        if (cases[i][1])
            assert_string_equal(fixture_explain(f, plan), cases[i][1]);
        else
            assert_null(plan);
    }
}

static void partial_aggregates_are_merged_by_their_own_kinds(void **state) {
    const Plan *merge =
        split(*state, "SELECT count(*) FILTER (WHERE ok), count(DISTINCT page), variance(x) FROM t")->input;
    const Aggregate *merging = merge->aggregates;
    assert_true(merging[0].kind == AGGREGATE_ADD_COUNTS && !merging[0].filter);
    assert_true(merging[1].kind == AGGREGATE_COUNT && merging[1].distinct && merging[1].arg->type.id == TYPE_VARCHAR);
    assert_int_equal(merging[2].kind, AGGREGATE_MERGE_MOMENTS);
    assert_true(merge->input->types[1].id == TYPE_VARCHAR && merge->types[1].id == TYPE_BIGINT);
}

static void filters_give_the_range_of_a_path(void **state) {
    static const struct {
        const char *filter;
        bool known;
        IntegerRange range;
    } cases[] = {
        {"n > 1 AND n <= 9 AND ok", true, {2, 9}},
        {"n IN (7, 3) OR n BETWEEN 10 AND 12", true, {3, 12}},
        {"n = 4 OR (n > 9 AND n < 5)", true, {4, 4}},
        {"n > 9223372036854775807", true, {INT64_MAX, INT64_MIN}},
        {"n <> 4", true, {INT64_MIN, INT64_MAX}},
        {"n = 1 OR ok"},
        {"n = 1 OR n IS NULL"},
        {"n NOT IN (1, 2)"},
        {"n + 1 = 5"},
        {"n < orderid"},
        {"x = 1"},
    };
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Plan *scan =
            plan_scan(fixture_plan(f, arena_printf(&f->arena, &f->err, "SELECT n FROM t WHERE %s", cases[i].filter)));
        IntegerRange range;
        assert_int_equal(scan_range(scan, "n", TYPE(BIGINT), &range), cases[i].known);
        if (cases[i].known) assert_memory_equal(&range, &cases[i].range, sizeof range);
        assert_false(scan_range(scan, "n", TYPE(DATE), &range));
    }
}

static const char *const queries[] = {
    "SELECT geo, n * price + 1, price / n, -x, coalesce(page, 'none'), tags[1], ts + INTERVAL 1 MONTH FROM t "
    "WHERE tags IN ('a', 'b') AND NOT ok OR n IN (1, 2) OR page ILIKE '%é' OR TRY_CAST(page AS INT) IS NULL "
    "ORDER BY x DESC NULLS FIRST LIMIT 3 OFFSET 1",
    "SELECT date_trunc('day', ts), count(*) FILTER (WHERE n < x), count(DISTINCT page), avg(amt), stddev(price), "
    "max(CASE WHEN amt > 1 THEN amt * 2 END) FROM t WHERE amt < 9 GROUP BY 1 HAVING min(day) > '2026-01-01'",
    "SELECT lag(page, n) OVER w, median(x) FILTER (WHERE ok) OVER (w RANGE 2 PRECEDING EXCLUDE TIES) FROM t "
    "WINDOW w AS (PARTITION BY page ORDER BY n DESC)",
};

static Bytes to_wire(Fixture *f, const Plan *plan) {
    Buffer out = {0};
    assert_true(plan_write(&out, plan, &f->arena, &f->err));
    size_t size = out.size;
    return (Bytes){fixture_text(f, &out), size};
}

/* A fragment ends at the exchanges inside it, so only the lowest is read back whole. */
static const Plan *last_exchange(const Plan *plan) {
    const Plan *below = plan->input ? last_exchange(plan->input) : NULL;
    return below || plan->kind != PLAN_EXCHANGE ? below : plan;
}

static void fragments_read_back_the_same(void **state) {
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(queries) * 2; i++) {
        const Plan *gather =
            last_exchange(i % 2 ? plan_make(PLAN_EXCHANGE, fixture_plan(f, queries[i / 2]), &f->arena, &f->err)
                                : split(f, queries[i / 2]));
        Bytes wire = to_wire(f, gather->input);
        WireReader in = {wire};
        const Plan *read = plan_read(&in, &f->arena, &f->err);
        assert_non_null(read);
        assert_int_equal(in.rest.size, 0);
        assert_string_equal(fixture_explain(f, read), fixture_explain(f, gather->input));
        assert_memory_equal(read->types, gather->types, sizeof(Type) * gather->column_count);
        assert_true(bytes_equal(to_wire(f, read), wire)); /* So what was shared is shared still. */
    }
}

static void damaged_fragments_are_refused_or_harmless(void **state) {
    Fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        Bytes wire = to_wire(f, fixture_plan(f, queries[i]));
        for (size_t at = 0; at < wire.size; at++) {
            AUTO(arena_release) Arena arena = arena_make(NULL);
            assert_null(plan_read(&(WireReader){{wire.data, at}}, &arena, &f->err));
            assert_int_equal(f->err.code, ERR_CORRUPT);
            for (unsigned bit = 0; bit < 8; bit++) {
                char *damaged = arena_text(&arena, wire, &f->err);
                damaged[at] = (char)(damaged[at] ^ 1 << bit);
                const Plan *read = plan_read(&(WireReader){{damaged, wire.size}}, &arena, &f->err);
                Bytes *lines;
                uint32_t count;
                assert_true(read ? plan_explain(read, &arena, &lines, &count, &f->err) : f->err.code == ERR_CORRUPT);
            }
        }
    }
}

static bool reads_back(Fixture *f, const Expr *expr) {
    Plan project = *fixture_plan(f, "SELECT ok FROM t");
    project.exprs = &expr;
    return plan_read(&(WireReader){to_wire(f, &project)}, &f->arena, &f->err);
}

static const Expr *nest(Fixture *f, ExprKind kind, uint32_t arg_count, unsigned levels) {
    const Expr *expr = expr_column(0, TYPE(BOOLEAN), &f->arena, &f->err);
    while (levels--) {
        Expr *outer = expr_make(kind, TYPE(BOOLEAN), arg_count, &f->arena, &f->err);
        for (uint32_t i = 0; i < arg_count; i++) outer->args[i] = expr;
        expr = outer;
    }
    return expr;
}

static void fragments_that_break_a_promise_are_refused(void **state) {
    Fixture *f = *state;
    assert_true(reads_back(f, nest(f, EXPR_NOT, 1, EXPR_MAX_DEPTH - 1)));
    assert_false(reads_back(f, nest(f, EXPR_NOT, 1, EXPR_MAX_DEPTH)));
    assert_true(reads_back(f, nest(f, EXPR_AND, 2, 10)));
    assert_false(reads_back(f, nest(f, EXPR_AND, 2, 60)));
    assert_false(reads_back(f, nest(f, EXPR_CASE, 2, 1)));
    assert_false(reads_back(f, expr_column(1, TYPE(BOOLEAN), &f->arena, &f->err)));
    assert_false(reads_back(f, expr_column(0, TYPE(VARCHAR), &f->arena, &f->err)));
    Expr call = *fixture_plan(f, "SELECT lower(page) FROM t")->exprs[0];
    call.args = (const Expr *[]){nest(f, EXPR_NOT, 1, 0)};
    assert_false(reads_back(f, &call));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(only_what_can_run_apart_goes_to_servers),
        FIXTURE_TEST(servers_merge_groups_and_distinct_values_by_hash),
        FIXTURE_TEST(partial_aggregates_are_merged_by_their_own_kinds),
        FIXTURE_TEST(filters_give_the_range_of_a_path),
        FIXTURE_TEST(fragments_read_back_the_same),
        FIXTURE_TEST(damaged_fragments_are_refused_or_harmless),
        FIXTURE_TEST(fragments_that_break_a_promise_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
