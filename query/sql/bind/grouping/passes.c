/* Sets such as (url), (city), (user) have no set that holds them all, and grouping by all their keys may leave about as
 * many groups as rows. Reading a table's columns again is then cheaper than merging: each set that lies in no other
 * gets a pass of its own, from which the sets inside it are merged. */
#include "query/sql/bind/grouping/grouping.h"

enum {
    MOST_PARTED = 64, /* Keys, and sets. */
    UNKNOWN_KEY_VALUES = 100,
    ROWS_READ_FOR_A_MERGED_GROUP = 20,
};

static bool calls_function(const Expr *expr) {
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (calls_function(expr->args[i])) return true;
    return expr->kind == EXPR_CALL;
}

static bool is_impure(const Expr *expr) { return expr && term_of(expr)->impure; }

/* Whether reading the rows again is cheap, and gives the same values. */
static bool can_read_again(const Binder *b, const Plan *rows) {
    TRY(rows->kind == PLAN_SCAN && (!rows->filter || !calls_function(rows->filter)));
    for (uint32_t i = 0; i < b->key_count; i++) TRY(!is_impure(b->keys[i]));
    for (uint32_t i = 0; i < b->aggregate_count; i++)
        TRY(!is_impure(b->aggregates[i].arg) && !is_impure(b->aggregates[i].filter));
    return true;
}

static double value_count(Statistics *statistics, const Plan *scan, const Expr *key) {
    if (key->kind != EXPR_COLUMN) return UNKNOWN_KEY_VALUES;
    double distinct = statistics->column(statistics, scan->table, scan->paths[key->column], key->type).distinct;
    return distinct ? distinct : UNKNOWN_KEY_VALUES;
}

/* A set, with a bit for each of its keys. */
typedef struct {
    uint64_t keys;
    double groups;
} SetGuess;

/* Of the sets that hold this one and lie in no other, the first with the fewest groups. */
static uint32_t leader_of(const SetGuess *sets, uint32_t count, uint32_t set) {
    uint32_t best = count;
    for (uint32_t i = 0; i < count; i++) {
        bool leads = !(sets[set].keys & ~sets[i].keys) && (best == count || sets[i].groups < sets[best].groups);
        for (uint32_t j = 0; leads && j < count; j++)
            leads = sets[i].keys & ~sets[j].keys || sets[i].keys == sets[j].keys;
        if (leads) best = i;
    }
    return best;
}

static bool part_sets(Binder *b, const SetGuess *sets, const BoundSets **chosen, uint32_t *pass_count) {
    Terms *t = &b->terms;
    uint32_t count = b->sets->all.count;
    BoundSets *passes = ARENA_ZEROS(t->arena, BoundSets, count, t->err), *of_leader[MOST_PARTED + 1] = {0};
    TRY(*chosen = passes);
    *pass_count = 0;
    for (uint32_t set = 0; set < count; set++) {
        BoundSets **pass = &of_leader[leader_of(sets, count, set)];
        if (!*pass)
            TRY((*pass = &passes[(*pass_count)++])->of_key = ARENA_ZEROS(t->arena, KeySets, b->key_count, t->err));
        TRY(add_to_set(t, &(*pass)->all, set));
        for (uint32_t key = 0; key + 1 < b->key_count; key++)
            if (sets[set].keys >> key & 1) TRY(add_to_set(t, &(*pass)->of_key[key], set));
    }
    return true;
}

bool choose_passes(Binder *b, const Plan *rows, const Expr *const *keys, const BoundSets **passes, uint32_t *count) {
    const OptimizeOptions *options = &b->binding->session->optimizing;
    Statistics *statistics = options->statistics;
    const BoundSets *all = *passes = b->sets;
    *count = 1;
    if (!statistics || options->keep_join_order || b->key_count > MOST_PARTED || all->all.count > MOST_PARTED ||
        !can_read_again(b, rows))
        return true;
    SetGuess sets[MOST_PARTED] = {0};
    double finest = 1;
    for (uint32_t set = 0; set < all->all.count; set++) sets[set].groups = 1;
    for (uint32_t key = 0; key + 1 < b->key_count; key++) {
        double values = value_count(statistics, rows, keys[key]);
        finest *= values;
        for (uint32_t i = 0; i < all->of_key[key].count; i++) {
            SetGuess *set = &sets[all->of_key[key].sets[i].integer];
            set->keys |= UINT64_C(1) << key;
            set->groups *= values;
        }
    }
    return finest * ROWS_READ_FOR_A_MERGED_GROUP < (double)statistics->row_count(statistics, rows->table) ||
           part_sets(b, sets, passes, count);
}
