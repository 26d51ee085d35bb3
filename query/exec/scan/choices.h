/* query/exec/scan/choices.h: telling a profile how a scan's filter was planned. */
#pragma once
#include "query/exec/scan/segment_filter.h"
#include "query/plan/profile.h"

/* Adds what one segment's filter uses. */
void scan_note_choices(ScanChoices *choices, const FilterNode *filter, const SegmentSource *source);
