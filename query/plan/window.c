#include "query/plan/window.h"

#include "base/text/number.h"
#include "plugins/functions/summaries/summary.h"

bool window_partitions_by(const Plan *plan, uint32_t column) {
    for (uint32_t i = 0; i < window_partition_count(plan); i++)
        if (plan->exprs[i]->column == column) return true;
    return false;
}

static bool edges_equal(FrameEdge a, FrameEdge b) {
    return a.kind == b.kind && a.position == b.position && a.limit == b.limit && a.steps == b.steps;
}

bool frames_equal(const WindowFrame *a, const WindowFrame *b) {
    return edges_equal(a->start, b->start) && edges_equal(a->end, b->end) && a->exclusion == b->exclusion &&
           a->descending == b->descending;
}

const char *window_function_name(WindowFunction function) {
    static const char *const names[WINDOW_AGGREGATE] = {[WINDOW_ROW_NUMBER] = "row_number",
                                                        [WINDOW_RANK] = "rank",
                                                        [WINDOW_DENSE_RANK] = "dense_rank",
                                                        [WINDOW_PERCENT_RANK] = "percent_rank",
                                                        [WINDOW_CUME_DIST] = "cume_dist",
                                                        [WINDOW_NTILE] = "ntile",
                                                        [WINDOW_LAG] = "lag",
                                                        [WINDOW_LEAD] = "lead",
                                                        [WINDOW_FIRST_VALUE] = "first_value",
                                                        [WINDOW_LAST_VALUE] = "last_value",
                                                        [WINDOW_NTH_VALUE] = "nth_value"};
    return names[function];
}

Type window_call_type(const WindowCall *call, const Expr *const *operands, const Aggregate *aggregates) {
    if (call->function == WINDOW_AGGREGATE) return aggregates[call->aggregate].type;
    if (window_reads_value(call->function)) return operands[call->value]->type;
    return call->function == WINDOW_PERCENT_RANK || call->function == WINDOW_CUME_DIST ? TYPE(DOUBLE) : TYPE(BIGINT);
}

static void write_edge(Buffer *out, FrameEdge edge) {
    wire_put_unsigned(out, edge.kind);
    wire_put_unsigned(out, edge.position);
    wire_put_unsigned(out, edge.limit);
    wire_put_signed(out, edge.steps);
}

static void write_reading(Buffer *out, const TallyReading *reading) {
    wire_put_unsigned(out, reading->kind);
    wire_put_unsigned(out, reading->descending);
    wire_put_unsigned(out, reading->fraction_count);
    for (uint32_t i = 0; i < reading->fraction_count; i++) wire_put_unsigned(out, (uint64_t)reading->fractions[i]);
}

void window_write(Buffer *out, const Windowing *window) {
    wire_put_unsigned(out, window->operand_count);
    wire_put_unsigned(out, window->kept_ranks);
    wire_put_unsigned(out, window->order_count);
    for (const SortKey *key = window->order; key != window->order + window->order_count; key++) {
        wire_put_unsigned(out, key->column);
        wire_put_unsigned(out, key->descending + 2U * key->nulls_first);
    }
    wire_put_unsigned(out, window->call_count);
    for (const WindowCall *call = window->calls; call < window->calls + window->call_count; call++) {
        const uint32_t numbers[] = {call->function,  call->value,        call->amount,          call->fallback,
                                    call->aggregate, call->ignore_nulls, call->frame.exclusion, call->frame.descending};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) wire_put_unsigned(out, numbers[i]);
        write_edge(out, call->frame.start);
        write_edge(out, call->frame.end);
        write_reading(out, &call->reading);
    }
}

static uint32_t read_number(WireReader *in, uint32_t most) { return (uint32_t)wire_at_most(in, most); }

static void read_edge(WireReader *in, FrameEdge *edge) {
    edge->kind = (EdgeKind)read_number(in, EDGE_VALUE);
    edge->position = read_number(in, UINT32_MAX);
    edge->limit = read_number(in, UINT32_MAX);
    edge->steps = wire_signed(in);
}

static void read_call(WireReader *in, WindowCall *call) {
    call->function = (WindowFunction)read_number(in, WINDOW_AGGREGATE);
    call->value = read_number(in, UINT32_MAX);
    call->amount = read_number(in, UINT32_MAX);
    call->fallback = read_number(in, UINT32_MAX);
    call->aggregate = read_number(in, UINT32_MAX);
    call->ignore_nulls = read_number(in, 1);
    call->frame.exclusion = (FrameExclusion)read_number(in, EXCLUDE_TIES);
    call->frame.descending = read_number(in, 1);
    read_edge(in, &call->frame.start);
    read_edge(in, &call->frame.end);
}

static bool read_reading(WireReader *in, TallyReading *reading, Arena *arena, Error *err) {
    reading->kind = read_number(in, TALLY_READ_PERCENTILES);
    reading->descending = read_number(in, 1);
    int64_t *fractions = ARENA_ARRAY(arena, int64_t, reading->fraction_count = wire_count(in), err);
    for (uint32_t i = 0; fractions && i < reading->fraction_count; i++)
        fractions[i] = (int64_t)wire_at_most(in, (uint64_t)power_of_ten(FRACTION_DIGITS));
    return (reading->fractions = fractions);
}

static bool are_alike(const Plan *plan, uint32_t first, uint32_t second) {
    return MAX(first, second) < plan->window->operand_count &&
           type_equal(window_operand(plan, first)->type, window_operand(plan, second)->type);
}

static bool edge_fits(const Plan *plan, FrameEdge edge) {
    if (edge.kind != EDGE_VALUE) return edge.steps >= -MOST_FRAME_STEPS && edge.steps <= MOST_FRAME_STEPS;
    return are_alike(plan, edge.position, edge.limit) &&
           type_layout(window_operand(plan, edge.limit)->type) != LAYOUT_TEXT;
}

static bool call_fits(const Plan *plan, const WindowCall *call) {
    WindowFunction function = call->function;
    if (window_reads_value(function))
        TRY(are_alike(plan, call->value, window_shifts(function) ? call->fallback : call->value));
    if (window_reads_amount(function))
        TRY(call->amount < plan->window->operand_count && window_operand(plan, call->amount)->type.id == TYPE_BIGINT);
    return (function != WINDOW_AGGREGATE || call->aggregate < plan->aggregate_count) &&
           edge_fits(plan, call->frame.start) && edge_fits(plan, call->frame.end);
}

static bool is_operand(const Expr *expr) { return !expr || expr->kind == EXPR_COLUMN || expr->kind == EXPR_CONSTANT; }

static bool window_fits(const Plan *plan) {
    const Windowing *window = plan->window;
    for (uint32_t i = 0; i < plan->expr_count; i++)
        TRY(i < window_partition_count(plan) ? plan->exprs[i]->kind == EXPR_COLUMN : is_operand(plan->exprs[i]));
    for (uint32_t i = 0; i < plan->aggregate_count; i++)
        TRY(is_operand(plan->aggregates[i].arg) && is_operand(plan->aggregates[i].filter));
    for (uint32_t i = 0; i < window->order_count; i++)
        TRY(window->order[i].column < window->operand_count &&
            window_operand(plan, window->order[i].column)->kind == EXPR_COLUMN);
    for (uint32_t i = 0; i < window->call_count; i++) TRY(call_fits(plan, &window->calls[i]));
    return window->call_count && !plan->partial;
}

const Windowing *window_read(WireReader *in, const Plan *plan, Arena *arena, Error *err) {
    Windowing *window = ARENA_NEW(arena, Windowing, err);
    TRY(window);
    window->operand_count = read_number(in, plan->expr_count);
    window->kept_ranks = wire_unsigned(in);
    SortKey *order = ARENA_ARRAY(arena, SortKey, window->order_count = wire_count(in), err);
    TRY(window->order = order);
    for (uint32_t i = 0; i < window->order_count; i++) {
        uint32_t column = read_number(in, UINT32_MAX), direction = read_number(in, 3);
        order[i] = (SortKey){column, direction & 1, direction >> 1};
    }
    WindowCall *calls = ARENA_ARRAY(arena, WindowCall, window->call_count = wire_count(in), err);
    TRY(window->calls = calls);
    for (uint32_t i = 0; i < window->call_count; i++) {
        read_call(in, &calls[i]);
        TRY(read_reading(in, &calls[i].reading, arena, err));
    }
    Plan whole = *plan;
    whole.window = window;
    if (!window_fits(&whole)) *in = (WireReader){.failed = true};
    return wire_check(in, "a plan fragment", err) ? window : NULL;
}
