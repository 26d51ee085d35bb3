/* A batch on disk, before LZ4: for each column, | u8 has NULLs | a flag for each row, if so | numbers |, and then the
 * text of all columns, row by row. The numbers are the values, the sizes of text, or a wide column's low and then high
 * halves, as | u8 width in bytes | i64 least | each one's distance from it |. The list of batches stays in memory. */
#include "query/exec/spill/spill.h"

#include "base/disk.h"
#include "base/hash.h"
#include "query/exec/kernels.h"

#include <lz4.h>
#include <pthread.h>
#include <unistd.h>

enum {
    LANES = 4, /* A file takes one write at a time, so workers are spread over a few. */
    PAGE = 4 << 10,
    LEAST_EXTENT = 64 << 10,
    MOST_EXTENT = 4 << 20,
    LEAST_BUFFER = 2 << 10,
    MOST_BUFFER = 256 << 10,
    COLUMN_HEAD = 3 + 2 * sizeof(int64_t), /* At most. */
    OVERRUN = sizeof(int64_t),             /* Numbers of any width are moved as whole words. */
    LZ4_HASTE = 8,                         /* Hurries over the columns that do not compress. */
    BATCHES_LEFT_PLAIN = 15,               /* After one that LZ4 did not repay. */
};

struct SpillFile {
    const Execution *execution;
    pthread_mutex_t lock;
    struct {
        int descriptor; /* Open once `size` is not 0. */
        uint64_t size;
    } lanes[LANES];
    SpillStream *streams;
};

typedef struct {
    uint64_t offset;
    uint32_t stored_size, plain_size, checksum;
    uint16_t rows, lane;
} StoredBatch;

struct SpillStream {
    SpillFile *file;
    SpillStream *next, **link;
    const Type *types;
    uint32_t column_count, text_columns;
    size_t row_size; /* Of a row's values and flags in the buffer. */

    /* The buffer: `capacity` values of each column, then as many flags of each, then `text_room` bytes. */
    char *buffer;
    size_t buffer_size, text_size, text_room;
    uint32_t count, capacity;

    /* The unwritten part of a stretch of whole pages that is this stream's alone. */
    uint32_t lane, left_plain;
    uint64_t offset, end, stored_bytes;
    Buffer batches;
    SpillSize size;
};

size_t spill_allowance(const Execution *execution, size_t held) {
    return execution->spill_folder ? held / 2 + budget_room(execution->budget) / 2 : SIZE_MAX;
}

size_t spill_buffer_size(const Execution *execution, size_t held, size_t stream_count) {
    size_t share = spill_allowance(execution, held) / 4 / MAX(stream_count, 1);
    return MIN(MAX(share, (size_t)LEAST_BUFFER), (size_t)MOST_BUFFER);
}

static Budget *budget_of(const SpillStream *stream) { return stream->file->execution->budget; }

static void free_buffer(SpillStream *stream) {
    if (stream->buffer)
        memory_free(budget_of(stream), stream->buffer, stream->row_size * stream->capacity + stream->text_room);
    stream->buffer = NULL;
}

static void free_stream(SpillStream *stream) {
    free_buffer(stream);
    buffer_release(&stream->batches);
    memory_free(budget_of(stream), stream, sizeof *stream);
}

static void close_file(void *object) {
    SpillFile *file = object;
    for (SpillStream *stream = file->streams, *next; stream; stream = next) {
        next = stream->next;
        free_stream(stream);
    }
    for (uint32_t i = 0; i < LANES; i++)
        if (file->lanes[i].size) close(file->lanes[i].descriptor);
}

SpillFile *spill_file_make(const Execution *execution, Arena *arena, Error *err) {
    SpillFile *file = ARENA_ARRAY(arena, SpillFile, 1, err);
    TRY(file);
    *file = (SpillFile){execution, PTHREAD_MUTEX_INITIALIZER};
    return arena_defer(arena, close_file, file, err) ? file : NULL;
}

INLINE size_t buffered_width(Type type) { return type_layout(type) == LAYOUT_WIDE ? sizeof(Int128) : sizeof(int64_t); }

SpillStream *spill_stream_make(SpillFile *file, const Type *types, uint32_t column_count, size_t buffer_size,
                               Error *err) {
    Budget *budget = file->execution->budget;
    SpillStream *stream = memory_alloc(budget, sizeof *stream, err);
    TRY(stream);
    *stream = (SpillStream){file,
                            .link = &file->streams,
                            .types = types,
                            .column_count = column_count,
                            .buffer_size = buffer_size,
                            .batches.budget = budget};
    for (uint32_t i = 0; i < column_count; i++) {
        stream->row_size += buffered_width(types[i]) + 1;
        stream->text_columns += type_layout(types[i]) == LAYOUT_TEXT;
    }
    pthread_mutex_lock(&file->lock);
    stream->next = file->streams;
    if (stream->next) stream->next->link = &stream->next;
    file->streams = stream;
    pthread_mutex_unlock(&file->lock);
    return stream;
}

static const StoredBatch *stored_batches(const SpillStream *stream) { return (const void *)stream->batches.data; }

void spill_drop(SpillStream *stream) {
    if (!stream) return;
    SpillFile *file = stream->file;
    const StoredBatch *batches = stored_batches(stream);
    for (uint32_t i = 0; i < stream->size.batches;) {
        const StoredBatch *first = &batches[i];
        uint64_t end = first->offset;
        while (i < stream->size.batches && batches[i].lane == first->lane && batches[i].offset == end)
            end += batches[i++].stored_size;
        disk_scratch_free(file->lanes[first->lane].descriptor, first->offset, ROUND_UP(end, PAGE) - first->offset);
    }
    pthread_mutex_lock(&file->lock);
    *stream->link = stream->next;
    if (stream->next) stream->next->link = stream->link;
    pthread_mutex_unlock(&file->lock);
    free_stream(stream);
}

SpillSize spill_size(const SpillStream *stream) { return stream ? stream->size : (SpillSize){0}; }

static bool disk_failed(const SpillFile *file, Error *err) {
    error_context(err, "could not spill to \"%s\"", file->execution->spill_folder);
    return error_hint(err, "make room there, choose another folder with --spill, or give the query more memory");
}

static bool take_extent(SpillStream *stream, uint32_t lane, size_t needed, Error *err) {
    SpillFile *file = stream->file;
    uint64_t size = ROUND_UP(MAX(MIN(MAX(stream->stored_bytes, LEAST_EXTENT), MOST_EXTENT), needed), PAGE);
    pthread_mutex_lock(&file->lock);
    bool open = file->lanes[lane].size ||
                disk_scratch_create(file->execution->spill_folder, &file->lanes[lane].descriptor, err);
    if (open) {
        stream->lane = lane;
        stream->offset = file->lanes[lane].size;
        stream->end = file->lanes[lane].size += size;
    }
    pthread_mutex_unlock(&file->lock);
    return open;
}

static bool store_batch(SpillStream *stream, Worker *worker, Bytes stored, size_t plain_size, Error *err) {
    if (stream->offset + stored.size >= stream->end &&
        !take_extent(stream, worker->index % LANES, stored.size + 1, err))
        return disk_failed(stream->file, err);
    if (!disk_scratch_write(stream->file->lanes[stream->lane].descriptor, stream->offset, stored, err))
        return disk_failed(stream->file, err);
    StoredBatch batch = {stream->offset,          (uint32_t)stored.size,
                         (uint32_t)plain_size,    (uint32_t)hash_bytes(stored),
                         (uint16_t)stream->count, (uint16_t)stream->lane};
    buffer_append(&stream->batches, &batch, sizeof batch);
    TRY(buffer_check(&stream->batches, err));
    stream->offset += stored.size;
    stream->stored_bytes += stored.size;
    worker->stats.spilled_bytes += stored.size;
    meter_add_spill(stored.size);
    stream->size.batches++;
    stream->size.rows += stream->count;
    stream->size.bytes +=
        (stream->row_size - stream->column_count + stream->text_columns * sizeof(char *)) * stream->count +
        stream->text_size;
    return true;
}

static char *put_numbers(char *restrict at, const int64_t *values, uint32_t count) {
    uint64_t least = ~(uint64_t)engine_kernels()->greatest(values, -1, count);
    size_t width = DIVIDE_UP(bit_width((uint64_t)engine_kernels()->greatest(values, 0, count) - least), 8);
    *at++ = (char)width;
    store64(at, least);
    at += sizeof least;
    for (uint32_t i = 0; i < count; i++, at += width) store64(at, (uint64_t)values[i] - least);
    return at;
}

static const char *get_numbers(const char *at, int64_t *restrict values, uint32_t count) {
    unsigned width = (uint8_t)*at++;
    uint64_t least = load64(at), mask = low_bits(width * 8);
    at += sizeof least;
    for (uint32_t i = 0; i < count; i++, at += width) values[i] = (int64_t)(least + (load64(at) & mask));
    return at;
}

static char *buffered_flags(const SpillStream *stream) {
    return stream->buffer + (stream->row_size - stream->column_count) * stream->capacity;
}
static char *buffered_text(const SpillStream *stream) { return stream->buffer + stream->row_size * stream->capacity; }

static size_t encode(const SpillStream *stream, char *out) {
    const char *values = stream->buffer, *flags = buffered_flags(stream);
    char *at = out;
    for (uint32_t c = 0; c < stream->column_count; c++, flags += stream->capacity) {
        bool has_nulls = memchr(flags, 1, stream->count);
        size_t width = buffered_width(stream->types[c]);
        *at++ = (char)has_nulls;
        if (has_nulls) at = mempcpy(at, flags, stream->count);
        at = put_numbers(at, (const void *)values, stream->count);
        if (width == sizeof(Int128))
            at = put_numbers(at, (const int64_t *)(const void *)values + stream->capacity, stream->count);
        values += width * stream->capacity;
    }
    return (size_t)((char *)mempcpy(at, buffered_text(stream), stream->text_size) - out);
}

/* Once encoded, the rows leave their buffer free for the compressed form. */
static bool write_buffer(SpillStream *stream, Worker *worker, Error *err) {
    if (!stream->count) return true;
    size_t room =
        (size_t)COLUMN_HEAD * stream->column_count + stream->row_size * stream->count + stream->text_size + OVERRUN;
    if (room > LZ4_MAX_INPUT_SIZE) return error_set(err, ERR_LIMIT, "cannot spill a row of %zu bytes", room);
    char *plain = memory_alloc(budget_of(stream), room, err);
    TRY(plain);
    size_t size = encode(stream, plain), packed = 0;
    if (stream->left_plain) {
        stream->left_plain--;
    } else if (size) {
        size_t worthwhile = MIN(size / 4 * 3, stream->row_size * stream->count + stream->text_size);
        packed = (size_t)LZ4_compress_fast(plain, stream->buffer, (int)size, (int)worthwhile, LZ4_HASTE);
        if (!packed) stream->left_plain = BATCHES_LEFT_PLAIN;
    }
    bool stored =
        store_batch(stream, worker, packed ? (Bytes){stream->buffer, packed} : (Bytes){plain, size}, size, err);
    memory_free(budget_of(stream), plain, room);
    stream->count = 0;
    stream->text_size = 0;
    return stored;
}

bool spill_flush(SpillStream *stream, Worker *worker, Error *err) {
    bool written = write_buffer(stream, worker, err);
    free_buffer(stream);
    return written;
}

/* Divides the buffer between values and text for rows with that much text each. */
static bool make_buffer(SpillStream *stream, size_t usual_text, size_t first_text, Error *err) {
    size_t rows = stream->buffer_size / MAX(stream->row_size + usual_text + usual_text / 4, 1);
    stream->capacity = (uint32_t)MIN(MAX(rows, 1), VECTOR_ROWS);
    size_t fixed = stream->row_size * stream->capacity, rest = stream->buffer_size - MIN(fixed, stream->buffer_size);
    stream->text_room = stream->text_columns ? MAX(MIN(rest, (usual_text + 8) * 4 * stream->capacity), first_text) : 0;
    return (stream->buffer = memory_alloc(budget_of(stream), fixed + stream->text_room, err));
}

/* Some rows of some vectors. */
typedef struct {
    const Vector *columns;
    const uint32_t *rows;
    uint32_t first;
} Piece;

INLINE uint32_t row_at(const Piece *piece, uint32_t i) {
    return piece->rows ? piece->rows[piece->first + i] : piece->first + i;
}
INLINE size_t text_size_at(const Vector *column, uint32_t row) {
    return vector_is_null(column, row) ? 0 : column->texts[row].size;
}

static void measure_text(const SpillStream *stream, const Piece *piece, uint32_t count, size_t *sizes) {
    memset(sizes, 0, sizeof *sizes * count);
    for (uint32_t c = 0; c < stream->column_count; c++)
        if (type_layout(stream->types[c]) == LAYOUT_TEXT)
            for (uint32_t i = 0; i < count; i++) {
                sizes[i] += text_size_at(&piece->columns[c], row_at(piece, i));
                __builtin_prefetch(piece->columns[c].texts[row_at(piece, i)].data);
            }
}

/* `places` say where each row's text goes, and are used up. */
static void buffer_rows(SpillStream *stream, const Piece *piece, uint32_t count, size_t *places) {
    char *values = stream->buffer, *flags = buffered_flags(stream) + stream->count, *text = buffered_text(stream);
    for (uint32_t c = 0; c < stream->column_count; c++, flags += stream->capacity) {
        const Vector *column = &piece->columns[c];
        Layout layout = type_layout(stream->types[c]);
        size_t width = buffered_width(stream->types[c]);
        char *to = values + sizeof(int64_t) * stream->count;
        ASSERT(!column->dictionary);
        if (!column->nulls) memset(flags, 0, count);
        for (uint32_t i = 0; column->nulls && i < count; i++) flags[i] = (char)column->nulls[row_at(piece, i)];
        if (layout == LAYOUT_TEXT) {
            for (uint32_t i = 0; i < count; i++) {
                size_t size = text_size_at(column, row_at(piece, i));
                store64(to + i * sizeof(int64_t), size);
                copy_bytes(text + places[i], column->texts[row_at(piece, i)].data, size);
                places[i] += size;
            }
        } else if (layout == LAYOUT_WIDE) {
            /* The low half counts as signed, so that the high half of a small negative number is 0 too. */
            for (size_t i = 0; i < count; i++) {
                Uint128 wide = (Uint128)column->wides[row_at(piece, (uint32_t)i)];
                store64(to + i * sizeof(int64_t), (uint64_t)wide);
                store64(to + (i + stream->capacity) * sizeof(int64_t),
                        (uint64_t)((wide - (Uint128)(int64_t)wide) >> 64));
            }
        } else if (!piece->rows) {
            memcpy(to, column->integers + piece->first, width * count);
        } else {
            const uint32_t *rows = piece->rows + piece->first;
            for (size_t i = 0; i < count; i++) store64(to + i * sizeof(int64_t), load64(&column->integers[rows[i]]));
        }
        values += width * stream->capacity;
    }
    stream->count += count;
}

/* Gives the stream a buffer with room for the first of the rows, which have that much text. */
static bool make_room(SpillStream *stream, Worker *worker, const size_t *sizes, uint32_t count, Error *err) {
    size_t first = stream->text_columns ? sizes[0] : 0, total = stream->text_size, rows = stream->count + count;
    if (stream->buffer && stream->count < stream->capacity && first <= stream->text_room - stream->text_size)
        return true;
    for (uint32_t i = 0; stream->text_columns && i < count; i++) total += sizes[i];
    TRY(stream->text_columns ? spill_flush(stream, worker, err) : write_buffer(stream, worker, err));
    return stream->buffer || make_buffer(stream, total / rows, first, err);
}

bool spill_append(SpillStream *stream, Worker *worker, const Vector *columns, const uint32_t *rows, uint32_t count,
                  Error *err) {
    size_t sizes[VECTOR_ROWS];
    for (Piece piece = {columns, rows}; piece.first < count;) {
        uint32_t left = MIN(count - piece.first, VECTOR_ROWS);
        if (stream->text_columns) measure_text(stream, &piece, left, sizes);
        for (size_t *size = sizes; left;) {
            TRY(make_room(stream, worker, size, left, err));
            uint32_t taken = MIN(left, stream->capacity - stream->count);
            for (uint32_t i = 0; stream->text_columns && i < taken; i++) {
                size_t own = size[i];
                if (own > stream->text_room - stream->text_size) {
                    taken = i;
                    break;
                }
                size[i] = stream->text_size;
                stream->text_size += own;
            }
            buffer_rows(stream, &piece, taken, size);
            piece.first += taken;
            size += taken;
            left -= taken;
        }
    }
    return true;
}

static bool decode(const SpillStream *stream, char *plain, uint32_t count, Arena *arena, Batch *batch, Error *err) {
    Vector *columns = ARENA_ARRAY(arena, Vector, stream->column_count, err);
    Bytes **texts = ARENA_ARRAY(arena, Bytes *, stream->text_columns, err);
    TRY(columns && texts);
    const char *at = plain;
    for (uint32_t c = 0, found = 0; c < stream->column_count; c++) {
        Vector *column = &columns[c];
        Layout layout = type_layout(stream->types[c]);
        TRY(vector_make(column, stream->types[c], count, arena, err));
        if (*at++) {
            column->nulls = (uint8_t *)plain + (at - plain);
            at += count;
        }
        if (layout == LAYOUT_WIDE) {
            int64_t low[VECTOR_ROWS], high[VECTOR_ROWS];
            at = get_numbers(get_numbers(at, low, count), high, count);
            for (uint32_t i = 0; i < count; i++)
                column->wides[i] = (Int128)(((Uint128)high[i] << 64) + (Uint128)low[i]);
        } else if (layout == LAYOUT_TEXT) {
            int64_t sizes[VECTOR_ROWS];
            at = get_numbers(at, sizes, count);
            for (uint32_t i = 0; i < count; i++) column->texts[i].size = (size_t)sizes[i];
            texts[found++] = column->texts;
        } else {
            at = get_numbers(at, column->integers, count);
        }
    }
    for (uint32_t i = 0; stream->text_columns && i < count; i++)
        for (uint32_t t = 0; t < stream->text_columns; t++) {
            texts[t][i].data = at;
            at += texts[t][i].size;
        }
    *batch = (Batch){columns, stream->column_count, count};
    return true;
}

static bool load_batch(const SpillFile *file, const StoredBatch *batch, char *stored, char *plain, Error *err) {
    if (!disk_scratch_read(file->lanes[batch->lane].descriptor, batch->offset, stored, batch->stored_size, err))
        return error_context(err, "could not read what was spilled to \"%s\"", file->execution->spill_folder);
    return ((uint32_t)hash_bytes((Bytes){stored, batch->stored_size}) == batch->checksum &&
            (stored == plain || LZ4_decompress_safe(stored, plain, (int)batch->stored_size, (int)batch->plain_size) ==
                                    (int)batch->plain_size)) ||
           error_set(err, ERR_IO, "what was spilled to \"%s\" came back changed", file->execution->spill_folder);
}

bool spill_read(const SpillStream *stream, uint32_t number, Arena *arena, Batch *batch, Error *err) {
    ASSERT(number < stream->size.batches);
    const StoredBatch *found = &stored_batches(stream)[number];
    char *plain = arena_alloc(arena, (size_t)found->plain_size + OVERRUN, err);
    TRY(plain && execution_check(stream->file->execution, err));
    char *stored =
        found->stored_size == found->plain_size ? plain : memory_alloc(arena->budget, found->stored_size, err);
    TRY(stored);
    bool loaded = load_batch(stream->file, found, stored, plain, err);
    if (stored != plain) memory_free(arena->budget, stored, found->stored_size);
    return loaded && decode(stream, plain, found->rows, arena, batch, err);
}
