#include "query/exec/scan/choices.h"

static Access access_of(const Match *match) {
    if (match->method == MATCH_ROW_RANGES) return ACCESS_SORTED;
    if (match->method != MATCH_SCAN) return ACCESS_INVERTED;
    return match->blocks ? ACCESS_HASHED : ACCESS_SCANNED;
}

static bool stores(const SegmentField *field, const Column *column) {
    for (uint32_t i = 0; field && i < field->column_count; i++)
        if (&field->columns[i] == column) return true;
    return false;
}

void scan_note_choices(ScanChoices *choices, const FilterNode *filter, const SegmentSource *source) {
    if (filter->kind == FILTER_EVALUATE) choices->evaluates = true;
    for (uint32_t i = 0; filter->kind == FILTER_MATCH && i < source->plan->column_count; i++)
        if (stores(source->fields[i], filter->match.column)) choices->access[i] |= (uint8_t)access_of(&filter->match);
    for (uint32_t i = 0; (filter->kind == FILTER_AND || filter->kind == FILTER_OR) && i < filter->child_count; i++)
        scan_note_choices(choices, filter->children[i], source);
}
