#include "query/exec/aggregate/summaries/pieces.h"

#include "plugins/functions/summaries/summary.h"

enum { PIECE_BYTES = 64 << 10 };

static bool is_tally(const Plan *plan, uint32_t column) {
    const Aggregate *aggregate = &plan->aggregates[column - plan->expr_count];
    return aggregate_merging_kind(aggregate->kind) == AGGREGATE_MERGE_TALLY && !aggregate->distinct;
}

bool has_pieces(const Plan *aggregate) {
    for (uint32_t i = aggregate->expr_count; aggregate->partial && i < aggregate->column_count; i++)
        if (is_tally(aggregate, i)) return true;
    return false;
}

/* As a batch of its own, with scratch memory of its own. */
static bool push_columns(Operator *to, const Vector *columns, uint32_t count, Worker *worker, Error *err) {
    AUTO(arena_release) Arena spare = arena_make(worker->scratch.budget);
    VectorSource source = vector_source(columns, count);
    worker_swap_scratch(worker, &spare);
    bool pushed = operator_push_all(to, &source.source, worker, count, err);
    worker_swap_scratch(worker, &spare);
    return pushed;
}

/* A tally starts with its keys, and any run of keys is a tally. Leaves the last piece in `columns`. */
static bool push_leading_pieces(Operator *to, const Plan *plan, const Vector *columns, uint32_t column, uint32_t row,
                                Worker *worker, Error *err) {
    Bytes *rest = &columns[column].texts[row];
    Vector *piece = ARENA_ARRAY(&worker->scratch, Vector, plan->column_count, err);
    Tally tally;
    TRY(piece && tally_open(*rest, &tally, err));
    for (uint32_t i = 0; i < plan->column_count; i++) {
        Value null = value_null(plan->types[i]);
        piece[i] = vector_slice(&columns[i], row);
        if (i >= plan->expr_count) TRY(vector_fill(&piece[i], &null, 1, &worker->scratch, err));
    }
    piece[column].nulls = NULL;
    for (size_t left = tally.key_count * sizeof(int64_t); left > PIECE_BYTES; left -= PIECE_BYTES) {
        *piece[column].texts = (Bytes){rest->data, PIECE_BYTES};
        *rest = (Bytes){rest->data + PIECE_BYTES, rest->size - PIECE_BYTES};
        TRY(push_columns(to, piece, 1, worker, err));
    }
    return true;
}

bool push_in_pieces(Operator *to, const Plan *aggregate, const Source *source, Worker *worker, uint32_t count,
                    Error *err) {
    for (uint32_t first = 0; first < count && !to->satisfied; first += VECTOR_ROWS) {
        worker_start_batch(worker);
        RowSet rows = {.first = first, .count = MIN(count - first, VECTOR_ROWS)};
        Vector *columns = ARENA_ARRAY(&worker->scratch, Vector, aggregate->column_count, err);
        TRY(columns && execution_check(to->run->execution, err));
        for (uint32_t i = 0; i < aggregate->column_count; i++)
            TRY(source->read(source, worker, i, rows, &columns[i], err));
        for (uint32_t i = aggregate->expr_count; i < aggregate->column_count; i++)
            for (uint32_t row = 0; is_tally(aggregate, i) && row < rows.count; row++)
                if (columns[i].texts[row].size > PIECE_BYTES)
                    TRY(push_leading_pieces(to, aggregate, columns, i, row, worker, err));
        TRY(push_columns(to, columns, rows.count, worker, err));
    }
    return true;
}
