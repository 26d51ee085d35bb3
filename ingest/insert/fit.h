/* ingest/insert/fit.h: a query's values as a table's column is to store them. */
#pragma once
#include "base/time/zone.h"
#include "plugins/formats/transform/cells.h"

typedef struct {
    const char *path, *name;
    Type type;
    bool is_pinned;   /* Otherwise a value that `type` does not hold widens the column, as in a load. */
    bool is_required; /* The declared time column. */
} FittedColumn;

/* A part may be in codes, if it is the only one. ERR_DATA names the column. */
MUST_USE bool column_fit(const FittedColumn *column, Vector values, uint32_t count, const Zone *zone, Arena *arena,
                         Cells *cells, Error *err);
/* ERR_DATA for a row without the required column. Returns false. */
bool column_lacks_value(const FittedColumn *column, Error *err);
