/* Where each row's frame starts and ends. */
#include "base/time/time_text.h"
#include "query/exec/expression/comparison.h"
#include "query/exec/window/chunk.h"

/* An edge's operand, as integers in the order of the rows. */
typedef struct {
    Vector values;
    const int64_t *narrow;
    int64_t flip;
} Line;

INLINE Int128 line_at(const Line *line, uint32_t row) {
    return line->narrow ? line->narrow[row] ^ line->flip : line->values.wides[row] ^ line->flip;
}

static bool read_line(const Chunk *chunk, const WindowFrame *frame, uint32_t operand, Line *line) {
    *line = (Line){.flip = frame->descending ? -1 : 0};
    TRY(chunk_read(chunk, window_operand(chunk->plan, operand), &line->values));
    Layout layout = type_layout(line->values.type);
    int64_t *space = ARENA_ARRAY(chunk->arena, int64_t, layout == LAYOUT_REAL ? chunk->count : 0, chunk->err);
    TRY(space);
    if (layout != LAYOUT_WIDE) line->narrow = ordered_integers(&line->values, chunk->count, space);
    return true;
}

/* The edge moves on from the row before. It may also move back: a month before the 31st is no later than a month
 * before the 30th. */
static bool find_value_edges(const Chunk *chunk, const WindowFrame *frame, FrameEdge edge, bool is_end, uint32_t *out) {
    Line positions, limits;
    TRY(read_line(chunk, frame, edge.position, &positions) && read_line(chunk, frame, edge.limit, &limits));
    for (uint32_t row = chunk->first; row < chunk->count;) {
        uint32_t low = chunk->starts[row], end = chunk->ends[row], high = end;
        if (vector_is_null(&positions.values, low)) low = peers_end(chunk, low);
        if (vector_is_null(&positions.values, end - 1)) high = peers_start(chunk, end - 1);
        for (uint32_t at = low; row < end; row++) {
            if (row < low || row >= high) {
                out[row] = is_end ? peers_end(chunk, row) : peers_start(chunk, row);
                continue;
            }
            Int128 last_before = line_at(&limits, row) + edge.steps - !is_end;
            while (at < high && line_at(&positions, at) <= last_before) at++;
            while (at > low && line_at(&positions, at - 1) > last_before) at--;
            out[row] = at;
        }
    }
    return true;
}

static bool find_edges(const Chunk *chunk, const WindowFrame *frame, bool is_end, uint32_t **found) {
    FrameEdge edge = is_end ? frame->end : frame->start;
    const uint32_t *starts = chunk->starts, *ends = chunk->ends, *groups = chunk->groups;
    *found = is_end ? chunk->ends : chunk->starts;
    if (edge.kind == EDGE_UNBOUNDED) return true;
    uint32_t count = chunk->count, *out = *found = ARENA_ARRAY(chunk->arena, uint32_t, count, chunk->err);
    TRY(out);
    if (edge.kind == EDGE_VALUE) return find_value_edges(chunk, frame, edge, is_end, out);
    ASSERT(edge.kind == EDGE_ROWS || groups);
    int64_t steps = edge.steps + is_end, group_count = edge.kind == EDGE_GROUPS ? groups[count - 1] + 1 : 0;
    for (uint32_t i = chunk->first; i < count; i++) {
        int64_t row =
            edge.kind == EDGE_ROWS ? i + steps : chunk->group_starts[MIN(MAX(groups[i] + steps, 0), group_count)];
        out[i] = (uint32_t)MIN(MAX(row, (int64_t)starts[i]), (int64_t)ends[i]);
    }
    return true;
}

bool frame_edges(const Chunk *chunk, const WindowFrame *frame, Ranges *edges) {
    return find_edges(chunk, frame, false, &edges->starts) && find_edges(chunk, frame, true, &edges->ends);
}

uint32_t frame_settled(const Chunk *chunk, Ranges edges) {
    uint32_t row = MAX(chunk->first, last_partition(chunk));
    while (row < chunk->count && edges.ends[row] < chunk->count) row++;
    return row;
}

uint32_t open_frame_settled(const Chunk *chunk, const WindowFrame *frame, Ranges edges, uint32_t horizon) {
    uint32_t row = MAX(chunk->first, last_partition(chunk));
    if (frame->start.kind == EDGE_UNBOUNDED && frame->exclusion < EXCLUDE_GROUP) return MAX(row, horizon);
    while (row < horizon && edges.starts[row] <= horizon &&
           (frame->exclusion < EXCLUDE_GROUP || peers_end(chunk, row) <= horizon))
        row++;
    return row;
}

/* Months, and days where the clocks change, move an edge back by less than two days. */
static bool allow_for_calendar(const Chunk *chunk, const WindowFrame *frame, FrameEdge edge, uint32_t row,
                               uint32_t *needed) {
    const int64_t day = INT64_C(86400) * 1000000;
    if (edge.kind != EDGE_VALUE || window_operand(chunk->plan, edge.limit)->type.id != TYPE_TIMESTAMP) return true;
    Line positions, limits;
    TRY(read_line(chunk, frame, edge.position, &positions) && read_line(chunk, frame, edge.limit, &limits));
    Int128 limit = line_at(&limits, row), distance = limit - line_at(&positions, row);
    if (vector_is_null(&positions.values, row) || (distance > -day / 2 && distance < day / 2)) return true;
    while (*needed > chunk->starts[row] && !vector_is_null(&positions.values, *needed - 1) &&
           line_at(&positions, *needed - 1) >= limit - 2 * day)
        --*needed;
    return true;
}

bool frame_needs(const Chunk *chunk, const WindowFrame *frame, Ranges edges, uint32_t row, uint32_t *needed) {
    bool is_bounded = frame->start.kind != EDGE_UNBOUNDED;
    *needed = MIN(edges.ends[row], is_bounded ? edges.starts[row] : row);
    if (!is_bounded && frame->exclusion >= EXCLUDE_GROUP) *needed = MIN(*needed, peers_start(chunk, row));
    return allow_for_calendar(chunk, frame, frame->start, row, needed) &&
           allow_for_calendar(chunk, frame, frame->end, row, needed);
}

static void cut_frame(const Chunk *chunk, FrameExclusion exclusion, uint32_t row, Frames *frames) {
    Ranges *pieces = frames->pieces, *after = &pieces[frames->piece_count - 1];
    uint32_t at = frames->count, start = pieces->starts[at], end = pieces->ends[at];
    bool by_peers = exclusion != EXCLUDE_CURRENT_ROW;
    pieces->ends[at] = MAX(start, MIN(end, by_peers ? peers_start(chunk, row) : row));
    after->starts[at] = MIN(end, MAX(start, by_peers ? peers_end(chunk, row) : row + 1));
    after->ends[at] = end;
    if (exclusion != EXCLUDE_TIES) return;
    pieces[1].starts[at] = row;
    pieces[1].ends[at] = row + (row >= start && row < end);
}

static void list_frames(const Chunk *chunk, FrameExclusion exclusion, Ranges edges, Frames *frames) {
    Ranges whole = frames->pieces[0];
    for (uint32_t row = chunk->first, last_start = 0, last_end = 0; row < chunk->end; row++) {
        uint32_t start = edges.starts[row], end = MAX(start, edges.ends[row]);
        bool is_new = row == chunk->first || row == chunk->starts[row] || start != last_start || end != last_end;
        whole.starts[frames->count] = last_start = start;
        whole.ends[frames->count] = last_end = end;
        if (exclusion) cut_frame(chunk, exclusion, row, frames);
        frames->count += is_new || exclusion;
        frames->of_rows[row - chunk->first] = frames->count - 1;
    }
}

static void list_partitions(const Chunk *chunk, Frames *frames) {
    for (uint32_t row = chunk->first; row < chunk->end; row = chunk->ends[row]) {
        uint32_t frame = frames->count++, *of_rows = frames->of_rows + (row - chunk->first);
        frames->pieces->starts[frame] = chunk->starts[row];
        frames->pieces->ends[frame] = chunk->ends[row];
        for (size_t i = 0, count = MIN(chunk->ends[row], chunk->end) - row; i < count; i++) of_rows[i] = frame;
    }
}

bool frames_make(const Chunk *chunk, const WindowFrame *frame, Ranges edges, Frames *frames) {
    size_t rows = chunk->end - chunk->first;
    *frames = (Frames){.piece_count = !frame->exclusion ? 1 : frame->exclusion == EXCLUDE_TIES ? 3 : 2};
    uint32_t *space = ARENA_ARRAY(chunk->arena, uint32_t, rows * (1 + 2 * frames->piece_count), chunk->err);
    TRY(frames->of_rows = space);
    for (size_t i = 0; i < frames->piece_count; i++)
        frames->pieces[i] = (Ranges){space + rows * (1 + 2 * i), space + rows * (2 + 2 * i)};
    if (frame_is_partition(frame))
        list_partitions(chunk, frames);
    else
        list_frames(chunk, frame->exclusion, edges, frames);
    if (frame->start.kind == EDGE_UNBOUNDED && continues(chunk, chunk->first))
        frames->reaching_back = space[MIN(chunk->ends[0], chunk->end) - 1 - chunk->first] + 1;
    return true;
}
