/* segment/segment.h: a set of rows that never changes: a sealed file, or the rows a builder held at one moment.
 * A Segment is counted by reference, and any thread may read it without a lock. */
#pragma once
#include "base/pool.h"
#include "segment/schema.h"

enum { SEGMENT_MAX_ROWS = 1 << 26 };

typedef struct Column Column;

/* A path and its stored columns, one for each type that its values had. A field of nulls has none. */
typedef struct {
    const char *path;
    Kinds kinds;
    Column *columns;
    uint32_t column_count;
} SegmentField;

typedef struct Segment {
    uint32_t row_count, field_count;
    SegmentField *fields;  /* In order of first appearance. */
    const char *time_path; /* Sealed segments only; may be NULL. */
    const char *file;      /* NULL for a builder's rows. */
    uint64_t byte_count;
    uint32_t generation; /* Of the schema that the rows were read in. A file is told it by the catalog. */

    _Atomic uint32_t references;
    NameIndex by_path;
    Bytes mapping;
    Arena arena;
} Segment;

/* With no rows or fields yet, and one reference. */
MUST_USE Segment *segment_make(Budget *budget, Error *err);
/* Reads and checks the footer. The other parts are checked against their checksums on first use. */
MUST_USE Segment *segment_open(const char *file, Budget *budget, Error *err);
/* Checks every checksum, offset, code and index entry. A file from elsewhere must pass before its rows are read. */
MUST_USE bool segment_verify(Segment *segment, Budget *budget, Error *err);
/* Only the checksums, which is enough for a copy of a file that this cluster wrote or verified. */
MUST_USE bool segment_verify_checksums(Segment *segment, Error *err);
Segment *segment_retain(Segment *segment);
/* Takes NULL too. */
void segment_release(Segment *segment);
/* Releases it with the arena, or at once if this fails. */
MUST_USE bool segment_release_with(Segment *segment, Arena *arena, Error *err);

const SegmentField *segment_field(const Segment *segment, const char *path);
/* The least and greatest value of a field that holds one type, BIGINT, DATE or TIMESTAMP; false for any other. */
bool segment_field_range(const Segment *segment, const char *path, Value *low, Value *high);

/* Which rows to read: `count` of `ids`, ascending, or without them the rows from `first` on. At most VECTOR_ROWS. */
typedef struct {
    const uint32_t *ids;
    uint32_t first, count;
} RowSet;

/* Reads a field, which may be NULL, as `type`: the type of its kinds, or a wider one. Text may come as codes. */
MUST_USE bool segment_read(const SegmentField *field, Type type, RowSet rows, Arena *arena, Vector *out, Error *err);

typedef struct {
    const char *const *sort_by; /* Paths. Rows are ordered by these, then by time. */
    uint32_t sort_count;
    const char *time_path; /* May be NULL. */
    bool keep_order;       /* The rows are not sorted at all. */
    bool skip_indexes;
    Budget *budget; /* Needs about SEAL_BYTES_PER_ROW for each thread that takes part. */
    Pool *pool;     /* Encodes columns side by side; may be NULL. */
} SealOptions;

enum { SEAL_BYTES_PER_ROW = 64 };

/* Sorts, encodes and indexes a builder's rows into a durable file. There must be a row. */
MUST_USE bool segment_seal(const Segment *rows, const SealOptions *options, const char *file, Error *err);

/* How one stored column is kept, for people. */
typedef struct {
    Type type;
    char encoding[96];
    const char *index;
    uint32_t value_count; /* Rows that are not NULL. */
    uint64_t value_bytes, dictionary_bytes, index_bytes;
} ColumnSummary;

/* `column` is below the field's column_count. */
MUST_USE bool segment_describe(const SegmentField *field, uint32_t column, ColumnSummary *summary, Error *err);
