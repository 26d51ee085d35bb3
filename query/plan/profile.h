/* query/plan/profile.h: what each operator of a plan did, on each node that ran it.
 * Every run is measured, into meters that cost a small query next to nothing. They are added up only for a query that
 * turns out to be worth it. A Profile belongs to the thread that runs the plan. */
#pragma once
#include "base/meter.h"
#include "query/plan/memo.h"
#include "query/plan/plan.h"

/* The ways in which a scan's filter finds the rows by a column. Each segment chooses for itself. */
typedef enum {
    ACCESS_SORTED = 1,
    ACCESS_INVERTED = 2,
    ACCESS_HASHED = 4,
    ACCESS_SCANNED = 8,
    ACCESS_END = 16,
} Access;

typedef struct {
    uint8_t *access; /* For each of the scan's columns; NULL for any other operator. */
    bool evaluates;  /* Part of the filter is computed row by row. */
    uint64_t segments_read, segments_pruned;
} ScanChoices;

typedef struct OperatorMeter {
    Meter meter;
    struct OperatorMeter *older;
    const Plan *plan;
    ScanChoices scan;
} OperatorMeter;

typedef struct FragmentFigures FragmentFigures;

/* Start with the arena, which must outlive the run, as must the plans. */
typedef struct Profile {
    Arena *arena;
    const Plan *root; /* Of the run that began last, not counting runs within runs. */
    uint32_t depth;
    OperatorMeter *meters;
    Memo repeated; /* The meters of runs within runs, which may come round after round. */
    FragmentFigures *fragments;
} Profile;

/* The plan's root has a second meter, for handing out its rows. The two are added up. */
MUST_USE OperatorMeter *profile_meter(Profile *profile, const Plan *plan, bool is_output, uint32_t lane_count,
                                      Error *err);

/* The wire form of a server's meters. `peak_bytes` is that of the whole fragment. */
MUST_USE bool profile_write(const Profile *profile, const Plan *fragment, size_t peak_bytes, Bytes *figures,
                            Error *err);
/* Borrows them, to be read if they are wanted. `node` may be NULL. */
MUST_USE bool profile_add_fragment(Profile *profile, const Plan *fragment, const char *node, Bytes figures, Error *err);

/* One operator on one node. Times are summed over threads. */
typedef struct OperatorFigures {
    struct OperatorFigures *next; /* On another node. */
    const char *node;
    uint64_t rows, busy_us, wait_us, peak_bytes, spilled_bytes;
    ScanChoices scan;
} OperatorFigures;

typedef struct {
    Memo by_operator;
    Arena *arena;
} ProfileSums;

/* Adds to `sums`, which starts with its arena. `node` and `peak_bytes` are those of the profile's own meters. */
MUST_USE bool profile_sum(const Profile *profile, const char *node, size_t peak_bytes, ProfileSums *sums, Error *err);
/* NULL for an operator that did not run, or whose work was done by the one above it. */
const OperatorFigures *profile_figures(const ProfileSums *sums, const Plan *plan);
