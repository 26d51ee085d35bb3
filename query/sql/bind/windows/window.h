/* query/sql/bind/windows/window.h: the window functions of one SELECT, gathered by how they partition and order its
 * rows. */
#pragma once
#include "query/sql/bind/binder.h"

/* A PLAN_WINDOW whose expressions are not yet placed, nor made into columns. */
struct BoundWindow {
    bool of_groups;
    const Expr **exprs;
    uint32_t expr_count, partition_count;
    SortKey *order;
    WindowCall *calls;
    const Expr **results;          /* The Slot of each call. */
    const AggregateForm **readers; /* For each call that gives a tally, what it is for; otherwise NULL. */
    Aggregate *aggregates;
    uint32_t order_count, call_count, aggregate_count;
};

/* The call being bound. */
struct WindowUse {
    Binder *binder;
    const Node *node;
    WindowSyntax syntax; /* With what it takes from a named window. */
    BoundWindow *window;
    WindowFrame frame;
    const AggregateForm *aggregate; /* Set while its accumulators are being made. */
};

/* windows/spec.c. Sets the use's `syntax`, `window` and `frame`. */
MUST_USE bool bind_window_spec(WindowUse *use);
/* Gives the operand that is `expr`, which is added if need be. False for a NULL `expr`. */
MUST_USE bool window_add_operand(WindowUse *use, const Expr *expr, uint32_t *operand);

/* windows/call.c. Gives the call's result. It is added unless the window has an equal one for the same `reader`. */
MUST_USE const Expr *window_add_call(WindowUse *use, WindowCall call, const AggregateForm *reader);

/* windows/aggregate.c */
MUST_USE const Expr *bind_over_aggregate(WindowUse *use, const AggregateForm *form, const Node *call);
