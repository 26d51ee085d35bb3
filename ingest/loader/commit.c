/* The end of a load: checks the spec against the rows, and commits them with their rejects. */
#include "base/text/ascii.h"
#include "ingest/loader/state.h"
#include "ingest/written_path.h"
#include "plugins/formats/text/printable.h"

#include <stdio.h>

static bool seal_rejects(Loader *loader, Error *err) {
    AUTO(segment_cleanup) Segment *rejects = NULL;
    TRY(fixed_rows_snapshot(&loader->rejects, &rejects, err));
    fixed_rows_clear(&loader->rejects);
    return !rejects || draft_seal_rejects(&loader->draft, rejects, err);
}

bool loader_keep_reject(Loader *loader, const Reject *reject, Error *err) {
    loader->result.rejected++;
    return rejects_add(&loader->rejects, reject, err) &&
           (!rejects_are_full(&loader->rejects) || seal_rejects(loader, err));
}

/* A name in the spec that no row has may be for later rows, unless it is a column's in another letter case. */
static bool check_letter_case(const Schema *columns, const char *path, const char *key, Error *err) {
    for (uint32_t i = 0; i < columns->column_count; i++) {
        if (!ascii_is_word(bytes_of(columns->columns[i].name), path)) continue;
        error_set(err, ERR_INVALID, "no row has the column \"%s\" that \"%s\" in the spec names", path, key);
        return error_hint(err, "did you mean \"%s\"? Letter case counts", columns->columns[i].name);
    }
    return true;
}

/* A misspelt name would otherwise leave the rows unsorted, unconverted or with what was to be left out. */
static bool check_names(Loader *loader, const Schema *table, Error *err) {
    const Schema *columns = &loader->draft.columns;
    const RecordOptions *record = &loader->spec.record;
    for (const PinnedColumn *pin = record->pinned; pin != record->pinned + record->pinned_count; pin++)
        if (!written_path_find(columns, pin->path) && !written_path_find(table, pin->path))
            TRY(check_letter_case(columns, pin->path, "columns", err));
    for (uint32_t i = 0; i < record->excluded_count; i++)
        if (!record_rules_met_excluded(loader->rules, i))
            TRY(check_letter_case(columns, record->excluded[i], "exclude", err));
    for (uint32_t i = 0; loader->progress.rows_read && i < loader->spec.sort_count; i++) {
        const char *path = loader->spec.sort_by[i];
        const char *column = path;
        if (table) TRY(aliases_resolve(&table->aliases, path, &loader->arena, &column, err));
        if (!column || written_path_find(columns, path) || written_path_find(table, column)) continue;
        Suggestion suggestion = {.word = bytes_of(path)};
        for (uint32_t c = 0; c < columns->column_count; c++)
            suggestion_offer(&suggestion, bytes_of(columns->columns[c].path));
        error_set(err, ERR_INVALID, "no row has the column \"%s\" that \"segments.sort_by\" in the spec names", path);
        return error_suggest(err, &suggestion);
    }
    return true;
}

static bool declare(Loader *loader, Error *err) {
    /* A spec that fits no row is likely wrong, and must not stand in the way of the right one. */
    if (loader->result.rejected && !loader->progress.rows_read) return true;
    Draft *draft = &loader->draft;
    const Schema *table = loader->plan.existing ? loader->plan.existing->schema : NULL;
    RecordOptions declared = loader->spec.record;
    return check_names(loader, table, err) &&
           written_paths_resolve(&declared, table, &draft->columns, false, &loader->arena, err) &&
           draft_declare(draft, &declared, "the spec", err);
}

static bool note_overflow(Loader *loader, Error *err) {
    const Schema *columns = &loader->draft.columns;
    LoadResult *result = &loader->result;
    for (uint32_t i = 0; columns->overflow_count && i < columns->column_count && result->note_count < MOST_NOTES; i++) {
        if (!path_is_overflow(columns->columns[i].path)) continue;
        const char *warning = overflow_warning(columns->columns[i].path, &loader->arena, err);
        TRY(warning);
        snprintf(result->notes[result->note_count], sizeof *result->notes, "%s", warning);
        make_printable(result->notes[result->note_count++]);
    }
    return true;
}

bool loader_commit(Loader *loader, KeyedLoad *loads, uint32_t load_count, Error *err) {
    Draft *draft = &loader->draft;
    const char *time_path = record_rules_time_path(loader->rules);
    if (time_path) draft->commit.time_path = written_path_find(&draft->columns, time_path);
    TRY(declare(loader, err));
    TRY(lanes_seal(loader, err));
    TRY(seal_rejects(loader, err));
    draft->commit.rejected_count = loader->result.rejected;
    draft->commit.check = loader->can_reread ? rules_check_current : rules_check_columns;
    draft->commit.check_context = loader->rules;
    draft->commit.loads = loads;
    draft->commit.load_count = load_count;
    TRY(note_overflow(loader, err));
    if (draft_commit(draft, err)) return true;
    if (err->code == ERR_STALE && !loader->can_reread) err->code = ERR_CONFLICT;
    return false;
}
