/* A commit as the bytes of one record. */
#include "cluster/record/parts.h"
#include "cluster/table.h"

static void put_segments(Buffer *out, const SegmentInfo *infos, uint32_t count) {
    wire_put_unsigned(out, count);
    for (uint32_t i = 0; i < count; i++) put_segment(out, &infos[i]);
}

static SegmentInfo *take_segments(Decoder *decoder, uint32_t *count) {
    SegmentInfo *infos = take_array(decoder, sizeof *infos, count);
    for (uint32_t i = 0; i < *count; i++) infos[i] = take_segment(decoder);
    return infos;
}

static void put_placement(Buffer *out, const PartitionPlacement *placement) {
    wire_put_unsigned(out, placement->kind);
    wire_put_unsigned(out, placement->place);
    wire_put_text(out, placement->topic);
    wire_put_unsigned(out, placement->number);
    wire_put_unsigned(out, placement->retired);
    put_wide(out, placement->topic_id);
    wire_put_unsigned(out, placement->epoch);
    wire_put_signed(out, placement->offset);
}

static PartitionPlacement take_placement(Decoder *decoder) {
    PartitionPlacement placement = {.kind = take_small(decoder, PLACE_GAP)};
    placement.place = take_small(decoder, INT32_MAX);
    placement.topic = take_text(decoder);
    placement.number = take_small(decoder, INT32_MAX);
    placement.retired = take_flag(decoder);
    placement.topic_id = take_wide(decoder);
    placement.epoch = take_number(decoder);
    placement.offset = wire_signed(&decoder->in);
    return placement;
}

static void put_stream_change(Buffer *out, const StreamChange *change) {
    put_optional(out, change->id);
    if (!change->id) return;
    wire_put_unsigned(out, change->revision);
    put_optional(out, change->spec);
    wire_put_unsigned(out, change->set_state);
    wire_put_unsigned(out, change->state);
    put_optional(out, change->reason);
    put_optional(out, change->reset);
    wire_put_unsigned(out, change->placed);
    wire_put_unsigned(out, change->acknowledge);
    put_optional(out, change->cluster);
    wire_put_unsigned(out, change->epoch_unit);
    wire_put_signed(out, change->halted_until);
    wire_put_unsigned(out, change->placement_count);
    for (uint32_t i = 0; i < change->placement_count; i++) put_placement(out, &change->placements[i]);
    wire_put_unsigned(out, change->advance_count);
    for (uint32_t i = 0; i < change->advance_count; i++) {
        wire_put_unsigned(out, change->advances[i].place);
        wire_put_unsigned(out, change->advances[i].epoch);
        wire_put_signed(out, change->advances[i].from);
        progress_write(out, &change->advances[i].to);
        put_last_record(out, &change->advances[i].last);
    }
    wire_put_unsigned(out, change->lease_count);
    for (uint32_t i = 0; i < change->lease_count; i++) {
        wire_put_unsigned(out, change->leases[i].place);
        wire_put_unsigned(out, change->leases[i].epoch);
        wire_put_unsigned(out, change->leases[i].holder);
    }
    wire_put_unsigned(out, change->recount_count);
    for (uint32_t i = 0; i < change->recount_count; i++) {
        wire_put_unsigned(out, change->recounts[i].place);
        wire_put_unsigned(out, change->recounts[i].replayed);
        progress_write(out, &change->recounts[i].counts);
    }
}

static StreamChange take_stream_change(Decoder *decoder) {
    StreamChange change = {.id = take_optional(decoder)};
    if (!change.id) return change;
    change.revision = take_number(decoder);
    change.spec = take_optional(decoder);
    change.set_state = take_flag(decoder);
    change.state = take_small(decoder, STREAM_DELETED);
    change.reason = take_optional(decoder);
    change.reset = take_optional(decoder);
    change.placed = take_flag(decoder);
    change.acknowledge = take_flag(decoder);
    change.cluster = take_optional(decoder);
    change.epoch_unit = take_small(decoder, UINT32_MAX);
    change.halted_until = wire_signed(&decoder->in);
    change.placements = take_array(decoder, sizeof *change.placements, &change.placement_count);
    for (uint32_t i = 0; i < change.placement_count; i++) change.placements[i] = take_placement(decoder);
    change.advances = take_array(decoder, sizeof *change.advances, &change.advance_count);
    for (uint32_t i = 0; i < change.advance_count; i++) {
        change.advances[i].place = take_small(decoder, INT32_MAX);
        change.advances[i].epoch = take_number(decoder);
        change.advances[i].from = wire_signed(&decoder->in);
        change.advances[i].to = progress_read(&decoder->in);
        change.advances[i].last = take_last_record(decoder);
    }
    change.leases = take_array(decoder, sizeof *change.leases, &change.lease_count);
    for (uint32_t i = 0; i < change.lease_count; i++) {
        change.leases[i].place = take_small(decoder, INT32_MAX);
        change.leases[i].epoch = take_number(decoder);
        change.leases[i].holder = take_number(decoder);
    }
    change.recounts = take_array(decoder, sizeof *change.recounts, &change.recount_count);
    for (uint32_t i = 0; i < change.recount_count; i++) {
        change.recounts[i].place = take_small(decoder, INT32_MAX);
        change.recounts[i].replayed = take_number(decoder);
        change.recounts[i].counts = progress_read(&decoder->in);
    }
    return change;
}

static void put_ids(Buffer *out, const char *const *ids, uint32_t count) {
    wire_put_unsigned(out, count);
    for (uint32_t i = 0; i < count; i++) wire_put_text(out, ids[i]);
}

static const char *const *take_ids(Decoder *decoder, uint32_t *count) {
    const char **ids = (const char **)take_array(decoder, sizeof *ids, count);
    for (uint32_t i = 0; i < *count; i++) ids[i] = take_text(decoder);
    return ids;
}

static void put_alteration(Buffer *out, const TableAlteration *alteration) {
    wire_put_unsigned(out, alteration->action_count);
    if (!alteration->action_count) return;
    for (uint32_t i = 0; i < alteration->action_count; i++) alteration_write(out, &alteration->actions[i]);
    put_ids(out, alteration->replaced, alteration->replaced_count);
    wire_put_unsigned(out, alteration->generation);
    wire_put_text(out, alteration->statement);
}

static bool take_alteration(Decoder *decoder, TableAlteration *alteration) {
    Alteration *actions = take_array(decoder, sizeof *actions, &alteration->action_count);
    if (!alteration->action_count) return true;
    for (uint32_t i = 0; i < alteration->action_count; i++)
        TRY(alteration_read(&actions[i], &decoder->in, decoder->arena, decoder->err));
    alteration->actions = actions;
    alteration->replaced = take_ids(decoder, &alteration->replaced_count);
    alteration->generation = take_small(decoder, UINT32_MAX);
    alteration->statement = take_text(decoder);
    return true;
}

void commit_write(Buffer *out, const Commit *commit) {
    put_format(out);
    put_wide(out, commit->id);
    wire_put_unsigned(out, commit->epoch);
    wire_put_signed(out, commit->time);
    wire_put_unsigned(out, commit->kind);
    wire_put_text(out, commit->table);
    wire_put_unsigned(out, commit->table_id);
    put_optional(out, commit->view);
    wire_put_unsigned(out, commit->column_count);
    for (uint32_t i = 0; i < commit->column_count; i++) {
        wire_put_text(out, commit->columns[i].path);
        kinds_write(out, commit->columns[i].kinds);
        wire_put_type(out, commit->columns[i].pinned);
        wire_put_text(out, commit->columns[i].origin);
        wire_put_text(out, commit->columns[i].record);
    }
    put_alteration(out, &commit->alteration);
    put_optional(out, commit->time_path);
    wire_put_unsigned(out, commit->time_declared);
    wire_put_text(out, commit->time_zone);
    put_segments(out, commit->segments, commit->segment_count);
    put_segments(out, commit->rejects, commit->rejects_count);
    wire_put_unsigned(out, commit->rejected_count);
    put_ids(out, commit->reread_rejects, commit->reread_count);
    wire_put_unsigned(out, commit->load_count);
    for (uint32_t i = 0; i < commit->load_count; i++) put_load(out, commit->loads[i]);
    put_stream_change(out, &commit->stream);
}

bool commit_read(Bytes record, Arena *arena, Commit *commit, Error *err) {
    Decoder *decoder = &(Decoder){{record}, arena, err};
    TRY(take_format(decoder));
    *commit = (Commit){.id = take_wide(decoder)};
    commit->epoch = take_number(decoder);
    commit->time = wire_signed(&decoder->in);
    commit->kind = take_small(decoder, COMMIT_EPOCH);
    commit->table = take_text(decoder);
    commit->table_id = take_number(decoder);
    commit->view = take_optional(decoder);
    commit->columns = take_array(decoder, sizeof *commit->columns, &commit->column_count);
    for (uint32_t i = 0; i < commit->column_count; i++) {
        commit->columns[i].path = take_text(decoder);
        commit->columns[i].kinds = kinds_read(&decoder->in);
        commit->columns[i].pinned = wire_type(&decoder->in);
        commit->columns[i].origin = take_text(decoder);
        commit->columns[i].record = take_text(decoder);
    }
    TRY(take_alteration(decoder, &commit->alteration));
    commit->time_path = take_optional(decoder);
    commit->time_declared = take_flag(decoder);
    commit->time_zone = take_text(decoder);
    commit->segments = take_segments(decoder, &commit->segment_count);
    commit->rejects = take_segments(decoder, &commit->rejects_count);
    commit->rejected_count = take_number(decoder);
    commit->reread_rejects = take_ids(decoder, &commit->reread_count);
    commit->loads = take_array(decoder, sizeof *commit->loads, &commit->load_count);
    for (uint32_t i = 0; i < commit->load_count; i++) commit->loads[i] = take_load(decoder);
    commit->stream = take_stream_change(decoder);
    return decoder_check(decoder);
}
