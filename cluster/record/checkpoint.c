/* A whole snapshot as bytes, so that the records before it can go. */
#include "cluster/record/parts.h"
#include "cluster/table.h"

static void put_entries(Buffer *out, SharedList entries) {
    wire_put_unsigned(out, entries.count);
    for (uint32_t i = 0; i < entries.count; i++) {
        const SegmentEntry *entry = list_at(entries, i);
        put_segment(out, &entry->info);
        wire_put_signed(out, entry->committed_at);
    }
}

static bool take_entries(Decoder *decoder, Table *table, SegmentStore *store,
                         bool (*add)(Table *, SegmentStore *, const SegmentInfo *, int64_t, Error *)) {
    for (uint32_t count = wire_count(&decoder->in); count; count--) {
        SegmentInfo info = take_segment(decoder);
        TRY(add(table, store, &info, wire_signed(&decoder->in), decoder->err));
    }
    return true;
}

static void put_change(Buffer *out, const SchemaChange *change) {
    wire_put_signed(out, change->changed_at);
    wire_put_text(out, change->path);
    wire_put_text(out, change->origin);
    wire_put_text(out, change->record);
    wire_put_text(out, change->old_path);
    wire_put_unsigned(out, change->kind);
    wire_put_type(out, change->before);
    wire_put_type(out, change->after);
}

static bool take_change(Decoder *decoder, Table *table) {
    SchemaChange change = {.changed_at = wire_signed(&decoder->in)};
    change.path = take_text(decoder);
    change.origin = take_text(decoder);
    change.record = take_text(decoder);
    change.old_path = take_text(decoder);
    change.kind = take_small(decoder, CHANGE_KINDS - 1);
    change.before = wire_type(&decoder->in);
    change.after = wire_type(&decoder->in);
    return table_add_change(table, &change, decoder->err);
}

static void put_partition(Buffer *out, const PartitionEntry *partition) {
    wire_put_text(out, partition->topic);
    wire_put_unsigned(out, partition->number);
    wire_put_unsigned(out, partition->retired);
    put_wide(out, partition->topic_id);
    progress_write(out, &partition->progress);
    put_last_record(out, &partition->last);
    wire_put_unsigned(out, partition->lost);
    wire_put_unsigned(out, partition->holder);
    wire_put_unsigned(out, partition->epoch);
}

static PartitionEntry take_partition(Decoder *decoder) {
    PartitionEntry partition = {.topic = take_text(decoder)};
    partition.number = take_small(decoder, INT32_MAX);
    partition.retired = take_flag(decoder);
    partition.topic_id = take_wide(decoder);
    partition.progress = progress_read(&decoder->in);
    partition.last = take_last_record(decoder);
    partition.lost = take_number(decoder);
    partition.holder = take_number(decoder);
    partition.epoch = take_number(decoder);
    return partition;
}

static void put_stream(Buffer *out, const StreamEntry *stream) {
    wire_put_text(out, stream->id);
    wire_put_text(out, stream->spec);
    wire_put_unsigned(out, stream->state);
    wire_put_text(out, stream->reason);
    wire_put_text(out, stream->reset);
    wire_put_text(out, stream->cluster);
    wire_put_unsigned(out, stream->fresh);
    wire_put_unsigned(out, stream->revision);
    wire_put_unsigned(out, stream->lease_epoch);
    wire_put_unsigned(out, stream->epoch_unit);
    wire_put_signed(out, stream->halted_until);
    wire_put_unsigned(out, stream->partition_count);
    for (uint32_t i = 0; i < stream->partition_count; i++) put_partition(out, &stream->partitions[i]);
    wire_put_unsigned(out, stream->gap_count);
    for (uint32_t i = 0; i < stream->gap_count; i++) {
        wire_put_unsigned(out, stream->gaps[i].place);
        wire_put_unsigned(out, stream->gaps[i].acknowledged);
        wire_put_signed(out, stream->gaps[i].first);
        wire_put_signed(out, stream->gaps[i].end);
        wire_put_signed(out, stream->gaps[i].found_at);
    }
}

static bool take_stream(Decoder *decoder, Table *table) {
    StreamEntry stream = {.id = take_text(decoder)};
    stream.spec = take_text(decoder);
    stream.state = take_small(decoder, STREAM_DELETED);
    stream.reason = take_text(decoder);
    stream.reset = take_text(decoder);
    stream.cluster = take_text(decoder);
    stream.fresh = take_flag(decoder);
    stream.revision = take_number(decoder);
    stream.lease_epoch = take_number(decoder);
    stream.epoch_unit = take_small(decoder, UINT32_MAX);
    stream.halted_until = wire_signed(&decoder->in);
    stream.partitions = take_array(decoder, sizeof *stream.partitions, &stream.partition_count);
    for (uint32_t i = 0; i < stream.partition_count; i++) stream.partitions[i] = take_partition(decoder);
    stream.gaps = take_array(decoder, sizeof *stream.gaps, &stream.gap_count);
    decoder->in.failed |= stream.gap_count > (stream.partition_count ? KEPT_GAPS : 0);
    for (uint32_t i = 0; i < stream.gap_count; i++) {
        stream.gaps[i].place = take_small(decoder, stream.partition_count - 1);
        stream.gaps[i].acknowledged = take_flag(decoder);
        stream.gaps[i].first = wire_signed(&decoder->in);
        stream.gaps[i].end = wire_signed(&decoder->in);
        stream.gaps[i].found_at = wire_signed(&decoder->in);
    }
    return table_put_stream(table, &stream, decoder->err);
}

static void put_table(Buffer *out, const Table *table) {
    wire_put_unsigned(out, table->id);
    wire_put_text(out, table->name);
    put_optional(out, table->view);
    wire_put_text(out, table->time_zone);
    schema_write(out, table->schema);
    wire_put_unsigned(out, table->time_declared);
    wire_put_unsigned(out, table->rejected_count);
    put_entries(out, table->segments);
    put_entries(out, table->rejects);
    wire_put_unsigned(out, table->changes.count);
    for (uint32_t i = 0; i < table->changes.count; i++) put_change(out, table_change(table, i));
    wire_put_unsigned(out, table->streams.count);
    for (uint32_t i = 0; i < table->streams.count; i++) put_stream(out, table_stream(table, i));
    wire_put_unsigned(out, table->receipts.count);
    for (uint32_t i = 0; i < table->receipts.count; i++) {
        const LoadReceipt *receipt = list_at(table->receipts, i);
        put_load(out, (KeyedLoad){receipt->key, receipt->stored, receipt->rejected});
    }
}

static bool take_table(Decoder *decoder, Snapshot *snapshot, SegmentStore *store) {
    Error *err = decoder->err;
    uint64_t id = take_number(decoder);
    const char *name = take_text(decoder);
    const char *view = take_optional(decoder);
    Table *table = table_create(id, name, view, take_text(decoder), err);
    TRY(table);
    snapshot->tables[snapshot->table_count++] = table;
    Schema schema = {0};
    TRY(schema_read(&schema, &decoder->in, decoder->arena, err) && table_set_schema(table, &schema, err));
    table->time_declared = take_flag(decoder);
    table->rejected_count = take_number(decoder);
    TRY(take_entries(decoder, table, store, table_add_segment) && table_index_times(table, err));
    TRY(take_entries(decoder, table, store, table_add_rejects));
    for (uint32_t count = wire_count(&decoder->in); count; count--) TRY(take_change(decoder, table));
    for (uint32_t count = wire_count(&decoder->in); count; count--) TRY(take_stream(decoder, table));
    for (uint32_t count = wire_count(&decoder->in); count; count--) {
        KeyedLoad load = take_load(decoder);
        TRY(table_add_receipt(table, &load, err));
    }
    return true;
}

void checkpoint_write(Buffer *out, const Snapshot *snapshot) {
    put_format(out);
    wire_put_unsigned(out, snapshot->table_count);
    wire_put_unsigned(out, snapshot->identity);
    wire_put_unsigned(out, snapshot->epoch);
    for (uint32_t i = 0; i < snapshot->table_count; i++) put_table(out, snapshot->tables[i]);
}

Snapshot *checkpoint_read(Bytes checkpoint, uint64_t version, SegmentStore *store, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    Decoder *decoder = &(Decoder){{checkpoint}, &arena, err};
    TRY(take_format(decoder));
    uint32_t table_count = wire_count(&decoder->in);
    Snapshot *snapshot = snapshot_create(table_count, err);
    TRY(snapshot);
    snapshot->version = version;
    snapshot->identity = take_small(decoder, UINT32_MAX);
    snapshot->epoch = take_number(decoder);
    bool ok = true;
    for (uint32_t i = 0; ok && i < table_count; i++) ok = take_table(decoder, snapshot, store);
    if (ok && decoder_check(decoder)) return snapshot;
    snapshot_release(snapshot);
    return NULL;
}
