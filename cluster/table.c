#include "cluster/table.h"

typedef struct {
    Shared shared;
    Arena arena;
    Schema schema;
} SharedSchema;

static SharedSchema *owner_of(const Schema *schema) {
    return schema ? (SharedSchema *)((char *)schema - offsetof(SharedSchema, schema)) : NULL;
}

static void dispose_schema(Shared *object) { arena_release(&((SharedSchema *)object)->arena); }

Schema *table_own_schema(Table *table, Arena **arena, Error *err) {
    TRY(table_set_schema(table, table->schema, err));
    *arena = &owner_of(table->schema)->arena;
    return &owner_of(table->schema)->schema;
}

bool table_set_schema(Table *table, const Schema *schema, Error *err) {
    SharedSchema *copy = shared_create(sizeof *copy, dispose_schema, err);
    TRY(copy);
    bool copied = schema_copy(&copy->schema, schema, &copy->arena, err);
    shared_release(owner_of(table->schema));
    table->schema = &copy->schema;
    return copied;
}

#define TABLE_PARTS(table)                                                                                  \
    {                                                                                                       \
        owner_of((table)->schema), (table)->segments.array, (table)->rejects.array, (table)->changes.array, \
            (table)->streams.array, (table)->receipts.array, (table)->time_index                            \
    }

static void dispose_table(Shared *object) {
    const void *parts[] = TABLE_PARTS((Table *)object);
    for (size_t i = 0; i < COUNT_OF(parts); i++) shared_release(parts[i]);
}

static Table *table_copy(const Table *from, const char *time_zone, Error *err) {
    size_t size =
        sizeof(Table) + text_size(from->name) + text_size(time_zone) + (from->view ? text_size(from->view) : 0);
    Table *table = shared_create(size, dispose_table, err);
    TRY(table);
    memcpy(&table->shared + 1, &from->shared + 1, sizeof *table - sizeof(Shared));
    char *texts = (char *)(table + 1);
    table->name = text_place(&texts, from->name);
    table->time_zone = text_place(&texts, time_zone);
    if (from->view) table->view = text_place(&texts, from->view);
    const void *parts[] = TABLE_PARTS(table);
    for (size_t i = 0; i < COUNT_OF(parts); i++) shared_retain(parts[i]);
    return table;
}

Table *table_create(uint64_t id, const char *name, const char *view, const char *time_zone, Error *err) {
    Table *table = table_copy(&(Table){.id = id, .name = name, .view = view}, time_zone, err);
    TRY(table);
    if (table_set_schema(table, &(Schema){0}, err)) return table;
    shared_release(table);
    return NULL;
}

bool table_add_segment(Table *table, SegmentStore *store, const SegmentInfo *info, int64_t time, Error *err) {
    SegmentEntry *entry = store_entry(store, info, time, err);
    table->row_count += info->row_count;
    table->byte_count += info->byte_count;
    return entry && list_append(&table->segments, entry, err);
}

bool table_add_rejects(Table *table, SegmentStore *store, const SegmentInfo *info, int64_t time, Error *err) {
    uint32_t evicted = table->rejects.count, kept = 1;
    for (uint64_t bytes = info->byte_count; evicted && kept < KEPT_REJECTS_FILES; evicted--, kept++)
        if ((bytes += table_rejects(table, evicted - 1)->info.byte_count) > KEPT_REJECTS_BYTES) break;
    if (evicted) TRY(list_remove(&table->rejects, 0, evicted, err));
    SegmentEntry *entry = store_entry(store, info, time, err);
    return entry && list_append(&table->rejects, entry, err);
}

/* Evicts in bulk, so that the list is copied rarely. */
static bool keep_newest(SharedList *list, uint32_t kept, Error *err) {
    return list->count < kept * 2 || list_remove(list, 0, list->count - kept, err);
}

bool table_add_change(Table *table, const SchemaChange *change, Error *err) {
    TRY(keep_newest(&table->changes, KEPT_SCHEMA_CHANGES, err));
    SchemaChange *copy = shared_create(sizeof *copy + text_size(change->path) + text_size(change->old_path) +
                                           text_size(change->origin) + text_size(change->record),
                                       NULL, err);
    TRY(copy);
    char *texts = (char *)(copy + 1);
    copy->changed_at = change->changed_at;
    copy->path = text_place(&texts, change->path);
    copy->origin = text_place(&texts, change->origin);
    copy->record = text_place(&texts, change->record);
    copy->old_path = text_place(&texts, change->old_path);
    copy->kind = change->kind;
    copy->before = change->before;
    copy->after = change->after;
    return list_append(&table->changes, copy, err);
}

const LoadReceipt *table_find_receipt(const Table *table, Uint128 key) {
    for (uint32_t i = table->receipts.count; i--;) {
        const LoadReceipt *receipt = list_at(table->receipts, i);
        if (receipt->key == key) return receipt;
    }
    return NULL;
}

bool table_add_receipt(Table *table, const KeyedLoad *load, Error *err) {
    TRY(keep_newest(&table->receipts, KEPT_KEYS, err));
    LoadReceipt *receipt = shared_create(sizeof *receipt, NULL, err);
    TRY(receipt);
    receipt->key = load->key;
    receipt->stored = load->stored;
    receipt->rejected = load->rejected;
    return list_append(&table->receipts, receipt, err);
}

static uint32_t stream_index(const Table *table, const char *id) {
    uint32_t i = 0;
    while (i < table->streams.count && strcmp(table_stream(table, i)->id, id) != 0) i++;
    return i;
}

const StreamEntry *table_find_stream(const Table *table, const char *id) {
    uint32_t index = stream_index(table, id);
    return index < table->streams.count ? table_stream(table, index) : NULL;
}

bool table_put_stream(Table *table, const StreamEntry *stream, Error *err) {
    StreamEntry *copy = stream_entry_copy(stream, err);
    TRY(copy);
    uint32_t index = stream_index(table, copy->id);
    if (index == table->streams.count || list_remove(&table->streams, index, 1, err))
        return list_append(&table->streams, copy, err);
    shared_release(copy);
    return false;
}

static bool apply_stream(Table *table, const StreamChange *change, int64_t time, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    StreamEntry stream;
    TRY(stream_entry_apply(table_find_stream(table, change->id), change, time, &arena, &stream, err));
    return table_put_stream(table, &stream, err);
}

/* The commit's first segments take the places of those that it replaces, which it lists in the table's order. */
static bool replace_segments(Table *table, const Commit *commit, SegmentStore *store, Error *err) {
    const TableAlteration *alteration = &commit->alteration;
    SharedList before = table->segments;
    table->segments = (SharedList){0};
    uint32_t replaced = 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < before.count; i++) {
        SegmentEntry *entry = list_at(before, i);
        if (replaced == alteration->replaced_count || strcmp(entry->info.id, alteration->replaced[replaced]) != 0) {
            ok = list_append(&table->segments, shared_retain(entry), err);
            continue;
        }
        table->row_count -= entry->info.row_count;
        table->byte_count -= entry->info.byte_count;
        ok = table_add_segment(table, store, &commit->segments[replaced++], commit->time, err);
    }
    shared_release(before.array);
    return ok && (replaced == alteration->replaced_count ||
                  error_set(err, ERR_STALE, "a segment of table \"%s\" changed meanwhile", table->name));
}

static bool apply_segments(Table *table, const Commit *commit, SegmentStore *store, Error *err) {
    uint32_t replaced = commit->alteration.replaced_count;
    if (replaced > commit->segment_count) return error_set(err, ERR_CORRUPT, "a commit replaces segments with nothing");
    if (replaced) TRY(replace_segments(table, commit, store, err));
    AUTO(arena_release) Arena arena = arena_make(NULL);
    for (uint32_t i = replaced; i < commit->segment_count; i++) {
        SegmentInfo info = commit->segments[i];
        if (info.generation < table->schema->rewritten_at)
            return error_set(err, ERR_CONFLICT, "a column of table \"%s\" was rewritten meanwhile", table->name);
        TRY(table_identify_ranges(table, &info, &arena, err) &&
            table_add_segment(table, store, &info, commit->time, err));
    }
    return true;
}

/* The commit lists them in the table's order. */
static bool remove_reread_rejects(Table *table, const Commit *commit, Error *err) {
    SharedList before = table->rejects;
    table->rejects = (SharedList){0};
    uint32_t removed = 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < before.count; i++) {
        SegmentEntry *entry = list_at(before, i);
        if (removed < commit->reread_count && !strcmp(entry->info.id, commit->reread_rejects[removed])) {
            table->rejected_count -= entry->info.row_count;
            removed++;
        } else {
            ok = list_append(&table->rejects, shared_retain(entry), err);
        }
    }
    shared_release(before.array);
    return ok && (removed == commit->reread_count ||
                  error_set(err, ERR_STALE, "the rejects of table \"%s\" changed meanwhile", table->name));
}

static bool apply_in_place(Table *table, const Commit *commit, SegmentStore *store, Error *err) {
    if (commit->reread_count) TRY(remove_reread_rejects(table, commit, err));
    for (uint32_t i = 0; i < commit->load_count; i++) {
        if (!commit->is_replayed && table_find_receipt(table, commit->loads[i].key))
            return error_set(err, ERR_CONFLICT, "a load with the same idempotency key has been committed");
        TRY(table_add_receipt(table, &commit->loads[i], err));
    }
    if (commit->stream.id) TRY(apply_stream(table, &commit->stream, commit->time, err));
    TRY(table_apply_columns(table, commit, err));
    TRY(apply_segments(table, commit, store, err));
    for (uint32_t i = 0; i < commit->rejects_count; i++)
        TRY(table_add_rejects(table, store, &commit->rejects[i], commit->time, err));
    table->rejected_count += commit->rejected_count;
    return true;
}

Table *table_apply(const Table *table, const Commit *commit, SegmentStore *store, Error *err) {
    Table *next = table_copy(table, *table->time_zone ? table->time_zone : commit->time_zone, err);
    TRY(next);
    if (apply_in_place(next, commit, store, err) && table_index_times(next, err)) return next;
    shared_release(next);
    return NULL;
}
