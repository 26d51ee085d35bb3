/* ingest/loader/state.h: what the parts of a loader share. */
#pragma once
#include "ingest/file_roots.h"
#include "ingest/loader.h"

typedef struct {
    const char *name;
    uint64_t size, bytes_read;
    GuardedFile guard;
    FileReader *reader;
    uint32_t users; /* Lanes that hold a piece of it, or are about to. */
    bool drained;
} Input;

/* One thread's share of the work. */
typedef struct {
    Input *input;
    Piece *piece;
    Builder *builder;
    RecordWriter *writer;
    bool finished;
} Lane;

struct Loader {
    LoadPlan plan;
    Spec spec;
    Arena arena;
    RecordRules *rules;
    Draft draft;
    bool inspect_whole_files, can_reread;
    Input *inputs;
    Lane *lanes;
    uint32_t lane_count;
    _Atomic bool failed;
    _Atomic uint64_t replaced_bytes;
    _Atomic uint64_t repeated_keys; /* In the builders that are sealed. */
    _Atomic uint64_t skipped;

    pthread_mutex_t lock; /* Guards the rest, and the inputs. */
    uint32_t next_input;
    LoadProgress progress;
    FixedRows rejects;
    LoadResult result;
};

/* The lanes share out the inputs, and seal the builders that fill up. */
MUST_USE bool lanes_read(Loader *loader, Error *err);
/* Seals the rest. */
MUST_USE bool lanes_seal(Loader *loader, Error *err);
void lanes_release(Loader *loader);
INLINE uint32_t rows_in(const Lane *lane) { return lane->builder ? builder_row_count(lane->builder) : 0; }
