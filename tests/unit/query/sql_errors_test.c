/* Mistakes in SQL get a code, a place and advice; statements past a limit are refused; none can crash the parser. */
#include "query/sql/syntax.h"
#include "tests/unit/query/sql_fixture.h"

static void mistakes_have_a_place_and_advice(void **state) {
    static const struct {
        const char *sql;
        ErrorCode code;
        uint32_t line, column;
        const char *message, *hint;
    } cases[] = {
        {"", ERR_SYNTAX, 1, 1, "expected a statement", ""},
        {"SELEC 1", ERR_SYNTAX, 1, 1, "at \"SELEC\"", "\"SELECT\""},
        {"SELECT n FORM t", ERR_SYNTAX, 1, 10, "at \"FORM\"", "\"FROM\""},
        {"SELECT * FORM t", ERR_SYNTAX, 1, 10, "at \"FORM\"", "\"FROM\""},
        {"SELECT n\nFROM t\n  WHER n = 1", ERR_SYNTAX, 3, 3, "at \"WHER\"", "\"WHERE\""},
        {"SELECT n FROM t WHERE ok GRUOP BY n", ERR_SYNTAX, 1, 26, "at \"GRUOP\"", "\"GROUP\""},
        {"SELECT n, FROM t", ERR_SYNTAX, 1, 11, "expected an expression", "comma"},
        {"SELECT (1 + 2", ERR_SYNTAX, 1, 14, "expected \")\"", ""},
        {"SELECT 'é', 'abc", ERR_SYNTAX, 1, 13, "no closing quote", ""},
        {"SELECT 1 /* a /* b */", ERR_SYNTAX, 1, 10, "comment has no end", ""},
        {"SELECT ‘a’", ERR_SYNTAX, 1, 8, "curly quote", ""},
        {"SELECT '\xff'", ERR_SYNTAX, 1, 9, "not valid UTF-8", ""},
        {"SELECT 1 < 2 < 3", ERR_SYNTAX, 1, 14, "AND or OR", ""},
        {"SELECT 1 FROM t LIMIT 1 WHERE ok", ERR_SYNTAX, 1, 25, "at \"WHERE\"", "in the order"},
        {"SELECT ?, $1", ERR_SYNTAX, 1, 11, "cannot mix", ""},
        {"SET timeout_ms = 5;", ERR_SYNTAX, 1, 20, "a statement after SET", "sent with it"},
        {"SELECT 1e999", ERR_DATA, 1, 8, "out of range", ""},
        {"SELECT ts + INTERVAL '1 dya' FROM t", ERR_DATA, 1, 13, "as an interval", "INTERVAL 3 DAY"},
        {"SELECT CAST(n AS BIGNT) FROM t", ERR_INVALID, 1, 18, "BIGNT", "BIGINT"},
        {"CREATE TABLE u (a INT, a TEXT)", ERR_INVALID, 1, 24, "declared twice", ""},
        {"SELECT * FROM sys.segmnets", ERR_NOT_FOUND, 1, 15, "does not exist", "\"sys.segments\""},
        {"DROP TABLE u", ERR_NOT_FOUND, 1, 12, "\"u\" does not exist", ""},
        {"SELECT * FROM \"T\"", ERR_NOT_FOUND, 1, 15, "does not exist", "\"t\""},
        {"SELECT t.contry FROM t", ERR_NOT_FOUND, 1, 8, "\"t.contry\" does not exist", "\"country\""},
        {"SELECT city FROM t", ERR_NOT_FOUND, 1, 8, "does not exist", "geo.city"},
        {"SELECT n FROM t WHERE page = \"hello\"", ERR_NOT_FOUND, 1, 30, "does not exist", "single quotes"},
        {"SELECT ORDERID FROM t", ERR_INVALID, 1, 8, "\"orderId\" or \"orderid\"", "exact"},
        {"SELECT u.* FROM t", ERR_NOT_FOUND, 1, 8, "no table named \"u\"", ""},
        {"SELECT cuont(*) FROM t", ERR_INVALID, 1, 8, "cuont", "\"count\""},
        {"SELECT summ(n) FROM t", ERR_INVALID, 1, 8, "summ", "\"sum\""},
        {"SELECT lowr(page) FROM t", ERR_INVALID, 1, 8, "lowr", "\"lower\""},
        {"SELECT mixed_number(amt) FROM t", ERR_INVALID, 1, 8, "unknown function", ""},
        {"SELECT sum(page) FROM t", ERR_INVALID, 1, 8, "\"sum\" to VARCHAR", "CAST"},
        {"SELECT page, n + 1 FROM t GROUP BY page", ERR_INVALID, 1, 14, "\"n\" must be in GROUP BY", "any_value"},
        {"SELECT * FROM t GROUP BY page", ERR_INVALID, 1, 8, "\"ts\" must be in GROUP BY", ""},
        {"SELECT 1 FROM t WHERE count(*) > 1", ERR_INVALID, 1, 23, "used in WHERE", "HAVING"},
        {"SELECT sum(count(*)) FROM t", ERR_INVALID, 1, 12, "another aggregate", ""},
        {"SELECT count(*) FROM t GROUP BY 1", ERR_INVALID, 1, 8, "used in GROUP BY", ""},
        {"SELECT n FROM t ORDER BY 2", ERR_INVALID, 1, 26, "position 2", ""},
        {"SELECT n AS a, x AS a FROM t ORDER BY a", ERR_INVALID, 1, 39, "more than one column", ""},
        {"SELECT DISTINCT n FROM t ORDER BY x", ERR_INVALID, 1, 35, "select list", ""},
        {"SELECT n FROM t WHERE n", ERR_INVALID, 1, 23, "needs a condition", ""},
        {"SELECT n FROM t WHERE page = 1", ERR_INVALID, 1, 30, "VARCHAR with BIGINT", "single quotes"},
        {"SELECT n FROM t WHERE ts > 'soon'", ERR_DATA, 1, 28, "\"soon\" to TIMESTAMP", ""},
        {"SELECT coalesce(n, ts) FROM t", ERR_INVALID, 1, 8, "BIGINT and TIMESTAMP", ""},
        {"SELECT n FROM t LIMIT -1", ERR_INVALID, 1, 23, "not negative", ""},
        {"SELECT n FROM t LIMIT n", ERR_INVALID, 1, 23, "reads none", ""},
        {"SELECT ?", ERR_INVALID, 0, 0, "takes 1 parameter, but was given 0", ""},
        {"SELECT quantile(n, 95) FROM t", ERR_INVALID, 1, 8, "fraction from 0 to 1", "WITHIN GROUP"},
        {"SELECT rank() FROM t", ERR_INVALID, 1, 8, "needs OVER", "PARTITION BY"},
        {"CREATE MATERIALIZED VIEW v AS SELECT 1", ERR_UNSUPPORTED, 1, 8, "CREATE MATERIALIZED", ""},
        {"SELECT 1; SELECT 2", ERR_UNSUPPORTED, 1, 11, "more than one statement", ""},
    };
    Fixture *f = *state;
    unsigned wrong = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Error *err = &f->err;
        if (fixture_bind(f, cases[i].sql)) fail_msg("accepted: %s", cases[i].sql);
        if (err->code == cases[i].code && err->line == cases[i].line && err->column == cases[i].column &&
            strstr(err->message, cases[i].message) && strstr(err->hint, cases[i].hint))
            continue;
        print_error("%s\n  %s at %u:%u: %s (%s)\n", cases[i].sql, error_code_name(err->code), err->line, err->column,
                    err->message, err->hint);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

static void assert_past_limit(Fixture *f, const char *sql) {
    assert_false(fixture_bind(f, sql));
    assert_int_equal(f->err.code, ERR_LIMIT);
}

static void deep_or_huge_statements_are_refused(void **state) {
    Fixture *f = *state;
    static const char *const nestings[][2] = {{"(", ")"},
                                              {"NOT ", ""},
                                              {"- ", ""},
                                              {"abs(", ")"},
                                              {"", " + 1"},
                                              {"", "::int"},
                                              {"CASE WHEN true THEN ", " END"},
                                              {"ARRAY[", "]"},
                                              {"INTERVAL (", ") DAY"},
                                              {"count(*) FILTER (WHERE ", ")"}};
    for (size_t i = 0; i < COUNT_OF(nestings); i++)
        assert_past_limit(f, fixture_repeat(f, "SELECT ", nestings[i][0], "1", nestings[i][1], 20000));
    assert_past_limit(f, fixture_repeat(f, "", "SELECT * FROM (", "SELECT 1", ")", 20000));
    assert_past_limit(f, fixture_repeat(f, "", "WITH a AS (", "SELECT 1", ") SELECT * FROM a", 20000));
    assert_past_limit(f, fixture_repeat(f, "SELECT 1", " ", "", "", SQL_MAX_BYTES));
    assert_past_limit(f, fixture_repeat(f, "SELECT 1 IN (", "1,", "1)", "", SQL_MAX_TERMS));
    assert_past_limit(f, fixture_repeat(f, "SELECT ", "*,", "* FROM t", "", SQL_MAX_COLUMNS / 2));
}

static void large_plans_are_refused(void **state) {
    Fixture *f = *state;
    assert_past_limit(f, fixture_repeat(f, "SELECT ", "(SELECT ", "1", ")", 20000));
    assert_past_limit(f, fixture_repeat(f, "", "(", "SELECT 1", ")", 20000));
    assert_past_limit(f, fixture_repeat(f, "SELECT 1 FROM ", "(", "t", ")", 20000));
    assert_past_limit(f, fixture_repeat(f, "SELECT 1 FROM ", "(SELECT 1), ", "t", "", SQL_MAX_TABLES));
    assert_past_limit(f, fixture_repeat(f, "", "SELECT n FROM t UNION ", "SELECT 1", "", 20000));
    assert_past_limit(f, fixture_repeat(f, "", "SELECT n FROM t EXCEPT ", "SELECT 1", "", 2000));
    assert_past_limit(f, fixture_repeat(f, "SELECT ", "(SELECT 1), ", "1", "", 2000));
    assert_past_limit(f, fixture_repeat(f, "VALUES ", "((SELECT 1)), ", "(1)", "", 2000));
    /* Each query reads the one before it twice. */
    Buffer sql = {0};
    buffer_text(&sql, "WITH w0 AS (SELECT 1 AS n)");
    for (int i = 0; i < 30; i++) buffer_printf(&sql, ", w%d AS (SELECT a.n FROM w%d a, w%d b)", i + 1, i, i);
    buffer_text(&sql, " SELECT * FROM w30");
    assert_past_limit(f, fixture_text(f, &sql));
}

static uint32_t height_of(const Plan *plan) {
    if (!plan) return 0;
    uint32_t left = height_of(plan->input), right = height_of(plan->right);
    return 1 + MAX(left, right);
}

static void long_unions_stay_shallow(void **state) {
    Fixture *f = *state;
    assert_true(height_of(fixture_plan(f, fixture_repeat(f, "", "SELECT n FROM t UNION ALL ", "SELECT 1", "", 1000))) <
                20);
    assert_true(height_of(fixture_plan(f, fixture_repeat(f, "VALUES ", "(1, 'a'), ", "(2.5, NULL)", "", 100000))) < 3);
}

/* Both passes of a grouped query meet its subquery, which must not double the work at each level. */
static void nested_grouped_subqueries_are_bound_once(void **state) {
    Fixture *f = *state;
    fixture_plan(f, fixture_repeat(f, "", "SELECT count(*) + (", "SELECT 1", ") FROM t", 30));
}

/* Each level uses the one inside it twice. */
static void doubling_expressions_are_refused(void **state) {
    Fixture *f = *state;
    const char *doubling = fixture_repeat(f, "SELECT ", "nullif(", "n", ", 1)", 60);
    assert_past_limit(f, arena_printf(&f->arena, &f->err, "%s FROM t", doubling));
}

static void long_flat_lists_are_accepted(void **state) {
    Fixture *f = *state;
    enum { COUNT = 50000 };
    static const char *const items[] = {"n = %d OR ", "n IN (%d.0) OR ", "'%d' = n OR "};
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        Buffer sql = {0};
        buffer_text(&sql, "SELECT 1 FROM t WHERE ");
        for (int value = COUNT; value; value--) buffer_printf(&sql, items[i], value);
        buffer_text(&sql, "false");
        const Expr *filter = fixture_plan(f, fixture_text(f, &sql))->input->filter;
        assert_int_equal(filter->kind, EXPR_IN);
        assert_int_equal(filter->value_count, COUNT);
    }
    fixture_plan(f, fixture_repeat(f, "SELECT 1 FROM t WHERE ", "n > x AND ", "ok", "", COUNT));
    fixture_plan(f, fixture_repeat(f, "SELECT CASE n", " WHEN 1 THEN page", " END FROM t", "", COUNT));
}

static const char everything[] =
    "SET time_zone = 'UTC'; WITH w AS (SELECT *, geo AS g FROM public.t WHERE tags IN ('a', 'it''s') AND amt > 1.5e0) "
    "SELECT DISTINCT CASE page WHEN 'a' THEN -1 ELSE n::int END k, count(DISTINCT x) FILTER (WHERE ok IS NOT TRUE), "
    "avg(amt), max(EXTRACT(hour FROM ts - INTERVAL '1 day 02:30')) /* c */ FROM w u WHERE u.page LIKE 'a%' ESCAPE '!' "
    "OR day BETWEEN DATE '2026-01-01' AND '2026-02-01' OR trim(BOTH 'x' FROM \"country\") ~* 'b' OR ARRAY[1, n][2] < x "
    "GROUP BY 1 HAVING stddev(price) > 0 ORDER BY k DESC NULLS FIRST OFFSET 1 FETCH FIRST 2 ROWS ONLY";

static const char every_relation[] =
    "WITH w(a, b) AS (VALUES (1, 'x'), ((SELECT 2), NULL)) (SELECT DISTINCT ON (a) a, unnest(u.tags), e FROM w LEFT "
    "JOIN "
    "(t u ASOF JOIN (SELECT n, ts FROM t) v USING (n, ts)) ON a = u.n AND b IN (SELECT page FROM t) NATURAL FULL JOIN "
    "w z, "
    "UNNEST(u.tags) WITH ORDINALITY q(e, i) SEMI JOIN t s ON (i, e) < (s.n, 'b') WHERE NOT EXISTS (SELECT 1) AND "
    "a > ALL (SELECT n FROM t) ORDER BY a, i) EXCEPT ALL SELECT n, page, page FROM t UNION SELECT 1, 'a', NULL ORDER "
    "BY 1";

/* Exactly sized copies, so that the sanitizer sees a read past the end. */
static void damage(Fixture *f, const char *sql) {
    fixture_plan(f, sql);
    size_t size = strlen(sql);
    for (size_t from = 0; from < size; from++) {
        const size_t gaps[] = {1, 3, 8, 21, size};
        for (size_t i = 0; i < COUNT_OF(gaps); i++) {
            size_t to = MIN(from + gaps[i], size), left = size - (to - from);
            AUTO(arena_release) Arena arena = arena_make(NULL);
            char *text = arena_alloc(&arena, left, &f->err);
            copy_bytes(text, sql, from);
            copy_bytes(text + from, sql + to, size - to);
            if (!statement_parse((Bytes){text, left}, &arena, &f->statement, &f->err) ||
                !statement_bind(&f->statement, &f->session, &arena, &f->bound, &f->err))
                assert_true(f->err.line == 1 && f->err.message[0]);
        }
    }
}

static void damaged_text_is_an_error_with_a_place(void **state) {
    damage(*state, everything);
    damage(*state, every_relation);
}

/* Lends the arena a block of each size and no budget for more, so that each allocation fails in turn. */
static void fail_each_allocation(Fixture *f, const char *sql) {
    size_t room = 0;
    for (bool done = false; !done;) {
        room += 16 + room / 4096 * 16; /* Larger steps keep a large statement quick. */
        assert_true(room < 1000000);
        Budget none = {.limit = 0};
        AUTO(arena_release) Arena lender = arena_make(NULL);
        char *lent = arena_alloc(&lender, room, &f->err);
        Arena arena = {.next = lent, .end = lent + room, .chunks = lender.chunks, .budget = &none};
        done = statement_parse(bytes_of(sql), &arena, &f->statement, &f->err) &&
               statement_bind(&f->statement, &f->session, &arena, &f->bound, &f->err);
        if (!done) assert_int_equal(f->err.code, ERR_MEMORY);
    }
    assert_true(room > 1000);
}

static void any_allocation_may_fail(void **state) {
    Fixture *f = *state;
    static const char sql[] =
        "SELECT DISTINCT geo, coalesce(page, 'it''s'), avg(n) a, sum(amt) FROM (SELECT *, geo FROM t) "
        "WHERE n IN (1, 2.5, x) OR page LIKE 'a%' OR n = 7 GROUP BY ALL HAVING a > 1 ORDER BY 3 LIMIT 1";
    fail_each_allocation(f, sql);
    fail_each_allocation(f, every_relation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(mistakes_have_a_place_and_advice),
        FIXTURE_TEST(deep_or_huge_statements_are_refused),
        FIXTURE_TEST(large_plans_are_refused),
        FIXTURE_TEST(long_unions_stay_shallow),
        FIXTURE_TEST(nested_grouped_subqueries_are_bound_once),
        FIXTURE_TEST(doubling_expressions_are_refused),
        FIXTURE_TEST(long_flat_lists_are_accepted),
        FIXTURE_TEST(damaged_text_is_an_error_with_a_place),
        FIXTURE_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
