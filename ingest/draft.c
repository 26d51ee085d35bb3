#include "ingest/draft.h"

#include "base/hash.h"
#include "ingest/written_path.h"
#include "plugins/formats/transform/formula.h"

#include <inttypes.h>
#include <stdio.h>

/* A folder's segments get their real names only once all are written. */
#define UNFINISHED_SUFFIX ".part"

Draft draft_make(const Destination *to, const char *table, uint64_t table_id) {
    return (Draft){.to = *to,
                   .commit = {.table = table, .table_id = table_id},
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .arena = arena_make(NULL)};
}

static void folder_path(const Draft *draft, const char *id, const char *suffix, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s.seg%s", draft->to.folder, id, suffix);
}

static void name_file(Draft *draft, SegmentFile *file) {
    if (draft->to.catalog) {
        catalog_name_file(draft->to.catalog, file);
        return;
    }
    uint64_t random;
    random_bytes(&random, sizeof random);
    snprintf(file->id, sizeof file->id, "%016" PRIx64, random);
    folder_path(draft, file->id, UNFINISHED_SUFFIX, file->path);
}

static void discard_file(Draft *draft, const char *id) {
    if (draft->to.catalog) {
        catalog_discard_file(draft->to.catalog, id);
        return;
    }
    static const char *const suffixes[] = {UNFINISHED_SUFFIX, ""};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char path[PATH_MAX];
        folder_path(draft, id, suffixes[i], path);
        Error err;
        if (!disk_remove(path, &err)) log_line("%s", err.message);
    }
}

void draft_release(Draft *draft) {
    const Commit *commit = &draft->commit;
    for (uint32_t i = 0; !draft->committed && i < commit->segment_count; i++)
        discard_file(draft, commit->segments[i].id);
    for (uint32_t i = 0; !draft->committed && i < commit->rejects_count; i++)
        discard_file(draft, commit->rejects[i].id);
    arena_release(&draft->arena);
    draft->commit = (Commit){0};
}

static bool blame(Draft *draft, const char *path, const char *origin, Error *err) {
    TRY(origin = arena_text(&draft->arena, bytes_of(origin), err));
    while (draft->origin_count < draft->columns.column_count)
        TRY(ARENA_PUSH(&draft->arena, draft->origins, draft->origin_count, origin, err));
    draft->origins[schema_find(&draft->columns, path) - draft->columns.columns] = origin;
    return true;
}

bool draft_observe_column(Draft *draft, const char *path, Kinds kinds, const char *origin, Error *err) {
    bool changed = false;
    TRY(schema_observe(&draft->columns, path, kinds, &draft->arena, &changed, err));
    return !changed || blame(draft, path, origin, err);
}

bool draft_observe(Draft *draft, const Segment *rows, const char *origin, Error *err) {
    bool ok = true;
    pthread_mutex_lock(&draft->lock);
    for (uint32_t i = 0; ok && i < rows->field_count; i++)
        ok = draft_observe_column(draft, rows->fields[i].path, rows->fields[i].kinds, origin, err);
    pthread_mutex_unlock(&draft->lock);
    return ok;
}

bool draft_declare(Draft *draft, const RecordOptions *options, const char *origin, Error *err) {
    bool time_is_pinned = false;
    for (uint32_t i = 0; options->time_path && i < options->pinned_count; i++)
        time_is_pinned |= !strcmp(options->pinned[i].path, options->time_path);
    if (options->time_column == TIME_COLUMN_DECLARED) {
        draft->commit.time_path = options->time_path;
        draft->commit.time_declared = true;
        draft->commit.time_zone = options->zone ? zone_name(options->zone) : NULL;
        if (!time_is_pinned)
            TRY(draft_observe_column(draft, options->time_path, kinds_of(TYPE(TIMESTAMP)), origin, err));
    }
    for (const PinnedColumn *pin = options->pinned; pin != options->pinned + options->pinned_count; pin++)
        TRY(schema_pin(&draft->columns, pin->path, pin->type, &draft->arena, err) &&
            blame(draft, pin->path, origin, err));
    return true;
}

/* How the fields of some rows are named. */
typedef struct {
    uint32_t generation;
    const Aliases *aliases;   /* May be NULL. */
    const char *const *paths; /* The fields, besides the time column's, whose ranges the broker prunes by. */
    uint32_t path_count;
} Naming;

/* Leaves the range's path NULL unless every field of the column has a range, of one type. */
static bool find_range(const Segment *rows, const Aliases *aliases, const char *path, ColumnRange *range, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(NULL);
    FieldList fields;
    TRY(written_path_fields(rows, aliases, path, &scratch, &fields, err));
    *range = (ColumnRange){.path = fields.paths[0], .low = INT64_MAX, .high = INT64_MIN};
    for (uint32_t i = 0; i < fields.count; i++) {
        Value low, high;
        if (!segment_field_range(rows, fields.paths[i], &low, &high) || (i && !type_equal(low.type, range->type))) {
            range->path = NULL;
            break;
        }
        *range = (ColumnRange){range->path, low.type, MIN(range->low, low.integer), MAX(range->high, high.integer)};
    }
    return true;
}

static bool describe(Draft *draft, const char *id, const Segment *sealed, Naming naming, SegmentInfo *info,
                     Error *err) {
    *info = (SegmentInfo){
        .row_count = sealed->row_count, .byte_count = sealed->byte_count, .generation = naming.generation};
    TRY(info->id = arena_text(&draft->arena, bytes_of(id), err));
    ColumnRange *ranges = NULL;
    for (uint32_t i = 0; i <= naming.path_count; i++) {
        const char *path = i ? naming.paths[i - 1] : sealed->time_path;
        if (!path || (i && sealed->time_path && !strcmp(path, sealed->time_path))) continue;
        ColumnRange range;
        TRY(find_range(sealed, naming.aliases, path, &range, err));
        if (!range.path) continue;
        range.path = arena_text(&draft->arena, bytes_of(range.path), err);
        TRY(range.path && ARENA_PUSH(&draft->arena, ranges, info->range_count, range, err));
    }
    info->ranges = ranges;
    return true;
}

static bool add_file(Draft *draft, const char *id, const Segment *sealed, Naming naming, SegmentInfo **infos,
                     uint32_t *count, Error *err) {
    pthread_mutex_lock(&draft->lock);
    SegmentInfo info, *grown = NULL;
    if (describe(draft, id, sealed, naming, &info, err))
        grown = arena_grow(&draft->arena, *infos, *count, sizeof info, err);
    if (grown) (*infos = grown)[(*count)++] = info;
    pthread_mutex_unlock(&draft->lock);
    if (grown && draft->to.catalog) catalog_offer_file(draft->to.catalog, &info);
    return grown != NULL;
}

bool draft_adopt(Draft *draft, const char *id, const Segment *sealed, const Schema *schema, Error *err) {
    Naming naming = schema ? (Naming){schema->generation, &schema->aliases} : (Naming){0};
    return add_file(draft, id, sealed, naming, &draft->commit.segments, &draft->commit.segment_count, err);
}

static bool seal_into(Draft *draft, const Segment *rows, SealOptions options, const Aliases *aliases,
                      SegmentInfo **infos, uint32_t *count, Error *err) {
    options.budget = draft->to.budget;
    size_t with_every_thread = (size_t)rows->row_count * SEAL_BYTES_PER_ROW * pool_threads(draft->to.pool);
    if (rows->row_count > VECTOR_ROWS && with_every_thread < budget_room(options.budget) / 2)
        options.pool = draft->to.pool;
    SegmentFile file;
    name_file(draft, &file);
    TRY(segment_seal(rows, &options, file.path, err));
    /* Reading the footer back also proves that what will be committed can be opened. */
    AUTO(segment_cleanup) Segment *sealed = segment_open(file.path, options.budget, err);
    Naming naming = {rows->generation, aliases, options.sort_by, options.sort_count};
    if (sealed && add_file(draft, file.id, sealed, naming, infos, count, err)) return true;
    discard_file(draft, file.id);
    return false;
}

bool draft_seal(Draft *draft, const Segment *rows, const Spec *spec, const char *time_path, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    const char **sort_by = ARENA_ARRAY(&arena, const char *, spec->sort_count, err);
    TRY(sort_by);
    AUTO(snapshot_cleanup)
    const Snapshot *snapshot = rows->generation && draft->to.catalog ? catalog_snapshot(draft->to.catalog) : NULL;
    const Table *table = snapshot ? snapshot_table(snapshot, draft->commit.table) : NULL;
    const Aliases *aliases = table ? &table->schema->aliases : NULL;
    SealOptions options = {.sort_by = sort_by, .sort_count = spec->sort_count, .time_path = time_path};
    FieldList fields;
    TRY(written_path_fields(rows, aliases, time_path, &arena, &fields, err));
    options.time_path = fields.paths[0];
    for (uint32_t i = 0; i < spec->sort_count; i++) {
        TRY(written_path_fields(rows, aliases, spec->sort_by[i], &arena, &fields, err));
        sort_by[i] = fields.paths[0];
    }
    return seal_into(draft, rows, options, aliases, &draft->commit.segments, &draft->commit.segment_count, err);
}

bool draft_seal_in_order(Draft *draft, const Segment *rows, const char *time_path, Error *err) {
    return seal_into(draft, rows, (SealOptions){.time_path = time_path, .keep_order = true}, NULL,
                     &draft->commit.segments, &draft->commit.segment_count, err);
}

bool draft_seal_rejects(Draft *draft, const Segment *rejects, Error *err) {
    return seal_into(draft, rejects, (SealOptions){.skip_indexes = true}, NULL, &draft->commit.rejects,
                     &draft->commit.rejects_count, err);
}

static bool finish_folder(Draft *draft, Error *err) {
    for (uint32_t i = 0; i < draft->commit.segment_count; i++) {
        char from[PATH_MAX], to[PATH_MAX];
        folder_path(draft, draft->commit.segments[i].id, UNFINISHED_SUFFIX, from);
        folder_path(draft, draft->commit.segments[i].id, "", to);
        TRY(disk_rename(from, to, err));
    }
    return true;
}

static bool commit_to_catalog(Draft *draft, Error *err) {
    Commit commit = draft->commit;
    if (draft->columns.column_count) {
        ASSERT(!commit.column_count);
        commit.column_count = draft->columns.column_count;
        TRY(commit.columns = ARENA_ARRAY(&draft->arena, ColumnChange, commit.column_count, err));
    }
    for (uint32_t i = 0; i < draft->columns.column_count; i++) {
        const SchemaColumn *column = &draft->columns.columns[i];
        commit.columns[i] = (ColumnChange){column->path, column->kinds, column->pinned, draft->origins[i]};
    }
    return catalog_commit(draft->to.catalog, &commit, err);
}

bool draft_commit(Draft *draft, Error *err) {
    return draft->committed = draft->to.catalog ? commit_to_catalog(draft, err) : finish_folder(draft, err);
}

/* What ALTER TABLE has said of a column overrules a stream's spec, which was saved before it. */
static bool is_overruled(const Schema *schema, const Spec *spec, const char *path) {
    const SchemaColumn *column = path ? schema_find(schema, path) : NULL;
    return !path || (spec->source == SOURCE_KAFKA && column && column->altered);
}

static bool merge_pins(const Table *table, const Spec *spec, Arena *arena, RecordOptions *options, Error *err) {
    const Schema *schema = table->schema;
    Schema pinned = {0};
    if (options->pinned_count) {
        TRY(schema_copy(&pinned, schema, arena, err));
        schema = &pinned;
    }
    for (uint32_t i = 0; i < options->pinned_count; i++) {
        const char *path;
        TRY(aliases_resolve(&schema->aliases, options->pinned[i].path, arena, &path, err));
        if (!is_overruled(schema, spec, path)) TRY(column_pin(&pinned, path, options->pinned[i].type, arena, err));
    }
    PinnedColumn *pins = NULL;
    options->pinned_count = 0;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        PinnedColumn pin = {schema->columns[i].path, schema->columns[i].pinned};
        /* A key with a dot that has a column of its own is listed even if unpinned, so that no other pin takes it. */
        if (pin.type.id || strchr(pin.path, '\\')) TRY(ARENA_PUSH(arena, pins, options->pinned_count, pin, err));
    }
    options->pinned = pins;
    return true;
}

static bool check_transforms(const Schema *schema, const RecordOptions *options, Arena *arena, Error *err) {
    for (uint32_t i = 0; schema->overflow_count && i < options->transform_count; i++) {
        const char *sent = options->transforms[i]->column, *path;
        const SchemaColumn *overflow = NULL;
        TRY(aliases_resolve(&schema->aliases, sent, arena, &path, err) &&
            (!path || schema_find_overflow(schema, path, arena, &overflow, err)));
        if (overflow)
            return error_set(err, ERR_CONFLICT,
                             "\"transform.%s\" needs a column, but it would be in the overflow column \"%s\"", sent,
                             overflow->path);
    }
    return true;
}

bool record_options_for(const Table *table, const Spec *spec, Arena *arena, RecordOptions *options, Error *err) {
    *options = spec->record;
    if (!table) return true;
    TRY(written_paths_resolve(options, table->schema, NULL, false, arena, err) &&
        merge_pins(table, spec, arena, options, err) && check_transforms(table->schema, options, arena, err));
    options->table = table->schema;
    if (options->time_path) {
        TRY(aliases_resolve(&table->schema->aliases, options->time_path, arena, &options->time_path, err));
        if (table->time_declared && is_overruled(table->schema, spec, table->schema->time_path))
            options->time_path = table->schema->time_path;
        if (!options->time_path)
            return error_set(err, ERR_CONFLICT, "the time column \"%s\" has been dropped from table \"%s\"",
                             spec->record.time_path, table->name);
    }
    if (options->time_path) return table_check_time_column(table, options->time_path, err);
    options->time_path = table->schema->time_path;
    if (*table->time_zone) TRY(zone_find(bytes_of(table->time_zone), &options->zone, err));
    if (table->time_declared) options->time_column = TIME_COLUMN_DECLARED;
    /* A late guess could turn a column of text into a MIXED one. */
    if (!options->time_path && table->row_count) options->time_column = TIME_COLUMN_NONE;
    return true;
}

static bool has_time_of(const RecordRules *rules, const Table *table) {
    if (!table->schema->time_path || record_rules_options(rules)->time_column == TIME_COLUMN_DECLARED) return true;
    const char *path = record_rules_time_path(rules);
    return !table->time_declared && path && !strcmp(path, table->schema->time_path);
}

bool rules_check_columns(const void *rules, const Table *table, Error *err) {
    return record_rules_suit(rules, table->schema) ||
           error_set(err, ERR_STALE, "the columns of table \"%s\" changed meanwhile", table->name);
}

bool rules_check_current(const void *rules, const Table *table, Error *err) {
    TRY(rules_check_columns(rules, table, err));
    bool current = has_time_of(rules, table);
    for (uint32_t i = 0; current && i < table->schema->column_count; i++) {
        const SchemaColumn *column = &table->schema->columns[i];
        current = !column->pinned.id || type_equal(column->pinned, record_rules_pinned_type(rules, column->path));
    }
    return current ||
           error_set(err, ERR_STALE, "the pinned types or time column of table \"%s\" changed meanwhile", table->name);
}

bool builder_is_full(const Builder *builder, uint32_t max_rows, uint32_t builder_count, const Budget *budget) {
    size_t rows = builder_row_count(builder);
    return rows &&
           (rows >= max_rows || rows_fill_their_share(rows, builder_byte_count(builder), builder_count, budget));
}

bool rows_fill_their_share(size_t rows, size_t bytes, uint32_t builder_count, const Budget *budget) {
    enum { WORTH_SEALING = 8 << 20 };
    if (bytes >= BUILDER_MAX_BYTES - 4 * (size_t)RECORD_MAX_BYTES) return true;
    if (!budget || bytes + rows * SEAL_BYTES_PER_ROW < WORTH_SEALING) return false;
    /* Ingestion gets half the budget, and seals early when others leave it little more than sealing needs. */
    size_t sealing = rows * SEAL_BYTES_PER_ROW;
    return bytes + sealing >= budget->limit / 2 / builder_count ||
           budget_room(budget) < sealing * builder_count + budget->limit / 8;
}
