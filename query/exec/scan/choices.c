#include "query/exec/scan/choices.h"

static Access access_of(const Match *match) {
    if (match->method == MATCH_ROW_RANGES) return ACCESS_SORTED;
    if (match->method != MATCH_SCAN) return ACCESS_INVERTED;
    return match->blocks ? ACCESS_HASHED : ACCESS_SCANNED;
}

static bool stores(const SegmentField *field, const Column *column) {
    return field && ((uintptr_t)column - (uintptr_t)field->columns) / sizeof *column < field->column_count;
}

void scan_note_choices(ScanChoices *choices, const FilterNode *filter, const SegmentSource *source) {
    if (filter->kind == FILTER_EVALUATE) {
        choices->evaluates = true;
    } else if (filter->kind == FILTER_MATCH) {
        uint32_t column = 0, count = source->plan->column_count;
        while (column < count && !stores(source->fields[column], filter->match.column)) column++;
        if (column < count) choices->access[column] |= (uint8_t)access_of(&filter->match);
    } else if (filter->kind == FILTER_AND || filter->kind == FILTER_OR) {
        for (uint32_t i = 0; i < filter->child_count; i++) scan_note_choices(choices, filter->children[i], source);
    }
}
