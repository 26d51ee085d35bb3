#include "broker/explain.h"

#include "base/text/json.h"
#include "base/text/utf8.h"
#include "broker/queries/secrets.h"
#include "query/plan/explain.h"

#include <inttypes.h>

enum { LONGEST_OPERATOR_JSON = 400, MOST_OPERATORS_JSON = 128 << 10 };

typedef struct Walk {
    /* `line` is the operator's, without its indentation. `figures` may be NULL. */
    bool (*visit)(struct Walk *walk, const Plan *plan, uint32_t depth, Bytes line, const OperatorFigures *figures,
                  Error *err);
    ProfileSums sums;
    Buffer *out;
    Listing *answer;
    bool with_figures, hides_text, is_cut;
    uint32_t count;
    const Bytes *next_line;
} Walk;

static bool walk_from(Walk *walk, const Plan *plan, uint32_t depth, Error *err) {
    if (!plan) return true;
    Bytes line = ascii_trim(*walk->next_line++);
    return walk->visit(walk, plan, depth, line, profile_figures(&walk->sums, plan), err) &&
           walk_from(walk, plan->input, depth + 1, err) && walk_from(walk, plan->right, depth + 1, err);
}

static bool walk_plan(Walk *walk, const Plan *plan, Error *err) {
    Bytes *lines;
    uint32_t count;
    TRY(plan_explain(plan, walk->sums.arena, &lines, &count, err));
    walk->next_line = lines;
    return walk_from(walk, plan, 0, err);
}

static bool sum_profile(const Route *route, ProfileSums *sums, Error *err) {
    const Scatter *scatter = &route->scatter;
    const Members *members = scatter_rpc(scatter) ? cluster_members(scatter->service->parts->cluster) : NULL;
    TRY(!members || shared_release_with(members, sums->arena, err));
    const char *node = members && members->self < members->count ? members->members[members->self].address : NULL;
    return profile_sum(scatter->execution->profile, node, scatter->execution->budget->peak, sums, err);
}

/* Such as "country by inverted index, price by sorted index or scan": segments choose for themselves. */
static void put_choices(Buffer *out, const Plan *scan, const OperatorFigures *figures) {
    static const char *const names[] = {"sorted index", "inverted index", "hash index", "scan"};
    size_t start = out->size;
    bool evaluates = false;
    for (const OperatorFigures *each = figures; each; each = each->next) evaluates |= each->scan.evaluates;
    for (uint32_t column = 0; column < scan->column_count; column++) {
        unsigned access = 0;
        for (const OperatorFigures *each = figures; each; each = each->next) access |= each->scan.access[column];
        if (access) buffer_printf(out, "%s%s by ", out->size > start ? ", " : "", scan->paths[column]);
        for (unsigned i = 0; i < COUNT_OF(names); i++)
            if (access >> i & 1) buffer_printf(out, "%s%s", names[i], access >> (i + 1) ? " or " : "");
    }
    if (evaluates) buffer_text(out, out->size > start ? ", the rest row by row" : "row by row");
}

static bool has_choices(const Plan *plan, const OperatorFigures *figures) {
    for (; figures && plan->kind == PLAN_SCAN; figures = figures->next) {
        if (figures->scan.evaluates) return true;
        for (uint32_t i = 0; i < plan->column_count; i++)
            if (figures->scan.access[i]) return true;
    }
    return false;
}

static double milliseconds(uint64_t micros) { return (double)micros / 1000; }

/* ---- As rows ---- */

static bool end_line(Walk *walk, Error *err) {
    TRY(buffer_check(walk->out, err));
    Bytes line = {arena_text(walk->answer->arena, buffer_bytes(walk->out), err), walk->out->size};
    walk->out->size = 0;
    return line.data && LISTING_ADD(walk->answer, err, value_varchar(line));
}

static void put_size(Buffer *out, const char *name, uint64_t bytes) {
    if (bytes < 1 << 20)
        buffer_printf(out, " %s=%" PRIu64 "KiB", name, DIVIDE_UP(bytes, 1024));
    else
        buffer_printf(out, " %s=%.1fMiB", name, (double)bytes / (1 << 20));
}

static bool add_lines(Walk *walk, const Plan *plan, uint32_t depth, Bytes line, const OperatorFigures *figures,
                      Error *err) {
    Buffer *out = walk->out;
    buffer_printf(out, "%*s", (int)depth * 2, "");
    buffer_append(out, line.data, line.size);
    if (has_choices(plan, figures)) {
        buffer_text(out, " [");
        put_choices(out, plan, figures);
        buffer_char(out, ']');
    }
    TRY(end_line(walk, err));
    for (; figures && walk->with_figures; figures = figures->next) {
        buffer_printf(out, "%*s|", (int)depth * 2, "");
        if (figures->node) buffer_printf(out, " node=%s", figures->node);
        buffer_printf(out, " rows=%" PRIu64 " time=%.3fms wait=%.3fms", figures->rows, milliseconds(figures->busy_us),
                      milliseconds(figures->wait_us));
        put_size(out, "memory", figures->peak_bytes);
        put_size(out, "spilled", figures->spilled_bytes);
        TRY(end_line(walk, err));
    }
    return true;
}

static bool start_lines(Walk *walk, const Route *route, Buffer *line, Listing *answer, Error *err) {
    Arena *arena = route->scatter.arena;
    *answer = listing_make((ListingColumn[]){{"plan", TYPE_VARCHAR}, {0}}, arena);
    line->budget = arena->budget;
    *walk = (Walk){add_lines, {.arena = arena}, line, answer};
    return sum_profile(route, &walk->sums, err);
}

static bool add_routing(Walk *walk, const Route *route, Error *err) {
    if (!route->readings.count) return true;
    buffer_printf(walk->out, "Segments: %u routed to %u server%s, %u pruned", route->sealed_count, route->server_count,
                  route->server_count == 1 ? "" : "s", route->pruned_count);
    return end_line(walk, err);
}

static bool discard_rows(RowSink *sink, const Batch *batch, Error *err) { return true; }

static bool plan_filter(const Route *route, const Plan *scan, const Relations *relations, Error *err) {
    Plan *nothing = plan_make(PLAN_LIMIT, scan, route->scatter.arena, err);
    TRY(nothing);
    nothing->limit = 0;
    Route own = {route->scatter};
    return route_make(&own, nothing, relations, err) && route_run(&own, &(RowSink){discard_rows}, err);
}

bool explain_plan(const Route *route, const Relations *relations, Listing *answer, Error *err) {
    AUTO(buffer_release) Buffer line = {0};
    SplitPlans plans;
    Walk walk;
    for (uint32_t i = 0; i < route->readings.count; i++) {
        const Reading *reading = &route->readings.items[i];
        if (reading->local.table && reading->scan->filter) TRY(plan_filter(route, reading->scan, relations, err));
    }
    route->scatter.execution->profile->root = NULL; /* The statement's plan has not run. */
    TRY(route_split_plans(route, &plans, err) && start_lines(&walk, route, &line, answer, err) &&
        walk_plan(&walk, plans.gathered, err));
    if (plans.exchanged) {
        buffer_printf(
            &line, "Or, if a server has more than %" PRId64 " partial groups:", route->scatter.options->exchange_rows);
        TRY(end_line(&walk, err) && walk_plan(&walk, plans.exchanged, err));
    }
    return add_routing(&walk, route, err);
}

bool explain_analyze(Route *route, Listing *answer, Error *err) {
    AUTO(buffer_release) Buffer line = {0};
    const Execution *execution = route->scatter.execution;
    const ResultSummary *summary = route->scatter.summary;
    Walk walk;
    int64_t start = clock_steady(), queued_before = summary->queue_us;
    TRY(route_run(route, &(RowSink){discard_rows}, err));
    int64_t run_us = clock_steady() - start - (summary->queue_us - queued_before);
    TRY(start_lines(&walk, route, &line, answer, err));
    walk.with_figures = true;
    TRY(walk_plan(&walk, execution->profile->root, err) && add_routing(&walk, route, err));
    buffer_printf(&line, "Total: planning=%.3fms queue=%.3fms run=%.3fms", milliseconds((uint64_t)summary->plan_us),
                  milliseconds((uint64_t)summary->queue_us), milliseconds((uint64_t)run_us));
    put_size(&line, "memory", MAX(summary->peak_bytes, execution->budget->peak));
    put_size(&line, "spilled", execution->stats.spilled_bytes);
    return end_line(&walk, err);
}

/* ---- As JSON ---- */

static void put_text_member(Buffer *out, const char *name, const Buffer *text) {
    Bytes shown = {text->data, MIN(text->size, (size_t)LONGEST_OPERATOR_JSON)};
    shown.size = utf8_valid_prefix(shown);
    buffer_printf(out, ",\"%s\":", name);
    json_put_string(out, shown);
}

static void put_node(Buffer *out, const Plan *plan, const OperatorFigures *figures) {
    buffer_text(out, "{\"node\":");
    json_put_string(out, bytes_of(figures->node ? figures->node : "local"));
    buffer_printf(out,
                  ",\"rows\":%" PRIu64 ",\"time_ms\":%.3f,\"wait_ms\":%.3f,\"peak_memory_bytes\":%" PRIu64
                  ",\"spilled_bytes\":%" PRIu64,
                  figures->rows, milliseconds(figures->busy_us), milliseconds(figures->wait_us), figures->peak_bytes,
                  figures->spilled_bytes);
    if (plan->kind == PLAN_SCAN)
        buffer_printf(out, ",\"segments_scanned\":%" PRIu64 ",\"segments_pruned\":%" PRIu64,
                      figures->scan.segments_read, figures->scan.segments_pruned);
    buffer_text(out, figures->next ? "}," : "}");
}

static bool put_operator(Walk *walk, const Plan *plan, uint32_t depth, Bytes line, const OperatorFigures *figures,
                         Error *err) {
    AUTO(buffer_release) Buffer text = {.budget = walk->sums.arena->budget};
    Buffer *out = walk->out;
    walk->is_cut |= out->size > MOST_OPERATORS_JSON;
    if (walk->is_cut) return true;
    buffer_printf(out, "%s{\"depth\":%u", walk->count++ ? "," : "", depth);
    if (walk->hides_text || sql_may_hold_secret(line)) /* A view's text is not the statement's. */
        text_put_hidden(&text, line);
    else
        buffer_append(&text, line.data, line.size);
    put_text_member(out, "operator", &text);
    if (has_choices(plan, figures)) {
        text.size = 0;
        put_choices(&text, plan, figures);
        put_text_member(out, "indexes", &text);
    }
    buffer_text(out, ",\"nodes\":[");
    for (; figures; figures = figures->next) put_node(out, plan, figures);
    buffer_text(out, "]}");
    return buffer_check(&text, err);
}

bool explain_put_operators(const Route *route, bool hides_text, Buffer *json, Error *err) {
    const Execution *execution = route->scatter.execution;
    AUTO(arena_release) Arena arena = arena_make(execution->budget->parent);
    Walk walk = {put_operator, {.arena = &arena}, json, .hides_text = hides_text};
    buffer_text(json, "\"operators\":[");
    TRY(sum_profile(route, &walk.sums, err) && walk_plan(&walk, execution->profile->root, err));
    buffer_text(json, walk.is_cut ? "],\"truncated\":true" : "]");
    return buffer_check(json, err);
}
