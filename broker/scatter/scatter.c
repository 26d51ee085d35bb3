#include "broker/scatter/scatter.h"

bool scatter_warn(Scatter *scatter, const char *warning, Error *err) {
    return warning &&
           ARENA_PUSH(scatter->arena, scatter->summary->warnings, scatter->summary->warning_count, warning, err);
}

bool scatter_count(Scatter *scatter, uint32_t node, const FragmentEnd *end, int64_t run_us, Error *err) {
    ScanStats scan = {end->rows_scanned, end->bytes_scanned, end->segments_scanned, end->segments_pruned,
                      end->spilled_bytes};
    execution_add_counts(scatter->execution, scan, end->skipped_values);
    scatter->summary->peak_bytes = MAX(scatter->summary->peak_bytes, end->peak_bytes);
    if (*end->warning) TRY(scatter_warn(scatter, end->warning, err));
    if (!scatter_rpc(scatter) || node == NO_NODE) return true;
    ResultSummary *summary = scatter->summary;
    const char *address = scatter_member(scatter, node)->address;
    uint32_t place = 0;
    while (place < summary->node_count && summary->nodes[place].node != address) place++;
    if (place == summary->node_count)
        TRY(ARENA_PUSH(scatter->arena, summary->nodes, summary->node_count, (NodeFigures){address}, err));
    NodeFigures *figures = &summary->nodes[place];
    figures->rows_scanned += scan.rows_scanned;
    figures->bytes_scanned += scan.bytes_scanned;
    figures->segments_scanned += scan.segments_scanned;
    figures->run_us += run_us;
    summary->servers = summary->node_count;
    return true;
}

bool scatter_miss(Scatter *scatter, const char *what, const char *why, Error *err) {
    TRY(what);
    if (scatter->options->allow_partial) {
        scatter->summary->partial = true;
        return scatter_warn(scatter, arena_printf(scatter->arena, err, "the answer lacks %s: %s", what, why), err);
    }
    error_set(err, ERR_UNAVAILABLE, "could not read %s: %s", what, why);
    return error_hint(err, "sys.nodes shows the cluster; the option \"allow_partial\" answers without those rows");
}

bool scatter_miss_live_rows(Scatter *scatter, const char *partitions, const char *why, Error *err) {
    if (scatter_miss(scatter, arena_printf(scatter->arena, err, "the newest rows of %.200s", partitions), why, err))
        return true;
    Restart *restart = scatter->restart;
    restart->wanted = restart->awaits_holder = err->code == ERR_UNAVAILABLE;
    if (restart->awaits_holder) restart->awaited = arena_text(restart->arena, bytes_of(err->message), err);
    return false;
}
