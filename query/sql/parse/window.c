/* OVER and WINDOW. */
#include "query/sql/parse/parser.h"

enum { MOST_NAMED_WINDOWS = 1000 };

static bool at_pair(const Parser *p, const char *first, const char *second) {
    return p->token.kind == TOKEN_WORD && ascii_is_word(p->token.text, first) &&
           ascii_is_word(parser_after(p, &p->token).text, second);
}

static bool accept_pair(Parser *p, const char *first, const char *second) {
    return at_pair(p, first, second) && parser_accept_text(p, first) && parser_accept_text(p, second);
}

void parse_null_treatment(Parser *p, Node *call) {
    call->call.ignore_nulls |= accept_pair(p, "ignore", "nulls");
    accept_pair(p, "respect", "nulls");
}

static bool parse_bound(Parser *p, BoundSyntax *bound) {
    if (accept_pair(p, "current", "row")) return true;
    if (!parser_accept_text(p, "unbounded")) TRY(bound->offset = parse_operand(p));
    bound->direction = parser_accept_text(p, "preceding") ? -1 : parser_accept_text(p, "following");
    return bound->direction || parser_unexpected(p, "PRECEDING or FOLLOWING");
}

static bool parse_exclusion(Parser *p, WindowSyntax *window) {
    window->exclusion = accept_pair(p, "current", "row")  ? EXCLUDE_CURRENT_ROW
                        : parser_accept_word(p, KW_GROUP) ? EXCLUDE_GROUP
                        : parser_accept_text(p, "ties")   ? EXCLUDE_TIES
                                                          : EXCLUDE_NO_OTHERS;
    return window->exclusion || accept_pair(p, "no", "others") ||
           parser_unexpected(p, "CURRENT ROW, GROUP, TIES or NO OTHERS");
}

static FrameUnit frame_unit(const Token *token) {
    return token->keyword == KW_ROWS              ? FRAME_ROWS
           : ascii_is_word(token->text, "range")  ? FRAME_RANGE
           : ascii_is_word(token->text, "groups") ? FRAME_GROUPS
                                                  : FRAME_UNSTATED;
}

static bool parse_frame(Parser *p, WindowSyntax *window) {
    uint32_t offset = parser_offset(p);
    BoundSyntax *start = &window->start, *end = &window->end;
    parser_advance(p);
    bool has_end = parser_accept_word(p, KW_BETWEEN);
    TRY(parse_bound(p, start) && (!has_end || (parser_expect_word(p, KW_AND) && parse_bound(p, end))));
    const char *fault = start->direction > 0 && !start->offset ? "start at UNBOUNDED FOLLOWING"
                        : end->direction < 0 && !end->offset   ? "end at UNBOUNDED PRECEDING"
                        : start->direction > end->direction    ? "start after its end"
                                                               : NULL;
    if (!fault) return !parser_accept_text(p, "exclude") || parse_exclusion(p, window);
    error_set(p->err, ERR_INVALID, "a frame cannot %s", fault);
    return parser_fail_at(p, offset);
}

static bool parse_window(Parser *p, WindowSyntax *window) {
    TRY(parser_expect(p, '('));
    if (p->token.kind != ')' && p->token.keyword != KW_ORDER && !at_pair(p, "partition", "by") &&
        !frame_unit(&p->token))
        TRY(parse_name(p, WORD_RESERVED, "PARTITION BY, ORDER BY or a frame", &window->base));
    if (accept_pair(p, "partition", "by")) {
        Node *keys = node_make(p, NODE_ROW, parser_offset(p));
        TRY((window->partition = keys) && parse_arguments(p, keys) &&
            parser_check_count(p, keys->arg_count - 1, SQL_MAX_COLUMNS, "PARTITION BY"));
    }
    if (parser_accept_word(p, KW_ORDER)) TRY(parse_order(p, &window->order, &window->order_count));
    window->unit = frame_unit(&p->token);
    return (!window->unit || parse_frame(p, window)) && parser_expect(p, ')');
}

const Node *parse_over(Parser *p, Node *call) {
    /* In lag(f(x) IGNORE NULLS), the words are not f's. */
    Token second = p->token.kind == TOKEN_WORD ? parser_after(p, &p->token) : p->token;
    if (second.keyword == KW_NULLS && parser_after(p, &second).keyword == KW_OVER) parse_null_treatment(p, call);
    if (!parser_accept_word(p, KW_OVER)) return call->call.ignore_nulls ? parser_unexpected(p, "OVER") : call;
    Node *node = node_make(p, NODE_WINDOW, call->offset);
    WindowSyntax *window = ARENA_NEW(p->arena, WindowSyntax, p->err);
    TRY(node && window && node_add(p, node, call));
    node->window = window;
    TRY(p->token.kind != '(' ? parse_name(p, WORD_RESERVED, "a window in parentheses, or its name", &window->base)
                             : parse_window(p, window));
    return node;
}

bool parse_named_windows(Parser *p, Select *select) {
    do {
        WindowSyntax window = {.offset = parser_offset(p)};
        TRY(parser_check_count(p, select->window_count, MOST_NAMED_WINDOWS, "WINDOW") &&
            parse_name(p, WORD_RESERVED, "a name for the window", &window.name) && parser_expect_word(p, KW_AS) &&
            parse_window(p, &window) && ARENA_PUSH(p->arena, select->windows, select->window_count, window, p->err));
    } while (parser_accept(p, ','));
    return true;
}
