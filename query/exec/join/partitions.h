/* query/exec/join/partitions.h: one side of a join on disk, divided by its keys.
 *
 * A row with a NULL key that equals nothing may go to any partition, so such rows are spread evenly. But where the keys
 * are those that IN tests, a NULL makes the row doubtful beside every row of the other side, and it is set apart. */
#pragma once
#include "query/exec/join/joiner.h"
#include "query/exec/spill/spill.h"

enum { MOST_PARTITIONS = 1024 };

/* Rows on disk. A stream may be NULL. */
typedef struct {
    SpillStream **streams;
    uint32_t count;
} Pile;

SpillSize pile_size(Pile pile);
void pile_drop(Pile pile);

/* Start with {pile}. */
typedef struct {
    Pile pile;
    uint32_t stream, batch;
} PileReader;

bool pile_has_more(PileReader *reader);
/* Only when it has more. Starts a batch of the worker's, for which the rows last. */
MUST_USE bool pile_read(PileReader *reader, Worker *worker, Batch *batch, Error *err);

typedef enum {
    DIVIDE_BY_HASH,
    DIVIDE_BY_RANGE, /* Of one integer key, in equal stretches. Dense keys stay dense, and sorted rows together. */
    DIVIDE_BY_ORDER, /* By what ASOF orders by, ascending. A row's match may then lie in another partition. */
} DivisionKind;

/* The same for both sides. */
typedef struct {
    const Joiner *joiner;
    SpillFile *file;
    uint32_t count, writer_count;
    uint32_t depth; /* How often the rows have been divided before. */
    DivisionKind kind;
    uint32_t key; /* DIVIDE_BY_RANGE: which, and its bounds on the right side. */
    Bounds bounds;
    const int64_t *starts; /* DIVIDE_BY_ORDER: the least order_word of each partition after the first. */
} Division;

/* For a DOUBLE or an integer layout: a number that sorts as the row's value does. */
INLINE int64_t order_word(const Vector *values, uint32_t row) {
    return type_layout(values->type) == LAYOUT_REAL ? real_key(values->reals[row]) : values->integers[row];
}

typedef struct {
    Division division;
    const JoinSide *side;
    const uint32_t *key_places;
    size_t buffer_size;
    SpillStream **streams; /* For each partition and then the doubtful rows, one for each writer. */
} Partitions;

/* How many partitions, at most `wanted`, leave each stream a useful buffer when together they have `buffer_bytes`. */
uint32_t partitions_affordable(double wanted, uint32_t writer_count, size_t buffer_bytes);
/* The side's keys follow `column_count` columns. */
MUST_USE bool partitions_start(Partitions *partitions, Division division, const JoinSide *side, uint32_t column_count,
                               size_t buffer_bytes, Arena *arena, Error *err);
/* `columns` are the side's stored ones, flat. If there are several writers, each is the worker of that number. */
MUST_USE bool partitions_add(const Partitions *partitions, Worker *worker, const Vector *columns, uint32_t count,
                             Error *err);
/* The one that the worker writes. */
MUST_USE SpillStream *partition_stream(const Partitions *partitions, uint32_t number, const Worker *worker, Error *err);
MUST_USE bool partitions_flush(const Partitions *partitions, Worker *worker, Error *err);

INLINE Pile partition_pile(const Partitions *partitions, uint32_t number) {
    uint32_t writers = partitions->division.writer_count;
    return (Pile){partitions->streams + (size_t)number * writers, writers};
}
INLINE Pile partitions_doubtful(const Partitions *partitions) {
    return partition_pile(partitions, partitions->division.count);
}
INLINE Pile partitions_all(const Partitions *partitions) {
    return (Pile){partitions->streams, (partitions->division.count + 1) * partitions->division.writer_count};
}
