#include "broker/listing.h"

#include "segment/builder.h"

Listing listing_make(const ListingColumn *columns, Arena *arena) {
    Listing listing = {arena};
    for (; columns->name; columns++) {
        ASSERT(listing.column_count < LISTING_MAX_COLUMNS);
        listing.names[listing.column_count] = columns->name;
        listing.types[listing.column_count++] = (Type){.id = columns->type};
    }
    return listing;
}

bool listing_add(Listing *listing, const Value *row, size_t count, Error *err) {
    ASSERT(count == listing->column_count);
    Value *copy = ARENA_ARRAY(listing->arena, Value, count, err);
    TRY(copy);
    memcpy(copy, row, count * sizeof *row);
    return ARENA_PUSH(listing->arena, listing->rows, listing->row_count, copy, err);
}

static bool make_column(const Listing *listing, uint32_t column, uint32_t first, uint32_t count, Vector *vector,
                        Error *err) {
    Value blank = value_null(listing->types[column]);
    TRY(vector_make(vector, blank.type, count, listing->arena, err));
    TRY(vector->nulls = ARENA_ZEROS(listing->arena, uint8_t, count, err));
    for (uint32_t row = 0; row < count; row++) {
        const Value *value = &listing->rows[first + row][column];
        vector_set(vector, row, value->null ? &blank : value);
    }
    return true;
}

bool listing_write(const Listing *listing, RowSink *sink, Error *err) {
    for (uint32_t first = 0; first < listing->row_count; first += VECTOR_ROWS) {
        Vector columns[LISTING_MAX_COLUMNS];
        Batch batch = {columns, listing->column_count, MIN(listing->row_count - first, (uint32_t)VECTOR_ROWS)};
        for (uint32_t i = 0; i < batch.column_count; i++)
            TRY(make_column(listing, i, first, batch.row_count, &columns[i], err));
        TRY(sink->write(sink, &batch, err));
    }
    return true;
}

bool listing_schema(const Listing *listing, Schema *schema, Error *err) {
    *schema = (Schema){0};
    for (uint32_t i = 0; i < listing->column_count; i++)
        TRY(schema_pin(schema, listing->names[i], listing->types[i], listing->arena, err));
    return true;
}

typedef struct {
    RowSink sink;
    Builder *builder;
    Field *fields[LISTING_MAX_COLUMNS];
} BuilderSink;

static bool append_batch(RowSink *sink, const Batch *batch, Error *err) {
    BuilderSink *to = (BuilderSink *)sink;
    for (uint32_t i = 0; i < batch->column_count; i++)
        TRY(builder_append(to->builder, to->fields[i], &batch->columns[i], batch->row_count, err));
    builder_end_rows(to->builder, batch->row_count);
    return true;
}

static Segment *build(const Listing *listing, Builder *builder, Error *err) {
    BuilderSink sink = {{append_batch}, builder};
    for (uint32_t i = 0; i < listing->column_count; i++)
        TRY(sink.fields[i] = builder_field(builder, NULL, bytes_of(listing->names[i]), err));
    TRY(listing_write(listing, &sink.sink, err));
    return builder_snapshot(builder, err);
}

Segment *listing_segment(const Listing *listing, Error *err) {
    Builder *builder = builder_create(listing->arena->budget, err);
    Segment *segment = builder ? build(listing, builder, err) : NULL;
    builder_destroy(builder);
    return segment && segment_release_with(segment, listing->arena, err) ? segment : NULL;
}
