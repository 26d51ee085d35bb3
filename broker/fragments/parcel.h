/* broker/fragments/parcel.h: the rows that one fragment gives to a broadcast or hash exchange.
 * While they are few they stay together, so that the broker can simply gather them; past that they lie in buckets,
 * one for each receiver. Buckets go to disk once they take much of the budget.
 * One thread fills and closes a parcel, and afterwards any may read it. Release it with shared_release. */
#pragma once
#include "broker/fragments/row_bytes.h"
#include "cluster/shared.h"
#include "query/exec/spill/spill.h"

enum { MOST_BUCKETS = 32 };

typedef struct Parcel {
    Shared shared;
    RowSink sink;
    const Plan *exchange; /* Borrowed while it is filled. */
    Budget budget;
    uint64_t row_count, keep_above;
    uint64_t id; /* From exchanges_offer. */
    RowBytes together;
    uint32_t bucket_count;
    RowBytes buckets[MOST_BUCKETS];
    /* Once it has spilled, these have all of its rows. */
    SpillStream *streams[MOST_BUCKETS];
    Execution execution;
    Worker writer;

    /* A parcel may instead hold a table still: see broker/scatter/pins.h. */
    Arena arena;
    const struct PinnedTable *pinned;
} Parcel;

/* A reader may outlast the query, so the parcel has a budget like the query's, and not a part of it. */
MUST_USE Parcel *parcel_create(const Plan *exchange, uint32_t bucket_count, uint64_t keep_above, const Execution *query,
                               Error *err);
/* After the last row. Adds to `*spilled_bytes`. */
MUST_USE bool parcel_close(Parcel *parcel, uint64_t *spilled_bytes, Error *err);

/* Takes rows in their wire form, in pieces that suit one message. */
typedef struct PieceSink {
    bool (*write)(struct PieceSink *sink, Bytes piece, bool is_last, Error *err);
} PieceSink;
/* An empty bucket gives no piece. */
MUST_USE bool parcel_send(const Parcel *parcel, uint32_t bucket, PieceSink *sink, Error *err);

/* One with no rows. */
MUST_USE Parcel *parcel_create_empty(Budget *node, size_t limit, Error *err);
INLINE bool parcel_is_kept(const Parcel *parcel) { return parcel->row_count > parcel->keep_above; }
/* For AUTO. */
INLINE void parcel_cleanup(Parcel **parcel) { shared_release(*parcel); }
