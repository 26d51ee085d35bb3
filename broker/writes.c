#include "broker/writes.h"

#include "broker/system_tables.h"
#include "ingest/insert/insert.h"

static bool insert_rows(const InsertPlan *plan, Ingest *ingest, Route *route, uint64_t *row_count, Error *err) {
    AUTO(insertion_cleanup) Insertion *insertion = insertion_start(ingest, plan, err);
    TRY(insertion && route_run(route, insertion_sink(insertion), err));
    if (!route->scatter.summary->partial)
        return insertion_seal(insertion, err) && ticket_forgo_queue(scatter_ticket(&route->scatter), err) &&
               insertion_commit(insertion, row_count, err);
    error_set(err, ERR_UNAVAILABLE, "some of the query's rows could not be read, so none were stored");
    return error_hint(err, "\"allow_partial\" does not apply to a statement that writes");
}

static bool store(const Statement *statement, const BoundStatement *bound, Relations *relations, Route *route,
                  uint64_t *row_count, Error *err) {
    InsertMode mode = statement->kind == STATEMENT_INSERT ? INSERT_APPEND
                      : statement->replaces               ? INSERT_CREATE_OR_REPLACE
                                                          : INSERT_CREATE;
    TRY(system_table_check_writable(bound->table, err));
    const Table *existing = relations_find(relations, bound->table)->table;
    /* The commit would say the same, but only after all the work. */
    if (mode != INSERT_APPEND)
        TRY(table_check_commit(existing, &(Commit){statement->replaces ? COMMIT_REPLACE : COMMIT_CREATE}, err));
    InsertPlan plan = {mode,
                       bound->table,
                       mode == INSERT_APPEND ? existing : NULL,
                       &bound->write,
                       bound->plan->types,
                       bound->plan->column_count,
                       route->scatter.execution,
                       scatter_ticket(&route->scatter)->written};
    if (insert_rows(&plan, relations->parts->ingest, route, row_count, err)) return true;
    *row_count = 0;
    TRY(statement->conditional && err->code == ERR_CONFLICT);
    AUTO(snapshot_cleanup) const Snapshot *now = catalog_snapshot(relations->parts->catalog);
    return snapshot_table(now, bound->table); /* Another statement has created it meanwhile. */
}

bool write_run(const Statement *statement, const BoundStatement *bound, Relations *relations, Route *route,
               Listing *answer, Error *err) {
    uint64_t row_count = 0;
    *answer = listing_make((ListingColumn[]){{"rows", TYPE_BIGINT}, {0}}, relations->arena);
    return (!bound->plan || store(statement, bound, relations, route, &row_count, err)) &&
           LISTING_ADD(answer, err, value_bigint((int64_t)row_count));
}
