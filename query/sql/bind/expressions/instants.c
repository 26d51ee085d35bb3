/* AT TIME ZONE turns an instant into a reading of the clock, and in PostgreSQL also a reading into an instant. There
 * is one TIMESTAMP here, so what might mean the second is refused. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

enum { MOST_STEPS = 1000 };

/* Each says whether PostgreSQL would take a time to be an instant, and gives up after too many `steps`. */
static bool node_is_instant(Binder *b, const Node *node, uint32_t *steps);
static bool result_is_instant(const Relation *relation, uint32_t column, uint32_t *steps);

static bool column_is_instant(const Source *source, uint32_t column, uint32_t *steps) {
    return source->schema || (!source->arrays && result_is_instant(&source->relation, column, steps));
}

static bool result_is_instant(const Relation *relation, uint32_t column, uint32_t *steps) {
    TRY(++*steps < MOST_STEPS && relation->kind != SELECT_VALUES);
    for (uint32_t i = 0; i < relation->operand_count; i++)
        TRY(result_is_instant(&relation->operands[i], column, steps));
    if (relation->kind == SELECT_SET) return true;
    const Output *output = &relation->binder->outputs[column];
    if (!output->is_column) return node_is_instant(relation->binder, output->node, steps);
    return output->source && column_is_instant(output->source, output->column, steps);
}

static bool node_is_instant(Binder *b, const Node *node, uint32_t *steps) {
    TRY(++*steps < MOST_STEPS);
    if (node->kind == NODE_COLUMN) {
        Reference found;
        TRY(resolve_name(b, node->name, ALIASES_HIDDEN, &found) && found.source);
        return found.value ? found.source->schema != NULL : column_is_instant(found.source, found.column, steps);
    }
    TRY(node->kind != NODE_CAST && node->kind != NODE_SUBQUERY);
    TRY(node->kind != NODE_CALL || !ascii_is_word(node->call.name, "timezone"));
    for (uint32_t i = 0; i < node->arg_count; i++) TRY(node_is_instant(b, node->args[i], steps));
    return true;
}

bool check_time_zone_operand(Binder *b, const Node *node, const Expr *const *args) {
    if (node->arg_count != 2 ||
        (args[1]->type.id == TYPE_TIMESTAMP && node_is_instant(b, node->args[1], &(uint32_t){0})))
        return true;
    error_set(b->terms.err, ERR_UNSUPPORTED,
              "AT TIME ZONE takes only a time from a table's TIMESTAMP column or from now()");
    return error_hint(b->terms.err, "use date_trunc(unit, t, zone), or SET time_zone = 'Europe/Berlin';");
}
