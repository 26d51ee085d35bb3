/* Reading a load's inputs into builders, on as many threads as repay their segments. */
#include "ingest/loader/state.h"
#include "plugins/formats/text/printable.h"

#include <stdio.h>

enum {
    ROWS_BETWEEN_CHECKS = 32768,
    /* Each thread leaves a segment of its own, so one joins in only for this much work. */
    ROWS_PER_THREAD = 200000,
    BYTES_PER_THREAD = 64 << 20,
};

static bool keep_misfit(void *context, const Misfit *misfit, Error *err) {
    Loader *loader = context;
    Reject reject = {loader->plan.table, loader->plan.ingestion, misfit->origin,    -1,           -1,
                     misfit->reason,     misfit->record,         loader->spec.json, misfit->cells};
    pthread_mutex_lock(&loader->lock);
    if (!loader->result.rejected++)
        snprintf(loader->result.first_reject, sizeof loader->result.first_reject, "%s: %s", misfit->origin,
                 misfit->reason);
    bool ok = rejects_are_full(&loader->rejects) || rejects_add(&loader->rejects, &reject, err);
    pthread_mutex_unlock(&loader->lock);
    return ok;
}

static FileReader *open_reader(Loader *loader, Input *input, Error *err) {
    const LoadRequest *request = loader->plan.request;
    const LoadInput *source = &request->inputs[input - loader->inputs];
    FileOptions options = {.name = input->name,
                           .format = loader->spec.format,
                           .delimiter = loader->spec.delimiter,
                           .decimal_mark = loader->spec.decimal_mark,
                           .date_order = loader->spec.date_order,
                           .replaces_bad_text = loader->spec.replaces_bad_text,
                           .inspect_whole_file = loader->inspect_whole_files,
                           .reject = loader->plan.to.catalog ? keep_misfit : NULL,
                           .context = loader,
                           .budget = loader->plan.to.budget};
    if (!source->path) return file_reader_open_bytes(source->content, &options, err);
    if (!request->roots) return file_reader_open(source->path, &options, err);
    TRY(file_roots_open(request->roots, source->path, &input->guard, err));
    return file_reader_open(input->guard.path, &options, err);
}

static void close_input(Input *input) {
    file_reader_close(input->reader);
    input->reader = NULL;
    guarded_file_close(&input->guard);
}

static void count_bytes(Loader *loader, Input *input, uint64_t bytes_read) {
    bytes_read = MAX(MIN(bytes_read, input->size), input->bytes_read);
    loader->progress.bytes_read += bytes_read - input->bytes_read;
    input->bytes_read = bytes_read;
}

static void leave_input(Loader *loader, Input *input) {
    input->drained = true;
    if (--input->users) return;
    count_bytes(loader, input, input->size);
    close_input(input);
}

/* A file of its own if one is left, since decompressing one takes a lock; else the one with most left to read. */
static Input *choose_input(Loader *loader) {
    if (loader->next_input < loader->plan.request->input_count) return &loader->inputs[loader->next_input++];
    Input *best = NULL;
    for (uint32_t i = 0; i < loader->lane_count; i++) {
        Input *input = loader->lanes[i].input;
        if (input && input->reader && !input->drained &&
            (!best || input->size - input->bytes_read > best->size - best->bytes_read))
            best = input;
    }
    return best;
}

static void add_note(LoadResult *result, const Input *input) {
    const char *note = file_reader_note(input->reader);
    if (!note || result->note_count == MOST_NOTES) return;
    for (uint32_t i = 0; i < result->note_count; i++)
        if (strstr(result->notes[i], note)) return;
    char *text = result->notes[result->note_count++];
    snprintf(text, sizeof *result->notes, "%.150s: %s", input->name, note);
    make_printable(text);
}

static bool change_input(Loader *loader, Lane *lane, Error *err) {
    pthread_mutex_lock(&loader->lock);
    if (lane->input) leave_input(loader, lane->input);
    Input *input = lane->input = choose_input(loader);
    bool first_user = input && !input->users++;
    pthread_mutex_unlock(&loader->lock);
    if (!first_user) return true;
    FileReader *reader = open_reader(loader, input, err);
    pthread_mutex_lock(&loader->lock);
    input->reader = reader;
    if (reader) add_note(&loader->result, input);
    pthread_mutex_unlock(&loader->lock);
    return reader != NULL;
}

static bool next_piece(Loader *loader, Lane *lane, Error *err) {
    if (!lane->piece) TRY(lane->piece = piece_create(loader->plan.to.budget, err));
    for (bool found = false;;) {
        if (lane->input) TRY(file_reader_next(lane->input->reader, lane->piece, &found, err));
        if (found) return true;
        TRY(change_input(loader, lane, err));
        if ((lane->finished = !lane->input)) return true;
    }
}

static bool report(Loader *loader, Input *input, uint64_t rows_read, uint64_t rows_sealed, Error *err) {
    const LoadRequest *request = loader->plan.request;
    pthread_mutex_lock(&loader->lock);
    if (input) count_bytes(loader, input, file_reader_progress(input->reader));
    loader->progress.rows_read += rows_read;
    loader->progress.rows_sealed += rows_sealed;
    bool wanted = !request->progress || request->progress(request->context, &loader->progress);
    pthread_mutex_unlock(&loader->lock);
    return wanted || error_set(err, ERR_CANCELLED, "the load was cancelled");
}

static void drop_builder(Lane *lane) {
    record_writer_destroy(lane->writer);
    builder_destroy(lane->builder);
    lane->writer = NULL;
    lane->builder = NULL;
}

static bool observe_lane(Loader *loader, Lane *lane, Error *err) {
    if (!rows_in(lane)) return true;
    AUTO(segment_cleanup) Segment *rows = builder_snapshot(lane->builder, err);
    return rows && draft_observe(&loader->draft, rows, lane->input->name, err);
}

static bool seal_lane(Loader *loader, Lane *lane, Error *err) {
    if (!rows_in(lane)) return true;
    AUTO(segment_cleanup) Segment *rows = builder_snapshot(lane->builder, err);
    TRY(rows);
    loader->repeated_keys += builder_repeated_keys(lane->builder);
    drop_builder(lane);
    TRY(draft_seal(&loader->draft, rows, &loader->spec, record_rules_time_path(loader->rules), err));
    return report(loader, NULL, 0, rows->row_count, err);
}

static bool is_full(const Loader *loader, const Lane *lane) {
    return lane->builder &&
           builder_is_full(lane->builder, loader->spec.max_rows, loader->lane_count, loader->plan.to.budget);
}

static bool make_room(Loader *loader, Lane *lane, Error *err) {
    Budget *budget = loader->plan.to.budget;
    if (is_full(loader, lane)) TRY(observe_lane(loader, lane, err) && seal_lane(loader, lane, err));
    return lane->builder || ((lane->builder = builder_create(budget, err)) &&
                             (lane->writer = record_writer_create(loader->rules, lane->builder, budget, err)));
}

static bool decode(Loader *loader, Lane *lane, uint32_t most, Error *err) {
    TRY(make_room(loader, lane, err));
    uint32_t before = rows_in(lane);
    uint64_t skipped_before = record_writer_skipped(lane->writer);
    TRY(piece_decode(lane->piece, lane->writer, MIN(loader->spec.max_rows - before, most), err));
    loader->skipped += record_writer_skipped(lane->writer) - skipped_before;
    return report(loader, lane->input, rows_in(lane) - before, 0, err);
}

static bool read_piece(Loader *loader, Lane *lane, Error *err) {
    TRY(next_piece(loader, lane, err));
    if (lane->finished) return true;
    loader->replaced_bytes += piece_replaced_bytes(lane->piece);
    while (!piece_is_done(lane->piece) && !loader->failed) TRY(decode(loader, lane, ROWS_BETWEEN_CHECKS, err));
    return observe_lane(loader, lane, err);
}

static bool read_task(void *context, uint32_t worker, size_t task, Error *err) {
    Loader *loader = context;
    Lane *lane = &loader->lanes[task];
    while (!lane->finished && !loader->failed) {
        if (read_piece(loader, lane, err)) continue;
        loader->failed = true;
        return false;
    }
    return true;
}

/* Judged by what the first lane has read so far. */
static uint32_t useful_lanes(const Loader *loader) {
    const LoadProgress *progress = &loader->progress;
    const Lane *first = &loader->lanes[0];
    double growth = progress->bytes_read ? (double)progress->bytes_total / (double)progress->bytes_read : 1;
    double rows = (double)progress->rows_read * growth;
    double bytes = rows_in(first) ? (double)builder_byte_count(first->builder) / rows_in(first) * rows : 0;
    double lanes = MAX(rows / MIN(ROWS_PER_THREAD, loader->spec.max_rows), bytes / BYTES_PER_THREAD);
    uint32_t most = pool_threads(loader->plan.to.pool);
    most = (uint32_t)MIN(most, budget_room(loader->plan.to.budget) / BYTES_PER_THREAD);
    return (uint32_t)MAX(MIN(lanes, most), 1);
}

static bool read_sample(Loader *loader, Lane *lane, Error *err) {
    loader->spec.max_rows = SEGMENT_MAX_ROWS;
    for (uint64_t read = 0; read < loader->plan.sample_records && !is_full(loader, lane);) {
        if (!lane->piece || piece_is_done(lane->piece)) TRY(next_piece(loader, lane, err));
        if (lane->finished) break;
        TRY(decode(loader, lane, loader->plan.sample_records - (uint32_t)read, err));
        read = loader->progress.rows_read + loader->result.rejected + loader->skipped;
    }
    return true;
}

static bool read_feed(Loader *loader, Lane *lane, Error *err) {
    const LoadFeed *feed = loader->plan.feed;
    loader->draft.commit.reread_rejects = feed->files;
    loader->draft.commit.reread_count = feed->file_count;
    lane->input = loader->inputs;
    for (bool found = true; found;) {
        TRY(make_room(loader, lane, err));
        uint32_t before = rows_in(lane);
        uint64_t skipped_before = record_writer_skipped(lane->writer);
        TRY(feed->write(feed->context, loader, lane->writer, lane->builder, &found, err));
        loader->skipped += record_writer_skipped(lane->writer) - skipped_before;
        loader->progress.rows_read += rows_in(lane) - before;
    }
    return observe_lane(loader, lane, err);
}

bool lanes_read(Loader *loader, Error *err) {
    loader->lane_count = 1;
    if (loader->plan.feed) return read_feed(loader, loader->lanes, err);
    if (loader->plan.sample_records) return read_sample(loader, loader->lanes, err);
    do {
        TRY(read_piece(loader, &loader->lanes[0], err));
        if (loader->lanes[0].finished) return true;
    } while ((loader->lane_count = useful_lanes(loader)) == 1);
    return pool_run(loader->plan.to.pool, loader->lane_count, read_task, loader, err);
}

static bool seal_task(void *context, uint32_t worker, size_t task, Error *err) {
    Loader *loader = context;
    return seal_lane(loader, &loader->lanes[task], err);
}

bool lanes_seal(Loader *loader, Error *err) {
    /* A pool thread that ends early helps the others, and this one cannot, so it takes the most rows. */
    for (Lane *lane = loader->lanes + 1; lane < loader->lanes + loader->lane_count; lane++) {
        if (rows_in(lane) <= rows_in(&loader->lanes[0])) continue;
        Lane largest = *lane;
        *lane = loader->lanes[0];
        loader->lanes[0] = largest;
    }
    return pool_run(loader->plan.to.pool, loader->lane_count, seal_task, loader, err);
}

void lanes_release(Loader *loader) {
    for (uint32_t i = 0; i < loader->lane_count; i++) {
        drop_builder(&loader->lanes[i]);
        piece_destroy(loader->lanes[i].piece);
    }
    for (uint32_t i = 0; i < loader->next_input; i++) close_input(&loader->inputs[i]);
}
