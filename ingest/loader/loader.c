#include "base/text/json.h"
#include "ingest/loader/state.h"

#include <stdio.h>
#include <sys/stat.h>

static bool list_inputs(Loader *loader, Error *err) {
    const LoadRequest *request = loader->plan.request;
    TRY(loader->inputs = ARENA_ARRAY(&loader->arena, Input, request->input_count, err));
    loader->can_reread = true;
    for (uint32_t i = 0; i < request->input_count; i++) {
        const LoadInput *source = &request->inputs[i];
        Input *input = &loader->inputs[i];
        *input = (Input){.name = source->name ? source->name : source->path, .guard.descriptor = -1};
        if (!input->name) input->name = "the request";
        struct stat status = {.st_mode = S_IFREG, .st_size = (off_t)source->content.size};
        /* Under roots, only the guard may tell whether a file exists. */
        if (source->path && stat(source->path, &status) && !request->roots)
            return error_system(err, "could not open \"%s\"", input->name);
        loader->can_reread &= S_ISREG(status.st_mode);
        loader->progress.bytes_total += input->size = (uint64_t)status.st_size;
    }
    return true;
}

static bool start(Loader *loader, Error *err) {
    const LoadPlan *plan = &loader->plan;
    RecordOptions options;
    TRY(record_options_for(plan->existing, &loader->spec, &loader->arena, &options, err));
    TRY(loader->rules = record_rules_create(&options, plan->to.budget, err));
    TRY(loader->lanes = ARENA_ZEROS(&loader->arena, Lane, pool_threads(plan->to.pool), err));
    return list_inputs(loader, err);
}

Loader *loader_read(const LoadPlan *plan, Error *err) {
    for (bool inspect_whole_files = false;; inspect_whole_files = true) {
        Loader *loader = memory_alloc(NULL, sizeof *loader, err);
        TRY(loader);
        *loader = (Loader){.plan = *plan,
                           .spec = plan->request->spec ? *plan->request->spec : spec_default(),
                           .arena = arena_make(plan->to.budget),
                           .draft = draft_make(&plan->to, plan->table, plan->existing ? plan->existing->id : 0),
                           .inspect_whole_files = inspect_whole_files,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .rejects = rejects_make(plan->to.budget)};
        if (start(loader, err) && lanes_read(loader, err)) return loader;
        if (err->code == ERR_STALE && !loader->can_reread) err->code = ERR_DATA; /* A pipe would give only its rest. */
        bool again = err->code == ERR_STALE && !inspect_whole_files;
        loader_destroy(loader);
        TRY(again);
    }
}

bool loader_sample(Loader *loader, Segment **rows, Segment **rejects, Arena *arena, const char **time_path,
                   Error *err) {
    const char *path = record_rules_time_path(loader->rules);
    if (path) TRY(*time_path = arena_text(arena, bytes_of(path), err));
    if (rows_in(loader->lanes)) TRY(*rows = builder_snapshot(loader->lanes->builder, err));
    return fixed_rows_snapshot(&loader->rejects, rejects, err);
}

void load_put_notes(Buffer *out, const LoadResult *result) {
    for (uint32_t i = 0; i < result->note_count; i++) {
        buffer_text(out, i ? "," : ",\"notes\":[");
        json_put_string(out, bytes_of(result->notes[i]));
    }
    if (result->note_count) buffer_char(out, ']');
}

LoadResult loader_result(const Loader *loader) {
    LoadResult result = loader->result;
    const Commit *commit = &loader->draft.commit;
    result.stored = loader->progress.rows_read;
    result.skipped = loader->skipped;
    result.repeated_keys = loader->repeated_keys;
    result.replaced_bytes = loader->replaced_bytes;
    if (result.replaced_bytes) {
        result.note_count = MIN(result.note_count + 1, (uint32_t)MOST_NOTES);
        snprintf(result.notes[result.note_count - 1], sizeof *result.notes,
                 "replaced %llu byte%s that UTF-8 does not allow", (unsigned long long)result.replaced_bytes,
                 result.replaced_bytes == 1 ? "" : "s");
    }
    result.segment_count = commit->segment_count;
    for (uint32_t i = 0; i < commit->segment_count; i++) result.byte_count += commit->segments[i].byte_count;
    return result;
}

bool loaders_agree(const Loader *a, const Loader *b) {
    const char *a_time = record_rules_time_path(a->rules), *b_time = record_rules_time_path(b->rules);
    return a->draft.commit.table_id == b->draft.commit.table_id &&
           (a_time && b_time ? !strcmp(a_time, b_time) : a_time == b_time) &&
           record_rules_epoch_unit(a->rules) == record_rules_epoch_unit(b->rules);
}

void loader_destroy(Loader *loader) {
    if (!loader) return;
    lanes_release(loader);
    draft_release(&loader->draft);
    fixed_rows_clear(&loader->rejects);
    record_rules_destroy(loader->rules);
    arena_release(&loader->arena);
    memory_free(NULL, loader, sizeof *loader);
}

bool load_to_folder(const LoadRequest *request, const char *folder, Budget *budget, Pool *pool, LoadResult *result,
                    Error *err) {
    TRY(disk_make_folder(folder, err));
    LoadPlan plan = {.to = {.folder = folder, .budget = budget, .pool = pool}, .request = request};
    AUTO(loader_cleanup) Loader *loader = loader_read(&plan, err);
    TRY(loader && loader_commit(loader, NULL, 0, err));
    *result = loader_result(loader);
    return true;
}
