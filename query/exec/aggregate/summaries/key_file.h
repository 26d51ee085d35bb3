/* query/exec/aggregate/summaries/key_file.h: the keys of one tally that outgrows memory. They lie on disk as they do in
 * its summary, so the file is mapped in the summary's place. Selection only reads it through, a few times. */
#pragma once
#include "query/exec/aggregate/accumulator.h"

typedef struct KeyFile KeyFile;

/* Whether to start one, for states that draw on `budget`. False without an outlet. */
bool key_file_due(const Outlet *outlet, const Budget *budget);
/* Closed when the arena is released. */
MUST_USE KeyFile *key_file_make(const Outlet *outlet, Arena *arena, Error *err);
MUST_USE bool key_file_append(KeyFile *file, Bytes bytes, Error *err);
MUST_USE bool key_file_append_file(KeyFile *file, const KeyFile *other, Error *err);
/* Puts the file's keys before a summary of the rest, for as long as `arena` lasts. */
MUST_USE bool key_file_complete(const KeyFile *file, Arena *arena, Bytes *summary, Error *err);
