/* What a client sees only in how long things take: where heavy work stops, and how it shares the node's memory. */
#include "broker/admission.h"

#include "base/sort.h"
#include "tests/unit/support.h"

#define MIB ((size_t)1 << 20)

static bool tell_no_one(Ticket *ticket, Error *err) { return true; }

static void grow(Ticket *ticket, size_t bytes) {
    Error err;
    MUST(budget_take(ticket->budget, bytes, &err) && ticket->overseer.check(&ticket->overseer, 0, &err));
}

static bool impatient(const void *checks, Error *err) {
    return ++*(int *)checks < 2 || error_set(err, ERR_CANCELLED, "enough");
}

static void a_long_sort_stops_when_it_is_no_longer_wanted(void **state) {
    enum { ROWS = 200000 };
    Error err;
    AUTO(arena_release) Arena arena = arena_make(NULL);
    SortColumn column = {0};
    uint32_t *order = ARENA_ARRAY(&arena, uint32_t, ROWS, &err);
    MUST(order && vector_make(&column.values, TYPE(BIGINT), ROWS, &arena, &err));
    for (uint32_t row = 0; row < ROWS; row++) column.values.integers[row] = (int64_t)scramble(row);
    int checks = 0;
    thread_patience = &(Patience){impatient, &checks};
    bool sorted = sort_rows(&column, 1, ROWS, NULL, order, &err);
    thread_patience = NULL;
    assert_false(sorted);
    assert_int_equal(err.code, ERR_CANCELLED);
    assert_int_equal(checks, 2);
}

static void those_that_grow_share_equally_and_none_fails_for_it(void **state) {
    Budget node = {.limit = 1024 * MIB}, budgets[3];
    Admission admission;
    Ticket tickets[3];
    admission_start(&admission, &node, 1, 1, NULL);
    for (size_t i = 0; i < COUNT_OF(tickets); i++) {
        budgets[i] = (Budget){&node, 768 * MIB};
        tickets[i] = (Ticket){.admission = &admission, &budgets[i], .may_wait = true};
        if (i) tickets[i].tell_statement = tell_no_one;
        ticket_open(&tickets[i], 0);
    }
    grow(&tickets[0], 400 * MIB);
    grow(&tickets[2], 1 * MIB);
    assert_int_equal(budget_room(&budgets[0]), 368 * MIB);

    grow(&tickets[1], 100 * MIB); /* A fragment, which goes on although the only place is taken. */
    assert_int_equal(budget_room(&budgets[0]), 0);
    assert_int_equal(budget_room(&budgets[1]), 284 * MIB);
    assert_int_equal(budget_room(&budgets[2]), 523 * MIB);
    grow(&tickets[0], 10 * MIB);

    ticket_close(&tickets[1]);
    assert_int_equal(budget_room(&budgets[0]), 358 * MIB);
    ticket_close(&tickets[0]);
    ticket_close(&tickets[2]);
    admission_stop(&admission);
}

static void many_light_ones_together_are_held_to_an_eighth(void **state) {
    Error err;
    Budget node = {.limit = 1024 * MIB}, budgets[8];
    Admission admission;
    Ticket tickets[8];
    admission_start(&admission, &node, 1, 1, NULL);
    for (size_t i = 0; i < COUNT_OF(tickets); i++) {
        budgets[i] = (Budget){&node, 768 * MIB};
        tickets[i] = (Ticket){.admission = &admission, &budgets[i], .may_wait = true};
        ticket_open(&tickets[i], 0);
    }
    for (size_t i = 0; i < 5; i++) grow(&tickets[i], 31 * MIB);
    assert_true(!tickets[3].heavy && tickets[4].heavy);
    MUST(budget_take(&budgets[5], 31 * MIB, &err));
    assert_false(tickets[5].overseer.check(&tickets[5].overseer, 0, &err));
    assert_int_equal(err.code, ERR_BUSY);
    grow(&tickets[6], 1 * MIB);

    ticket_close(&tickets[5]);
    ticket_close(&tickets[0]);
    grow(&tickets[7], 31 * MIB);
    for (size_t i = 0; i < COUNT_OF(tickets); i++) ticket_close(&tickets[i]);
    admission_stop(&admission);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_sort_stops_when_it_is_no_longer_wanted),
                                       cmocka_unit_test(those_that_grow_share_equally_and_none_fails_for_it),
                                       cmocka_unit_test(many_light_ones_together_are_held_to_an_eighth)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
