#include "query/optimize/passes.h"
#include "query/plan/prune.h"

static bool reads_one_table(const Plan *plan) {
    for (; plan; plan = plan->input)
        TRY(!plan->right && plan->kind != PLAN_UNNEST && plan->kind != PLAN_VALUES && !plan->kept && !plan->window);
    return true;
}

const Plan *rel_optimize(Optimizer *o, const Rel *rel, Exprs columns) {
    /* Filters go first so that subqueries are run only for the outer rows that pass them. */
    if (rel && o->has_lateral) rel = decorrelate(o, push_filters(o, rel, false));
    rel = order_joins(o, shorten_windows(o, push_filters(o, rel, true)));
    return rel ? rel_lower(o, rel, columns) : NULL;
}

const Plan *plan_optimize(const Plan *plan, const OptimizeOptions *options, Arena *arena, Error *err) {
    if (reads_one_table(plan)) return plan_prune(plan, arena, err);
    Optimizer optimizer = {*options, arena, err}, *o = &optimizer;
    Exprs columns;
    const Rel *rel = rel_lift(o, plan, &columns);
    return add_keeps(o, rel_optimize(o, rel, columns));
}
