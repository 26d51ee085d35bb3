/* broker/system_tables.h: the tables of information_schema and sys. Their rows are made for each query that reads
 * them, as segments that are scanned like any others. Results last as long as the arena. */
#pragma once
#include "broker/broker.h"

typedef struct SystemTable SystemTable;

/* Each is NULL when there is none. A name is a full one: "sys.segments". */
const SystemTable *system_table_find(const char *name);
const char *system_table_name_at(uint32_t index);

MUST_USE bool system_table_schema(const SystemTable *table, Arena *arena, Schema *schema, Error *err);
MUST_USE bool system_table_view(const SystemTable *table, const BrokerParts *parts, const Snapshot *snapshot,
                                Arena *arena, SystemView *view, Error *err);
/* ERR_INVALID for the name of one. */
MUST_USE bool system_table_check_writable(const char *name, Error *err);
