#include "plugins/formats/record/held.h"

#include "plugins/formats/text/printable.h"
#include "plugins/formats/text/scan.h"

/* Enough for a full run of usual messages, and little enough to stay in the cache. A wide table needs longer runs. */
enum { HELD_BYTES = 256 << 10, BYTES_PER_COLUMN = 1 << 10, MOST_HELD_BYTES = 2 << 20 };

static bool start_holding(RecordWriter *writer, Error *err) {
    HeldRecords *held = ARENA_NEW(&writer->arena, HeldRecords, err);
    TRY(held);
    held->run.writer = writer;
    held->texts.budget = writer->arena.budget;
    TRY(buffer_release_with(&held->texts, &writer->arena, err));
    writer->held = held;
    return true;
}

bool record_writer_flush(RecordWriter *writer, Error *err) {
    HeldRecords *held = writer->held;
    if (!held || (!held->failure.code && run_flush(&held->run, err))) return true;
    if (!held->failure.code) held->failure = *err;
    *err = held->failure;
    return false;
}

bool record_writer_owes_news(const RecordWriter *writer) {
    return writer->transformer && writer->held && writer->held->run.row_count;
}

bool held_take(RecordWriter *writer, Bytes *record, Error *err) {
    if (record->size > RECORD_MAX_BYTES)
        return error_set(err, ERR_LIMIT, "the record is longer than the limit of %d MiB", RECORD_MAX_BYTES >> 20);
    if (UNLIKELY(!writer->held)) TRY(start_holding(writer, err));
    RecordRun *run = &writer->held->run;
    Buffer *texts = &writer->held->texts;
    size_t size = record->size + TEXT_PADDING;
    size_t wanted = MIN(MAX((size_t)run->column_count * BYTES_PER_COLUMN, HELD_BYTES), MOST_HELD_BYTES);
    if (run_is_full(run) || size > texts->capacity - texts->size) TRY(record_writer_flush(writer, err));
    if (!run->row_count) {
        buffer_clear(texts);
        buffer_reserve(texts, MAX(size, wanted));
        TRY(buffer_check(texts, err));
    }
    char *copy = texts->data + texts->size;
    copy_bytes(copy, record->data, record->size);
    memset(copy + record->size, 0, TEXT_PADDING);
    texts->size += record->size; /* The next copy may take the padding's place, which only decoding needs. */
    record->data = copy;
    return true;
}

RecordOutcome held_outcome(RecordWriter *writer, bool is_put, Error *err) {
    if (is_put && builder_changed_field(writer->builder, 0)) return RECORD_CHANGES_SCHEMA;
    if (is_put) {
        builder_end_row(writer->builder);
        return RECORD_STORED;
    }
    builder_cancel_row(writer->builder);
    if (writer->filtered) {
        writer->filtered = false;
        return RECORD_SKIPPED;
    }
    make_printable(err->message);
    return err->code == ERR_MEMORY || (writer->held && writer->held->failure.code) ? RECORD_FAILED : RECORD_REJECTED;
}

RecordOutcome held_write_tape(RecordWriter *writer, const Tape *tape, Bytes record, Error *err) {
    RecordRun *run = &writer->held->run;
    if (tape->nodes->shape != NODE_OBJECT)
        return held_outcome(writer, error_set(err, ERR_DATA, "the record is a single value, with no fields"), err);
    if (run_begin_record(run, record) &&
        run_end_record(run, tape_add_members(run, tape, err) && tape_add_members(run, writer->added_fields, err)))
        return RECORD_STORED;
    bool is_put = record_writer_flush(writer, err) && tape_put_members(writer, tape, err) &&
                  tape_put_members(writer, writer->added_fields, err) && writer_check_row(writer, err);
    return held_outcome(writer, is_put, err);
}
