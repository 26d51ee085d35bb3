/* The list of GROUP BY. ROLLUP, CUBE and GROUPING SETS are written out as the sets of keys that they stand for. */
#include "query/sql/parse/parser.h"

enum { MOST_SETS = 4096, MOST_CUBE_PARTS = 12, MOST_KEYS_IN_ALL_SETS = 1000000 };

typedef struct {
    Parser *parser;
    Select *select;
    uint64_t written_keys;
} Grouper;

static bool fail_too_many(Parser *p, uint32_t most, const char *what) {
    error_set(p->err, ERR_LIMIT, "GROUP BY has more than %u %s", most, what);
    return parser_fail_at(p, parser_offset(p));
}

static bool add_set(Grouper *g, GroupingSets *sets, GroupingSet set) {
    Parser *p = g->parser;
    return sets->count < MOST_SETS ? ARENA_PUSH(p->arena, sets->items, sets->count, set, p->err)
                                   : fail_too_many(p, MOST_SETS, "grouping sets");
}

static bool add_keys(Grouper *g, GroupingSet *set, GroupingSet more) {
    Parser *p = g->parser;
    if ((g->written_keys += more.count) > MOST_KEYS_IN_ALL_SETS)
        return fail_too_many(p, MOST_KEYS_IN_ALL_SETS, "keys in all its sets");
    for (uint32_t i = 0; i < more.count; i++) TRY(ARENA_PUSH(p->arena, set->keys, set->count, more.keys[i], p->err));
    return true;
}

/* A key, or any number in parentheses. */
static bool parse_keys(Grouper *g, GroupingSet *set) {
    Parser *p = g->parser;
    Select *select = g->select;
    *set = (GroupingSet){0};
    if (p->token.kind == '(' && parser_after(p, &p->token).kind == ')')
        return parser_expect(p, '(') && parser_expect(p, ')');
    const Node *row = parse_expression(p);
    TRY(row);
    for (uint32_t i = 0; i < row_width(row); i++)
        TRY(parser_check_count(p, select->group_count, SQL_MAX_COLUMNS, "GROUP BY") &&
            ARENA_PUSH(p->arena, set->keys, set->count, select->group_count, p->err) &&
            ARENA_PUSH(p->arena, select->groups, select->group_count, row_value(row, i), p->err));
    return true;
}

/* ROLLUP is every beginning of its list, and CUBE every choice from it. The fullest comes first. */
static bool add_combinations(Grouper *g, GroupingSets parts, bool is_cube, GroupingSets *sets) {
    if (is_cube && parts.count > MOST_CUBE_PARTS) return fail_too_many(g->parser, MOST_SETS, "grouping sets");
    for (uint32_t choice = is_cube ? 1U << parts.count : parts.count + 1; choice--;) {
        GroupingSet set = {0};
        for (uint32_t i = 0; i < parts.count; i++)
            if (is_cube ? choice >> (parts.count - 1 - i) & 1 : i < choice) TRY(add_keys(g, &set, parts.items[i]));
        TRY(add_set(g, sets, set));
    }
    return true;
}

/* Adds the sets of one entry. */
static bool parse_entry(Grouper *g, GroupingSets *sets) {
    Parser *p = g->parser;
    Keyword word = p->token.keyword;
    bool combines = (word == KW_ROLLUP || word == KW_CUBE) && parser_after(p, &p->token).kind == '(';
    bool lists = word == KW_GROUPING && ascii_is_word(parser_after(p, &p->token).text, "sets");
    GroupingSet set;
    if (!combines && !lists) return parse_keys(g, &set) && add_set(g, sets, set);
    parser_advance(p);
    if (lists) parser_advance(p);
    TRY(parser_expect(p, '(') && parser_descend(p));
    GroupingSets parts = {0};
    do TRY(lists ? parse_entry(g, sets) : parse_keys(g, &set) && add_set(g, &parts, set));
    while (parser_accept(p, ','));
    p->subquery_depth--;
    return (lists || add_combinations(g, parts, word == KW_CUBE, sets)) && parser_expect(p, ')');
}

/* Each set so far, with each of the entry's. */
static bool multiply(Grouper *g, GroupingSets *sets, GroupingSets entry) {
    for (uint32_t i = 0; entry.count == 1 && i < sets->count; i++) TRY(add_keys(g, &sets->items[i], *entry.items));
    if (entry.count == 1) return true;
    GroupingSets product = {0};
    for (uint32_t i = 0; i < sets->count; i++) {
        for (uint32_t j = 0; j < entry.count; j++) {
            GroupingSet set = {0};
            TRY(add_keys(g, &set, sets->items[i]) && add_keys(g, &set, entry.items[j]) && add_set(g, &product, set));
        }
    }
    *sets = product;
    return true;
}

/* As ClickHouse and MySQL write it: GROUP BY a, b WITH ROLLUP. */
static bool parse_modifier(Grouper *g, GroupingSets *sets) {
    Parser *p = g->parser;
    Keyword word = p->token.keyword == KW_WITH ? parser_after(p, &p->token).keyword : KW_NONE;
    if (sets->count > 1 || (word != KW_ROLLUP && word != KW_CUBE)) return true;
    GroupingSets parts = {0};
    for (uint32_t i = 0; i < sets->items->count; i++) TRY(add_set(g, &parts, (GroupingSet){&sets->items->keys[i], 1}));
    *sets = (GroupingSets){0};
    return add_combinations(g, parts, word == KW_CUBE, sets) && parser_accept_word(p, KW_WITH) &&
           parser_accept_word(p, word);
}

bool parse_group_list(Parser *p, Select *select) {
    Grouper g = {p, select};
    GroupingSets sets = {0};
    TRY(add_set(&g, &sets, (GroupingSet){0}));
    do {
        GroupingSets entry = {0};
        TRY(parse_entry(&g, &entry) && multiply(&g, &sets, entry));
    } while (parser_accept(p, ','));
    TRY(parse_modifier(&g, &sets));
    if (sets.count > 1) select->sets = sets;
    return true;
}
