#include "broker/fragments/parcel.h"

#include "query/exec/row_hash.h"

/* A parcel stays for the rest of its query, beside the others and the operators that read them. */
enum { PARCELS_AT_ONCE = 8 };

static bool has_spilled(const Parcel *parcel) { return parcel->streams[0]; }

static void hash_rows(const Plan *exchange, const Batch *batch, uint64_t *hashes) {
    memset(hashes, 0, batch->row_count * sizeof *hashes);
    for (uint32_t i = 0; i < exchange->hashed_count; i++) {
        const Vector *column = &batch->columns[exchange->hashed[i]];
        for (uint32_t row = 0; exchange->exchange == EXCHANGE_HASH_VALUE && row < batch->row_count; row++)
            if (!vector_is_null(column, row)) hashes[row] = 0;
        row_hash_add(column, batch->row_count, hashes);
    }
}

/* The rows at `rows`, or without them the first. */
static bool add_to_bucket(Parcel *parcel, uint32_t bucket, const Batch *batch, const uint32_t *rows, uint32_t count,
                          Error *err) {
    if (has_spilled(parcel))
        return spill_append(parcel->streams[bucket], &parcel->writer, batch->columns, rows, count, err);
    if (!rows) return row_bytes_add_batch(&parcel->buckets[bucket], batch, err);
    Arena *scratch = &parcel->writer.scratch;
    arena_reset(scratch);
    Vector *columns = ARENA_ARRAY(scratch, Vector, batch->column_count, err);
    TRY(columns);
    for (uint32_t i = 0; i < batch->column_count; i++)
        TRY(vector_gather(&batch->columns[i], rows, count, scratch, &columns[i], err));
    return row_bytes_add_batch(&parcel->buckets[bucket], &(Batch){columns, batch->column_count, count}, err);
}

static bool add_by_hash(Parcel *parcel, const Batch *batch, Error *err) {
    uint64_t hashes[VECTOR_ROWS];
    uint32_t order[VECTOR_ROWS], starts[MOST_BUCKETS + 1];
    hash_rows(parcel->exchange, batch, hashes);
    row_hash_deal(hashes, batch->row_count, parcel->bucket_count, order, starts);
    for (uint32_t i = 0; i < parcel->bucket_count; i++)
        if (starts[i] < starts[i + 1])
            TRY(add_to_bucket(parcel, i, batch, order + starts[i], starts[i + 1] - starts[i], err));
    return true;
}

typedef struct {
    RowSink sink;
    Parcel *parcel;
    uint32_t bucket; /* For `pour`. */
} Spreader;

static bool pour(RowSink *sink, const Batch *batch, Error *err) {
    const Spreader *spreader = (Spreader *)sink;
    return add_to_bucket(spreader->parcel, spreader->bucket, batch, NULL, batch->row_count, err);
}

static bool spread(RowSink *sink, const Batch *batch, Error *err) {
    Parcel *parcel = ((Spreader *)sink)->parcel;
    return parcel->bucket_count == 1 ? pour(sink, batch, err) : add_by_hash(parcel, batch, err);
}

static bool start_spilling(Parcel *parcel, Error *err) {
    const Plan *exchange = parcel->exchange;
    SpillFile *file = spill_file_make(&parcel->execution, &parcel->arena, err);
    Type *types = ARENA_ARRAY(&parcel->arena, Type, exchange->column_count, err);
    TRY(file && types);
    copy_bytes(types, exchange->types, exchange->column_count * sizeof *types);
    size_t buffer_size = spill_buffer_size(&parcel->execution, 0, (size_t)parcel->bucket_count * PARCELS_AT_ONCE);
    for (uint32_t i = 0; i < parcel->bucket_count; i++) {
        TRY(parcel->streams[i] = spill_stream_make(file, types, exchange->column_count, buffer_size, err));
        TRY(row_bytes_replay(&parcel->buckets[i], exchange, &parcel->budget, &(Spreader){{pour}, parcel, i}.sink, err));
        row_bytes_release(&parcel->buckets[i]);
    }
    return true;
}

static bool add_batch(RowSink *sink, const Batch *batch, Error *err) {
    Parcel *parcel = (Parcel *)((char *)sink - offsetof(Parcel, sink));
    if (!batch->row_count) return true;
    parcel->row_count += batch->row_count;
    size_t held = parcel->budget.used;
    if (!has_spilled(parcel) && spill_due(&parcel->execution, held, (PARCELS_AT_ONCE - 1) * held)) {
        parcel->keep_above = 0;
        TRY(start_spilling(parcel, err));
    }
    if (!parcel_is_kept(parcel)) return row_bytes_add_batch(&parcel->together, batch, err);
    Spreader spreader = {{spread}, parcel};
    TRY(row_bytes_replay(&parcel->together, parcel->exchange, &parcel->budget, &spreader.sink, err));
    row_bytes_release(&parcel->together);
    return spread(&spreader.sink, batch, err);
}

bool parcel_close(Parcel *parcel, uint64_t *spilled_bytes, Error *err) {
    arena_release(&parcel->writer.scratch);
    for (uint32_t i = 0; has_spilled(parcel) && i < parcel->bucket_count; i++)
        TRY(spill_flush(parcel->streams[i], &parcel->writer, err));
    *spilled_bytes += parcel->writer.stats.spilled_bytes;
    return true;
}

bool parcel_send(const Parcel *parcel, uint32_t bucket, PieceSink *sink, Error *err) {
    for (const RowPiece *piece = parcel->buckets[bucket].first; piece; piece = piece->next)
        TRY(sink->write(sink, buffer_bytes(&piece->bytes), !piece->next, err));
    AUTO(arena_release) Arena arena = arena_make(parcel->execution.budget);
    AUTO(buffer_release) Buffer piece = {.budget = arena.budget};
    for (uint32_t i = 0, count = spill_size(parcel->streams[bucket]).batches; i < count; i++, arena_reset(&arena)) {
        Batch batch;
        TRY(spill_read(parcel->streams[bucket], i, &arena, &batch, err));
        wire_put_batch(&piece, &batch);
        TRY(buffer_check(&piece, err));
        if (piece.size < ROW_PIECE_BYTES / 2 && i + 1 < count) continue;
        TRY(sink->write(sink, buffer_bytes(&piece), i + 1 == count, err));
        piece.size = 0;
    }
    return true;
}

static void dispose_parcel(Shared *object) {
    Parcel *parcel = (Parcel *)object;
    arena_release(&parcel->arena);
    arena_release(&parcel->writer.scratch);
    row_bytes_release(&parcel->together);
    for (uint32_t i = 0; i < parcel->bucket_count; i++) row_bytes_release(&parcel->buckets[i]);
}

Parcel *parcel_create_empty(Budget *node, size_t limit, Error *err) {
    Parcel *parcel = shared_create(sizeof *parcel, dispose_parcel, err);
    TRY(parcel);
    parcel->budget.parent = node;
    parcel->budget.limit = limit;
    parcel->arena = arena_make(&parcel->budget);
    return parcel;
}

Parcel *parcel_create(const Plan *exchange, uint32_t bucket_count, uint64_t keep_above, const Execution *query,
                      Error *err) {
    ASSERT(bucket_count && bucket_count <= MOST_BUCKETS);
    Parcel *parcel = parcel_create_empty(query->budget->parent, query->budget->limit, err);
    TRY(parcel);
    parcel->execution.budget = &parcel->budget;
    parcel->execution.spill_folder = query->spill_folder;
    parcel->writer.scratch = arena_make(&parcel->budget);
    parcel->sink.write = add_batch;
    parcel->exchange = exchange;
    parcel->keep_above = keep_above;
    parcel->together.budget = &parcel->budget;
    parcel->bucket_count = exchange->exchange == EXCHANGE_BROADCAST ? 1 : bucket_count;
    for (uint32_t i = 0; i < parcel->bucket_count; i++) parcel->buckets[i].budget = &parcel->budget;
    return parcel;
}
