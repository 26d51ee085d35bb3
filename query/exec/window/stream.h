/* query/exec/window/stream.h: takes a window's rows in order, and passes them on with their results, holding only what
 * later results need. For one thread at a time. */
#pragma once
#include "query/exec/operator.h"
#include "query/exec/row_store.h"

typedef struct WindowStream WindowStream;

/* For the operator of a PLAN_WINDOW, and released with its run. `only_partition` is as in Chunk. */
MUST_USE WindowStream *window_stream_make(const Operator *op, uint64_t only_partition, Error *err);
MUST_USE bool window_stream_push(WindowStream *stream, const Rows *rows, Error *err);
/* Ends the last partition. The stream may then take others. */
MUST_USE bool window_stream_end(WindowStream *stream, Worker *worker, Error *err);

/* Appends the rows, with copies of their text. */
MUST_USE bool store_rows(RowStore *store, const Rows *rows, Error *err);
