/* The leaves of an expression: literals, names, calls, and the functions that have a syntax of their own. */
#include "base/cast.h"
#include "base/text/number.h"
#include "plugins/functions/time/interval.h"
#include "query/sql/parse/parser.h"

#include <math.h>

static const Node *parse_number(Parser *p) {
    uint32_t offset = parser_offset(p);
    Value number;
    if (!literal_number(p->token.text, &number) || (number.type.id == TYPE_DOUBLE && !isfinite(number.real))) {
        error_set(p->err, ERR_DATA, "the number %.*s is out of range", BYTES_SHOWN(p->token.text));
        return parser_fail_at(p, offset);
    }
    parser_advance(p);
    return node_literal(p, number, offset);
}

static const Node *parse_string(Parser *p) {
    Node *node = node_literal(p, value_varchar((Bytes){0}), parser_offset(p));
    return node && parse_quoted(p, &node->value.text) ? node : NULL;
}

static const Node *parse_parameter(Parser *p) {
    Bytes text = p->token.text;
    uint32_t offset = parser_offset(p);
    if (p->parameter_sign && p->parameter_sign != text.data[0]) {
        error_set(p->err, ERR_SYNTAX, "cannot mix ? and $1 parameters in one statement");
        return parser_fail_at(p, offset);
    }
    p->parameter_sign = text.data[0];
    int64_t number = p->parameter_count + 1;
    if ((text.size > 1 && !integer_parse((Bytes){text.data + 1, text.size - 1}, &number)) || number < 1 ||
        number > SQL_MAX_PARAMETERS) {
        error_set(p->err, ERR_SYNTAX, "parameters are numbered from $1 to $%d", SQL_MAX_PARAMETERS);
        return parser_fail_at(p, offset);
    }
    p->parameter_count = MAX(p->parameter_count, (uint32_t)number);
    parser_advance(p);
    Node *node = node_make(p, NODE_PARAMETER, offset);
    if (node) node->parameter = (uint32_t)number - 1;
    return node;
}

static const Node *parse_case(Parser *p) {
    Node *node = node_make(p, NODE_CASE, parser_offset(p));
    TRY(node);
    parser_advance(p);
    if (p->token.keyword != KW_WHEN) TRY(node_add(p, node, parse_expression(p)));
    TRY(parser_expect_word(p, KW_WHEN));
    do {
        TRY(node_add(p, node, parse_expression(p)) && parser_expect_word(p, KW_THEN));
        TRY(node_add(p, node, parse_expression(p)));
    } while (parser_accept_word(p, KW_WHEN));
    bool has_else = parser_accept_word(p, KW_ELSE);
    TRY(node_add(p, node, has_else ? parse_expression(p) : node_literal(p, value_null(TYPE(NULL)), node->offset)));
    return parser_expect_word(p, KW_END) ? node : NULL;
}

void interval_unreadable(Bytes text, Error *err) {
    error_set(err, ERR_DATA, "cannot read \"%.*s\" as an interval", BYTES_SHOWN(text));
    error_hint(err, "write INTERVAL '90 minutes', INTERVAL '1 day 2 hours' or INTERVAL 3 DAY");
}

static const Node *parse_interval_text(Parser *p, Bytes text, Bytes unit, uint32_t offset) {
    Node *node = node_make(p, NODE_INTERVAL, offset);
    if (!node || interval_parse(text, unit, &node->interval)) return node;
    interval_unreadable(text, p->err);
    return parser_fail_at(p, offset);
}

static const Node *parse_interval(Parser *p, uint32_t offset) {
    Bytes amount = p->token.text, unit = {0};
    TimePeriod length;
    if (p->token.kind == TOKEN_STRING || p->token.kind == TOKEN_NUMBER) {
        if (!parser_accept(p, TOKEN_NUMBER)) TRY(parse_quoted(p, &amount));
        if (p->token.kind == TOKEN_WORD && !interval_parse(amount, unit, &length)) {
            unit = p->token.text;
            parser_advance(p);
            /* DAY (3) says how many digits the number may have. */
            if (parser_accept(p, '(') && !(parser_accept(p, TOKEN_NUMBER) && parser_accept(p, ')')))
                return parser_unexpected(p, "a number of digits in parentheses");
        }
        if (p->token.keyword == KW_TO) return parser_refuse(p, "an interval with TO", "write INTERVAL '1 day 02:30'");
        return parse_interval_text(p, amount, unit, offset);
    }
    Node *node = node_make(p, NODE_INTERVAL, offset);
    TRY(node && node_add(p, node, parse_primary(p)));
    if (!interval_unit(p->token.text, &node->interval)) return parser_unexpected(p, "a unit such as DAY or HOUR");
    parser_advance(p);
    return node;
}

static const Node *parse_array(Parser *p, uint32_t offset) {
    Node *node = node_call(p, BYTES("array"), offset);
    TRY(node && parser_expect(p, '['));
    if (p->token.kind != ']') TRY(parse_arguments(p, node));
    return parser_expect(p, ']') ? node : NULL;
}

bool parse_cast_type(Parser *p, Node *cast) {
    if (cast->cast.lenient || !parser_accept_word(p, KW_INTERVAL)) return parse_type(p, &cast->cast.type);
    cast->kind = NODE_TO_INTERVAL;
    return true;
}

static const Node *parse_cast(Parser *p, bool lenient, uint32_t offset) {
    Node *node = node_make(p, NODE_CAST, offset);
    TRY(node && node_add(p, node, parse_expression(p)) && parser_expect_word(p, KW_AS));
    node->cast.lenient = lenient;
    return parse_cast_type(p, node) && parser_expect(p, ')') ? node : NULL;
}

static const Node *parse_date_call(Parser *p, uint32_t offset) {
    Node *node = node_make(p, NODE_CAST, offset);
    TRY(node && node_add(p, node, parse_expression(p)) && parser_expect(p, ')'));
    node->cast.type = TYPE(DATE);
    return node;
}

/* A unit of time, which is written bare but passed as text. */
static const Node *parse_unit(Parser *p) {
    if (p->token.kind == TOKEN_STRING) return parse_string(p);
    Value unit = value_varchar(p->token.text);
    uint32_t offset = parser_offset(p);
    return parser_accept(p, TOKEN_WORD) ? node_literal(p, unit, offset) : parser_unexpected(p, "a unit such as DAY");
}

static bool parse_substring(Parser *p, Node *call) {
    TRY(parse_arguments(p, call));
    if (call->arg_count > 1) return true;
    if (parser_accept_word(p, KW_FROM))
        TRY(node_add(p, call, parse_expression(p)));
    else if (p->token.keyword == KW_FOR)
        TRY(node_add(p, call, node_literal(p, value_bigint(1), call->offset)));
    return !parser_accept_word(p, KW_FOR) || node_add(p, call, parse_expression(p));
}

static bool parse_trim(Parser *p, Node *call) {
    Keyword side = p->token.keyword;
    if ((side == KW_BOTH || side == KW_LEADING || side == KW_TRAILING) && parser_after(p, &p->token).kind != ')') {
        if (side != KW_BOTH) call->call.name = side == KW_LEADING ? BYTES("ltrim") : BYTES("rtrim");
        parser_advance(p);
    }
    if (parser_accept_word(p, KW_FROM)) return parse_arguments(p, call);
    const Node *first = parse_expression(p);
    TRY(first);
    if (parser_accept_word(p, KW_FROM)) return node_add(p, call, parse_expression(p)) && node_add(p, call, first);
    return node_add(p, call, first) && (!parser_accept(p, ',') || parse_arguments(p, call));
}

static bool parse_position(Parser *p, Node *call) {
    const Node *part = parse_operand(p);
    TRY(part && (parser_accept(p, ',') || parser_expect_word(p, KW_IN)));
    call->call.name = BYTES("strpos");
    TRY(node_add(p, call, parse_expression(p)) && node_add(p, call, part));
    return !parser_accept_word(p, KW_FROM) || node_add(p, call, parse_expression(p));
}

static bool parse_floor(Parser *p, Node *call, Keyword function) {
    const Node *first = parse_expression(p);
    TRY(first);
    if (function == KW_CEIL && parser_accept_word(p, KW_TO)) {
        Node *period = node_call(p, BYTES("||"), parser_offset(p));
        call->call.name = BYTES("time_ceil");
        TRY(period && node_add(p, period, node_literal(p, value_varchar(BYTES("1 ")), period->offset)));
        return node_add(p, period, parse_unit(p)) && node_add(p, call, first) && node_add(p, call, period);
    }
    if (parser_accept_word(p, KW_TO)) {
        call->call.name = BYTES("date_trunc");
        TRY(node_add(p, call, parse_unit(p)));
    }
    return node_add(p, call, first) && (!parser_accept(p, ',') || parse_arguments(p, call));
}

static bool parse_overlay(Parser *p, Node *call) {
    TRY(parse_arguments(p, call));
    if (call->arg_count > 1 || !parser_accept_text(p, "placing")) return true;
    TRY(node_add(p, call, parse_expression(p)) && parser_expect_word(p, KW_FROM) &&
        node_add(p, call, parse_expression(p)));
    return !parser_accept_word(p, KW_FOR) || node_add(p, call, parse_expression(p));
}

/* Its form is written bare, like a unit. */
static bool parse_normalize(Parser *p, Node *call) {
    TRY(node_add(p, call, parse_expression(p)));
    return !parser_accept(p, ',') ||
           node_add(p, call, p->token.kind == TOKEN_WORD ? parse_unit(p) : parse_expression(p));
}

/* The clock is read by a call of its own, which a stream's transform can find and keep running. */
static bool parse_from_now(Parser *p, Node *call) {
    const Node *first = parse_expression(p);
    TRY(first);
    if (parser_accept(p, ',')) return node_add(p, call, first) && parse_arguments(p, call);
    if (ascii_is_word(call->call.name, "ago"))
        return node_add(p, call, first) && node_add(p, call, node_call(p, BYTES("now"), call->offset));
    return node_add(p, call, node_call(p, BYTES("current_date"), call->offset)) && node_add(p, call, first);
}

static const Node *parse_json_value(Parser *p, Bytes name, uint32_t offset) {
    Node *call = node_call(p, name, offset), *cast;
    TRY(call && parse_arguments(p, call));
    if (!parser_accept_text(p, "returning")) return parser_expect(p, ')') ? call : NULL;
    call->call.name = BYTES("json_query");
    TRY((cast = node_make(p, NODE_CAST, offset)) && node_add(p, cast, call));
    cast->cast.lenient = true;
    return parse_type(p, &cast->cast.type) && parser_expect(p, ')') ? cast : NULL;
}

/* The sum of its arguments, each times its unit. */
static const Node *parse_make_interval(Parser *p, uint32_t offset) {
    static const char *const units[] = {"years", "months", "weeks", "days", "hours", "mins", "secs"};
    const Node *sum = node_make(p, NODE_INTERVAL, offset);
    for (size_t next = 0; sum && !parser_accept(p, ')'); next++) {
        TRY(!next || parser_expect(p, ','));
        if (parser_after(p, &p->token).kind == TOKEN_ARROW) {
            for (next = 0; next < COUNT_OF(units) && !parser_accept_text(p, units[next]);) next++;
            parser_accept(p, TOKEN_ARROW);
        }
        if (next >= COUNT_OF(units)) return parser_unexpected(p, "years, months, weeks, days, hours, mins or secs");
        Node *part = node_make(p, NODE_INTERVAL, offset), *added = node_call(p, BYTES("+"), offset);
        TRY(part && added && interval_unit(bytes_of(units[next]), &part->interval) &&
            node_add(p, part, parse_expression(p)));
        TRY(node_add(p, added, sum) && node_add(p, added, part));
        sum = added;
    }
    return sum;
}

/* TIMESTAMPDIFF(DAY, a, b) and its kin. */
static bool takes_bare_unit(const Parser *p, Bytes function) {
    static const char *const names[] = {"timestampadd", "timestampdiff", "dateadd",
                                        "datediff",     "date_add",      "date_diff"};
    for (size_t i = 0; i < COUNT_OF(names) && function.size >= strlen("dateadd") && p->token.kind == TOKEN_WORD; i++)
        if (ascii_is_word(function, names[i])) return parser_after(p, &p->token).kind == ',';
    return false;
}

static bool parse_call_order(Parser *p, Node *call) {
    TRY(parse_order(p, &call->call.order, &call->call.order_count));
    for (uint32_t i = 0; i < call->call.order_count; i++)
        call->depth = MAX(call->depth, call->call.order[i].node->depth + 1);
    return true;
}

static bool parse_within_group(Parser *p, Node *call) {
    if (p->token.keyword != KW_WITHIN || parser_after(p, &p->token).keyword != KW_GROUP) return true;
    if (call->call.order) return parser_unexpected(p, "no WITHIN GROUP after an aggregate's own ORDER BY");
    parser_advance(p);
    parser_advance(p);
    call->call.within_group = true;
    return parser_expect(p, '(') && parser_expect_word(p, KW_ORDER) && parse_call_order(p, call) &&
           parser_expect(p, ')');
}

static bool parse_call_arguments(Parser *p, Node *call, Keyword function) {
    if (takes_bare_unit(p, call->call.name))
        return node_add(p, call, parse_unit(p)) && parser_expect(p, ',') && parse_arguments(p, call);
    if (ascii_is_word(call->call.name, "age") || ascii_is_word(call->call.name, "ago")) return parse_from_now(p, call);
    if (ascii_is_word(call->call.name, "overlay")) return parse_overlay(p, call);
    if (ascii_is_word(call->call.name, "normalize")) return parse_normalize(p, call);
    switch (function) {
    case KW_EXTRACT:
        call->call.name = BYTES("date_part");
        return node_add(p, call, parse_unit(p)) && parser_expect_word(p, KW_FROM) && parse_arguments(p, call);
    case KW_SUBSTRING: return parse_substring(p, call);
    case KW_TRIM: return parse_trim(p, call);
    case KW_POSITION: return parse_position(p, call);
    case KW_CEIL:
    case KW_FLOOR: return parse_floor(p, call, function);
    default: break;
    }
    call->call.star = parser_accept(p, '*');
    if (call->call.star || p->token.kind == ')') return true;
    call->call.distinct = parser_accept_word(p, KW_DISTINCT);
    if (p->token.keyword == KW_ALL && parser_after(p, &p->token).kind != ')') parser_advance(p);
    TRY(parse_arguments(p, call));
    return !parser_accept_word(p, KW_ORDER) || parse_call_order(p, call);
}

static const Node *parse_call(Parser *p, Bytes name, Keyword function, uint32_t offset) {
    if (function == KW_CAST || function == KW_TRY_CAST) return parse_cast(p, function == KW_TRY_CAST, offset);
    if (ascii_is_word(name, "date")) return parse_date_call(p, offset);
    if (ascii_is_word(name, "json_value")) return parse_json_value(p, name, offset);
    if (ascii_is_word(name, "make_interval")) return parse_make_interval(p, offset);
    Node *node = node_call(p, name, offset);

    TRY(node && parse_call_arguments(p, node, function));
    parse_null_treatment(p, node);
    TRY(parser_expect(p, ')') && parse_within_group(p, node));
    if (p->token.keyword == KW_FILTER && parser_after(p, &p->token).kind == '(') {
        parser_advance(p);
        TRY(parser_expect(p, '('));
        parser_accept_word(p, KW_WHERE);
        TRY((node->call.filter = parse_expression(p)) && parser_expect(p, ')'));
        node->depth = MAX(node->depth, node->call.filter->depth + 1);
    }
    return parse_over(p, node);
}

/* DATE '2026-01-01'. The parser has passed the type's first word, and goes back to it. */
static const Node *parse_typed_literal(Parser *p, const Token *word) {
    p->token = *word;
    Node *node = node_make(p, NODE_CAST, parser_offset(p));
    TRY(node && parse_type(p, &node->cast.type));
    if (p->token.kind != TOKEN_STRING) return parser_unexpected(p, "a string");
    return node_add(p, node, parse_string(p)) ? node : NULL;
}

static bool starts_typed_literal(Parser *p, Bytes word) {
    Type type;
    bool follows =
        p->token.kind == TOKEN_STRING || p->token.keyword == KW_WITH || ascii_is_word(p->token.text, "without");
    return follows && type_parse(word, &type, p->err);
}

static const Node *parse_named(Parser *p) {
    Token word = p->token;
    uint32_t offset = parser_offset(p);
    Name name;
    TRY(parse_name(p, WORD_RESERVED, "an expression", &name));
    int next = p->token.kind;
    switch (word.keyword) {
    case KW_INTERVAL:
        if (next == TOKEN_STRING || next == TOKEN_NUMBER || next == TOKEN_PARAMETER || next == '(')
            return parse_interval(p, offset);
        break;
    case KW_ARRAY:
        if (next == '[') return parse_array(p, offset);
        if (next == '(' && parser_after(p, &p->token).keyword == KW_SELECT)
            return parser_refuse(p, "ARRAY of a subquery", "write (SELECT array_agg(x ORDER BY ...) FROM ...)");
        break;
    case KW_LOCALTIMESTAMP:
    case KW_CURRENT_TIMESTAMP:
    case KW_CURRENT_DATE:
        if (parser_accept(p, '(')) TRY(parser_expect(p, ')'));
        return node_call(p, word.keyword == KW_CURRENT_DATE ? BYTES("current_date") : BYTES("now"), offset);
    default: break;
    }
    if (parser_accept(p, '(')) return parse_call(p, name.text, word.keyword, offset);
    if (next == TOKEN_STRING && word.text.size == 1 && p->token.text.data == p->previous_end)
        return parser_refuse(p, "a letter before a string", "write a plain string; a backslash in it is a backslash");
    if (!name.quoted && starts_typed_literal(p, word.text)) return parse_typed_literal(p, &word);

    bool star = false;
    Node *node = node_make(p, NODE_COLUMN, offset);
    TRY(node && parse_dotted_name(p, name, &node->name, &star));
    if (star) node->kind = NODE_STAR;
    return node;
}

const Node *parse_primary(Parser *p) {
    uint32_t offset = parser_offset(p);
    Keyword keyword = p->token.keyword;
    switch (p->token.kind) {
    case TOKEN_NUMBER: return parse_number(p);
    case TOKEN_STRING: return parse_string(p);
    case TOKEN_PARAMETER: return parse_parameter(p);
    case '[': return parse_array(p, offset);
    case '(': parser_advance(p); return parse_parenthesized(p, offset);
    default: break;
    }
    switch (keyword) {
    case KW_NULL: parser_advance(p); return node_literal(p, value_null(TYPE(NULL)), offset);
    case KW_TRUE:
    case KW_FALSE: parser_advance(p); return node_literal(p, value_boolean(keyword == KW_TRUE), offset);
    case KW_CASE: return parse_case(p);
    case KW_EXISTS: {
        if (parser_after(p, &p->token).kind != '(') break;
        parser_advance(p);
        parser_advance(p);
        const Node *exists = node_subquery(p, SUBQUERY_EXISTS, parse_select(p), offset);
        return exists && parser_expect(p, ')') ? exists : NULL;
    }
    case KW_SELECT:
        parser_unexpected(p, "an expression");
        error_hint(p->err, "put a subquery in parentheses of its own; a column of that name is written \"select\"");
        return NULL;
    default: break;
    }
    return parse_named(p);
}
