#include "query/plan/profile.h"

#include "base/wire.h"

struct FragmentFigures {
    FragmentFigures *older;
    const Plan *fragment;
    const char *node;
    Bytes figures;
};

static uint32_t access_count(const Plan *plan) { return plan->kind == PLAN_SCAN ? plan->column_count : 0; }

static OperatorMeter *add_meter(Profile *profile, const Plan *plan, uint32_t lane_count, Error *err) {
    OperatorMeter *made =
        arena_zalloc(profile->arena, sizeof *made + lane_count * sizeof(MeterLane) + access_count(plan), err);
    TRY(made);
    made->meter.lanes = (MeterLane *)(made + 1);
    made->meter.lane_count = lane_count;
    made->older = profile->meters;
    made->plan = plan;
    if (plan->kind == PLAN_SCAN) made->scan.access = (uint8_t *)(made->meter.lanes + lane_count);
    return profile->meters = made;
}

OperatorMeter *profile_meter(Profile *profile, const Plan *plan, bool is_output, uint32_t lane_count, Error *err) {
    if (profile->depth <= 1) return add_meter(profile, plan, lane_count, err);
    MemoValue *place = memo_place(&profile->repeated, (MemoKey){(uintptr_t)plan, is_output}, profile->arena, err);
    TRY(place && (place->pointer || (place->pointer = add_meter(profile, plan, lane_count, err))));
    OperatorMeter *meter = (OperatorMeter *)place->pointer;
    meter->meter.bytes = 0; /* What a run holds at its end is freed for no one. */
    return meter;
}

bool profile_add_fragment(Profile *profile, const Plan *fragment, const char *node, Bytes figures, Error *err) {
    FragmentFigures *added = ARENA_NEW(profile->arena, FragmentFigures, err);
    TRY(added);
    *added = (FragmentFigures){profile->fragments, fragment, node, figures};
    profile->fragments = added;
    return true;
}

const OperatorFigures *profile_figures(const ProfileSums *sums, const Plan *plan) {
    return memo_get(&sums->by_operator, (MemoKey){(uintptr_t)plan}).pointer;
}

static int compare_nodes(const char *a, const char *b) { return strcmp(a ? a : "", b ? b : ""); }

/* Adds them if need be, in the order of the nodes' names. */
static OperatorFigures *figures_on(ProfileSums *sums, const Plan *plan, const char *node, Error *err) {
    MemoValue *place = memo_place(&sums->by_operator, (MemoKey){(uintptr_t)plan}, sums->arena, err);
    TRY(place);
    OperatorFigures *before = NULL, *at = (OperatorFigures *)place->pointer;
    for (; at && compare_nodes(at->node, node) < 0; at = at->next) before = at;
    if (at && !compare_nodes(at->node, node)) return at;
    OperatorFigures *made = arena_zalloc(sums->arena, sizeof *made + access_count(plan), err);
    TRY(made);
    *made = (OperatorFigures){at, node, .scan.access = plan->kind == PLAN_SCAN ? (uint8_t *)(made + 1) : NULL};
    if (before)
        before->next = made;
    else
        place->pointer = made;
    return made;
}

static void add_choices(ScanChoices *sum, const ScanChoices *more, const Plan *plan) {
    for (uint32_t i = 0; i < access_count(plan); i++) sum->access[i] |= more->access[i];
    sum->evaluates |= more->evaluates;
    sum->segments_read += more->segments_read;
    sum->segments_pruned += more->segments_pruned;
}

static bool sum_meters(const Profile *profile, const char *node, size_t peak_bytes, ProfileSums *sums, Error *err) {
    double tick_us = meter_microseconds_per_tick();
    for (const OperatorMeter *each = profile->meters; each; each = each->older) {
        OperatorFigures *sum = figures_on(sums, each->plan, node, err);
        TRY(sum);
        uint64_t spent = 0, waited = 0;
        for (const MeterLane *lane = each->meter.lanes; lane < each->meter.lanes + each->meter.lane_count; lane++) {
            spent += lane->spent;
            waited += lane->waited;
            sum->rows += lane->rows;
            sum->spilled_bytes += lane->spilled_bytes;
        }
        sum->busy_us += (uint64_t)((double)(spent - MIN(waited, spent)) * tick_us);
        sum->wait_us += (uint64_t)((double)waited * tick_us);
        /* A meter does not see what another frees for it. */
        sum->peak_bytes = MIN(sum->peak_bytes + each->meter.peak_bytes, peak_bytes);
        add_choices(&sum->scan, &each->scan, each->plan);
    }
    return true;
}

/* A fragment ends at the exchanges that it reads. */
static const Plan *input_within(const Plan *fragment, const Plan *plan) {
    return plan->kind == PLAN_EXCHANGE && plan != fragment ? NULL : plan->input;
}

static void write_figures(Buffer *out, const ProfileSums *sums, const Plan *fragment, const Plan *plan) {
    if (!plan) return;
    const OperatorFigures *figures = profile_figures(sums, plan);
    wire_put_unsigned(out, figures != NULL);
    if (figures) {
        const ScanChoices *scan = &figures->scan;
        uint64_t numbers[] = {figures->rows,          figures->busy_us,    figures->wait_us,      figures->peak_bytes,
                              figures->spilled_bytes, scan->segments_read, scan->segments_pruned, scan->evaluates};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) wire_put_unsigned(out, numbers[i]);
        for (uint32_t i = 0; i < access_count(plan); i++) wire_put_unsigned(out, scan->access[i]);
    }
    write_figures(out, sums, fragment, input_within(fragment, plan));
    write_figures(out, sums, fragment, plan->right);
}

bool profile_write(const Profile *profile, const Plan *fragment, size_t peak_bytes, Bytes *figures, Error *err) {
    AUTO(buffer_release) Buffer out = {.budget = profile->arena->budget};
    ProfileSums sums = {.arena = profile->arena};
    TRY(sum_meters(profile, NULL, peak_bytes, &sums, err));
    write_figures(&out, &sums, fragment, fragment);
    TRY(buffer_check(&out, err));
    *figures = (Bytes){arena_text(profile->arena, buffer_bytes(&out), err), out.size};
    return figures->data;
}

static bool read_figures(WireReader *in, ProfileSums *sums, const FragmentFigures *part, const Plan *plan, Error *err) {
    if (!plan) return true;
    if (wire_at_most(in, 1)) {
        OperatorFigures *sum = figures_on(sums, plan, part->node, err);
        TRY(sum);
        ScanChoices *scan = &sum->scan;
        uint64_t *numbers[] = {&sum->rows,          &sum->busy_us,        &sum->wait_us,         &sum->peak_bytes,
                               &sum->spilled_bytes, &scan->segments_read, &scan->segments_pruned};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] += wire_unsigned(in);
        scan->evaluates |= wire_at_most(in, 1) != 0;
        for (uint32_t i = 0; i < access_count(plan); i++) scan->access[i] |= (uint8_t)wire_at_most(in, ACCESS_END - 1);
    }
    return read_figures(in, sums, part, input_within(part->fragment, plan), err) &&
           read_figures(in, sums, part, plan->right, err);
}

bool profile_sum(const Profile *profile, const char *node, size_t peak_bytes, ProfileSums *sums, Error *err) {
    TRY(sum_meters(profile, node, peak_bytes, sums, err));
    for (const FragmentFigures *part = profile->fragments; part; part = part->older) {
        WireReader in = {part->figures};
        TRY(read_figures(&in, sums, part, part->fragment, err) && wire_check(&in, "a fragment's profile", err));
    }
    return true;
}
