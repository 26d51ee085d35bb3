/* Random trees of joins, unions and groupings, against nested loops over the same rows. */
#include "tests/unit/query/plan_fixture.h"

#include "base/cpu.h"

#include <unistd.h>

/* Every relation has these columns, which between them take each form of key. */
enum { DENSE, SPARSE, SCATTERED, REAL, TEXT, WIDE, SERIAL, FLAG, COLUMNS };
enum { MOST_PAIRS = 3000000, MOST_ROWS = 300000, LARGE_ROWS = 270000 };

static const Type types[] = {{TYPE_BIGINT},  {TYPE_BIGINT},         {TYPE_BIGINT}, {TYPE_DOUBLE},
                             {TYPE_VARCHAR}, {TYPE_DECIMAL, 0, 30}, {TYPE_BIGINT}, {TYPE_BOOLEAN}};
static const char *const paths[] = {"dense", "sparse", "scattered", "real", "text", "wide", "serial", "flag"};
static const uint32_t every_column[] = {DENSE, SPARSE, SCATTERED, REAL, TEXT, WIDE, SERIAL, FLAG};

typedef struct {
    int64_t at[COLUMNS];
} Row;

typedef struct {
    const Plan *plan; /* NULL when the case is too large, or has no one answer. */
    Row *rows;
    uint32_t count;
    bool fails;
} Relation;

static uint64_t seed;
static uint32_t below(uint32_t end) { return (uint32_t)(scramble(seed++) % end); }

static void add_row(Relation *relation, Row row) {
    MUST(ARENA_PUSH(&arena, relation->rows, relation->count, row, &err));
}

static Relation random_rows(uint32_t count, uint32_t spread, uint32_t null_in) {
    Relation relation = {0};
    for (uint32_t i = 0; i < count; i++) {
        Row row;
        int64_t shared = below(spread);
        for (int c = 0; c < COLUMNS; c++) row.at[c] = (below(3) ? shared : (int64_t)below(spread)) - 2;
        row.at[SPARSE] *= 900;
        row.at[SCATTERED] = (int64_t)scramble((uint64_t)row.at[SCATTERED]) >> (spread % 2 ? 0 : 28);
        row.at[SERIAL] = i;
        row.at[FLAG] &= 1;
        for (int c = 0; null_in && c < COLUMNS; c++) row.at[c] = below(null_in) ? row.at[c] : NIL;
        add_row(&relation, row);
    }
    return relation;
}

static Segment *segment_of(const Row *rows, uint32_t count, bool sealed, const char *const *sort_by) {
    Builder *builder = builder_create(NULL, &err);
    Field *fields[COLUMNS];
    for (int c = 0; c < COLUMNS; c++) fields[c] = builder_field(builder, NULL, bytes_of(paths[c]), &err);
    for (uint32_t i = 0; i < count; i++) {
        for (int c = 0; c < COLUMNS; c++) {
            Value value = value_of(types[c], rows[i].at[c]);
            MUST(builder_put(builder, fields[c], &value, &err));
        }
        builder_end_row(builder);
    }
    Segment *segment = builder_snapshot(builder, &err);
    builder_destroy(builder);
    if (!sealed || !count) return segment;
    char folder[] = "/tmp/varve-join-XXXXXX";
    const char *file = arena_printf(&arena, &err, "%s/segment", mkdtemp(folder));
    MUST(segment_seal(segment, &(SealOptions){.sort_by = sort_by, .sort_count = sort_by != NULL}, file, &err));
    segment_release(segment);
    MUST(segment = segment_open(file, NULL, &err));
    assert_int_equal(unlink(file) | rmdir(folder), 0);
    return segment;
}

static Relation stored(Relation relation, const char *const *sort_by) {
    Table *table = NEW(Table, {PLAN_SCAN, .types = types, .column_count = COLUMNS, .paths = paths});
    uint32_t ends[] = {0, relation.count / 2, relation.count - relation.count / 8, relation.count};
    for (uint32_t i = 0; relation.count && i < COUNT_OF(table->segments); i++) {
        Segment *segment = segment_of(relation.rows + ends[i], ends[i + 1] - ends[i], i < 2, sort_by);
        MUST(segment_release_with(table->segments[table->segment_count++] = segment, &arena, &err));
    }
    relation.plan = &table->plan;
    return relation;
}

/* ---- The plain way. ---- */

static int64_t compare(int64_t a, Comparison comparison, int64_t b) {
    return a == NIL || b == NIL ? NIL : comparison >> (COMPARE(a, b) + 1) & 1;
}

static int64_t evaluate(const Expr *expr, const Row *left, const Row *right) {
    if (expr->kind == EXPR_COLUMN)
        return expr->column < COLUMNS ? left->at[expr->column] : right->at[expr->column - COLUMNS];
    int64_t a = evaluate(expr->args[0], left, right), b = evaluate(expr->args[1], left, right);
    if (expr->kind == EXPR_COMPARE) return compare(a, expr->comparison, b);
    return !a || !b ? 0 : a == NIL || b == NIL ? NIL : 1;
}

static bool matches(const Plan *plan, const Row *left, const Row *right) {
    const Join *join = plan->join;
    for (const JoinKey *key = join->keys; key < join->keys + join->key_count; key++) {
        int64_t own = left->at[key->left->column];
        TRY(own == right->at[key->right->column] && (own != NIL || key->nulls_match));
    }
    uint32_t ordered = join->order ? join->ordered.left->column : 0;
    return (!join->order || compare(left->at[ordered], join->order, right->at[ordered]) == 1) &&
           (!plan->filter || evaluate(plan->filter, left, right) == 1);
}

/* `picks` are the columns wanted of the join's. A missing row is NULLs. */
static void add_pair(Relation *out, const uint32_t *picks, const Row *left, const Row *right) {
    Row row;
    for (int c = 0; c < COLUMNS; c++) {
        const Row *side = picks[c] < COLUMNS ? left : right;
        row.at[c] = side ? side->at[picks[c] % COLUMNS] : NIL;
    }
    add_row(out, row);
}

static void join_one_row(const Plan *plan, const uint32_t *picks, const Row *left, Relation right, bool *matched,
                         Relation *out) {
    const Join *join = plan->join;
    const Row *nearest = NULL;
    uint32_t found = 0, ordered = join->order ? join->ordered.left->column : 0;
    Row mark = {0};
    for (uint32_t i = 0; i < right.count; i++) {
        const Row *row = &right.rows[i];
        if (!matches(plan, left, row)) continue;
        found++;
        matched[i] = true;
        int64_t truth = join->test ? evaluate(join->test, left, row) : 1;
        if (truth && mark.at[0] != 1) mark.at[0] = truth;
        if (!join->order && join->kind <= JOIN_SINGLE) add_pair(out, picks, left, row);
        if (!nearest || compare(row->at[ordered], join->order, nearest->at[ordered]) == 1) nearest = row;
    }
    out->fails |= join->kind == JOIN_SINGLE && found > 1;
    if (join->order && nearest) add_pair(out, picks, left, nearest);
    if (join->kind == JOIN_MARK) add_pair(out, picks, left, &mark);
    bool keeps_unmatched =
        join->kind == JOIN_LEFT || join->kind == JOIN_FULL || join->kind == JOIN_SINGLE || join->kind == JOIN_ANTI;
    if (found ? join->kind == JOIN_SEMI : keeps_unmatched) add_pair(out, picks, left, NULL);
}

static Relation nested_loops(const Plan *plan, const uint32_t *picks, Relation left, Relation right) {
    Relation out = {projection_of(plan, picks, COLUMNS)};
    JoinKind kind = plan->join->kind;
    bool *matched = allocate(right.count);
    for (uint32_t i = 0; i < left.count; i++) {
        join_one_row(plan, picks, &left.rows[i], right, matched, &out);
        if (out.count > MOST_ROWS) return (Relation){0};
    }
    for (uint32_t i = 0; i < right.count; i++) {
        if (!matched[i] && (kind == JOIN_RIGHT || kind == JOIN_FULL)) add_pair(&out, picks, NULL, &right.rows[i]);
        if (kind == (matched[i] ? JOIN_RIGHT_SEMI : JOIN_RIGHT_ANTI)) add_row(&out, right.rows[i]);
    }
    return out;
}

static int order_rows(const void *a, const void *b) { return memcmp(a, b, sizeof(Row)); }

/* ---- Random plans. ---- */

static const Expr *compare_sides(bool equality) {
    uint32_t column = below(COLUMNS), swap = below(2) * COLUMNS;
    return binary(EXPR_COMPARE, NEW(Expr, EXPR_COLUMN, types[column], .column = column + swap),
                  equality ? COMPARE_EQUAL : (Comparison)(1 + below(6)),
                  NEW(Expr, EXPR_COLUMN, types[column], .column = column + COLUMNS - swap));
}

static Relation random_join(Relation left, Relation right) {
    if (!left.plan || !right.plan || left.fails || right.fails || (uint64_t)left.count * right.count > MOST_PAIRS)
        return (Relation){0};
    JoinKey *keys = allocate(4 * sizeof *keys);
    Join join = {below(4)   ? (JoinKind)below(JOIN_RIGHT_ANTI + 1)
                 : below(2) ? JOIN_MARK
                            : JOIN_INNER,
                 keys, below(2) ? 1 : below(5)};
    for (uint32_t k = 0; k < join.key_count; k++) {
        uint32_t column = below(4) ? below(COLUMNS) : SCATTERED;
        keys[k] = (JoinKey){column_of(left.plan, column), column_of(right.plan, column), !below(4)};
    }
    uint32_t picks[COLUMNS], ordered = below(COLUMNS);
    if (join.kind <= JOIN_LEFT && !below(3)) {
        static const Comparison orders[] = {COMPARE_LESS, COMPARE_LESS_EQUAL, COMPARE_GREATER, COMPARE_GREATER_EQUAL};
        join.order = orders[below(4)];
        join.ordered = (JoinKey){column_of(left.plan, ordered), column_of(right.plan, ordered)};
    }
    if (join.kind == JOIN_MARK && below(4)) join.test = compare_sides(below(4));
    if (join.test && !below(3)) join.test = binary(EXPR_AND, join.test, 0, compare_sides(below(4)));
    for (uint32_t c = 0; c < COLUMNS; c++) /* Rows that tie for nearest agree in one column only. */
        picks[c] = c + COLUMNS * (join.order ? c == ordered : join.kind <= JOIN_SINGLE && below(2));
    if (join.kind == JOIN_MARK) picks[FLAG] = COLUMNS;
    Plan *plan = join_of(left.plan, right.plan, join);
    if (!below(3)) plan->filter = compare_sides(false);
    return nested_loops(plan, picks, left, right);
}

static Relation distinct(Relation input) {
    if (!input.plan || input.fails) return (Relation){0};
    Plan *plan = projection_of(input.plan, every_column, COLUMNS);
    plan->kind = PLAN_AGGREGATE;
    Relation out = {plan};
    if (input.count) qsort(input.rows, input.count, sizeof(Row), order_rows);
    for (uint32_t i = 0; i < input.count; i++)
        if (!i || order_rows(&input.rows[i - 1], &input.rows[i])) add_row(&out, input.rows[i]);
    return out;
}

static Relation both(Relation first, Relation second) {
    if (!first.plan || !second.plan || first.fails || second.fails) return (Relation){0};
    Relation out = {union_of(first.plan, second.plan)};
    for (uint32_t i = 0; i < first.count; i++) add_row(&out, first.rows[i]);
    for (uint32_t i = 0; i < second.count; i++) add_row(&out, second.rows[i]);
    return out;
}

static Relation leaves[16];

static Relation random_relation(uint32_t depth) {
    if (!depth || !below(4)) return leaves[below(COUNT_OF(leaves))];
    Relation first = random_relation(depth - 1);
    if (!below(6)) return distinct(first);
    Relation second = random_relation(below(depth));
    return below(6) ? random_join(first, second) : both(first, second);
}

static uint64_t digest(const void *rows, size_t count) {
    uint64_t sum = 0;
    for (const Row *row = rows; count--; row++) {
        uint64_t hash = 0;
        for (int c = 0; c < COLUMNS; c++) hash = scramble(hash ^ (uint64_t)row->at[c]);
        sum += hash;
    }
    return sum;
}

/* A sort takes rows from all the workers at once, where the output takes them from one. */
static void check(Relation expected, Pool *pool, uint32_t number) {
    Plan *sort = plan_make(PLAN_SORT, expected.plan, &arena, &err);
    sort->order = &(SortKey){FLAG};
    sort->order_count = 1;
    for (int plain = 0; plain < 2; plain++) {
        AUTO(buffer_release) Buffer got = {0};
        bool ran = run(number % 2 == (uint32_t)plain ? sort : expected.plan,
                       &(Execution){.pool = pool, .skip_join_filters = plain}, SIZE_MAX, &got);
        if (ran == expected.fails || (!ran && err.code != ERR_DATA))
            fail_msg("case %u: %s", number, ran ? "no error" : err.message);
        size_t count = got.size / sizeof(Row);
        if (ran && (count != expected.count || digest(got.data, count) != digest(expected.rows, count)))
            fail_msg("case %u, plain %d: %zu rows are not the %u expected", number, plain, count, expected.count);
    }
}

static Relation listed(Relation relation) {
    relation.plan = values_of(types, COLUMNS, (const int64_t *)relation.rows, relation.count);
    return relation;
}

/* Checks that many cases, each in memory of its own. */
static void check_cases(Relation (*make)(void), uint32_t count) {
    Pool *pool = pool_create(3, &err);
    Arena tables = arena;
    for (uint32_t number = 0; number < count;) {
        arena = arena_make(NULL);
        Relation relation = make();
        if (relation.plan) check(relation, pool, number++);
        arena_release(&arena);
    }
    arena_release(&tables);
    pool_destroy(pool);
}

static Relation random_tree(void) { return random_relation(3); }

static void random_trees_match_nested_loops(void **state) {
    static const uint32_t sizes[] = {0, 1, 2, 5, 9, 12, 20, 30, 40, 60, 90, 130, 200, 300, 2500, 4500};
    for (uint32_t i = 0; i < COUNT_OF(leaves); i++) {
        Relation rows = random_rows(sizes[i], 4 + below(sizes[i] + 4), i % 3 ? 8 : 0);
        leaves[i] = i % 4 == 1 ? listed(rows) : stored(rows, &paths[below(COLUMNS)]);
    }
    check_cases(random_tree, 800);
}

static Relation large_and_small(void) {
    Relation small = {0};
    for (uint32_t i = 0; i < 4; i++) add_row(&small, leaves->rows[below(LARGE_ROWS)]);
    small = listed(small);
    return below(3) ? random_join(small, *leaves) : random_join(*leaves, small);
}

static void large_sides_are_built_and_probed_on_threads(void **state) {
    *leaves = stored(random_rows(LARGE_ROWS, 50001, 64), &paths[SPARSE]);
    check_cases(large_and_small, 16);
}

/* Long runs, one common value and mostly NULLs each have their own form of block. */
static void key_filters_read_every_form_of_block_at_every_cpu_level(void **state) {
    Relation table = random_rows(5 * VECTOR_ROWS, 3000, 0);
    for (uint32_t i = 0; i < table.count; i++) {
        Row *row = &table.rows[i];
        row->at[DENSE] = below(9) ? 17 : row->at[DENSE];
        row->at[SPARSE] = below(9) ? NIL : row->at[SPARSE] / 900;
        row->at[SCATTERED] = i && below(i % VECTOR_ROWS < 999 ? 3 : 200) ? row[-1].at[SCATTERED] : below(100000);
        row->at[SERIAL] = below(9) ? below(200000) : NIL;
    }
    table = stored(table, NULL);
    for (int level = cpu_level(); level >= CPU_BASELINE; level--) {
        MUST(cpu_limit(cpu_level_name((CpuLevel)level), &err));
        for (uint32_t number = 0; number < 8; number++) {
            uint32_t column = (uint32_t[]){DENSE, SPARSE, SCATTERED, SERIAL}[number % 4];
            Relation keys = {0};
            ASSERT(table.count);
            while (keys.count < 200) {
                Row row = table.rows[below(table.count)];
                if (row.at[column] != 17 || number < 4) add_row(&keys, row);
            }
            keys = listed(keys);
            JoinKey key = {column_of(table.plan, column), column_of(keys.plan, column)};
            Plan *plan = join_of(table.plan, keys.plan, (Join){JOIN_SEMI, &key, 1});
            check(nested_loops(plan, every_column, table, keys), NULL, number);
        }
    }
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_trees_match_nested_loops),
        cmocka_unit_test(large_sides_are_built_and_probed_on_threads),
        cmocka_unit_test(key_filters_read_every_form_of_block_at_every_cpu_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
