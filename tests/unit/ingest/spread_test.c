#include "cluster/table.h"
#include "ingest/spread.h"
#include "tests/unit/ingest/fixture.h"

enum { STREAMS = 12, MOST_EACH = 64, NOBODY = -1 };

static const uint32_t partition_counts[STREAMS] = {1, 1, 1, 1, 1, 2, 3, 7, 10, 10, 32, MOST_EACH};

static Snapshot *make_snapshot(uint32_t stream_count) {
    static PartitionEntry partitions[MOST_EACH];
    for (uint32_t i = 0; i < MOST_EACH; i++) partitions[i] = (PartitionEntry){"topic", i};
    Snapshot *snapshot = snapshot_create(stream_count, &err);
    for (uint32_t i = 0; i < stream_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%02u", i);
        StreamEntry stream = {.id = name,
                              .spec = "{}",
                              .reason = "",
                              .reset = "",
                              .cluster = "",
                              .partition_count = partition_counts[i],
                              .partitions = partitions};
        Table *table = table_create(i + 1, name, NULL, "", &err);
        SUCCEEDS(table_put_stream(table, &stream, &err));
        snapshot->tables[snapshot->table_count++] = table;
    }
    return snapshot;
}

typedef struct {
    int holders[STREAMS][MOST_EACH];
} Holders;

/* Each member works out its own share. Member 0 does not have the ingest role. */
static Holders spread_over(uint32_t readers, uint32_t stream_count) {
    Holders found;
    memset(&found, NOBODY, sizeof found);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = make_snapshot(stream_count);
    Members *members = shared_create(sizeof *members + (readers + 1) * sizeof(Member), NULL, &err);
    for (; members->count <= readers; members->count++) {
        Member *member = &members->members[members->count];
        *member = (Member){.incarnation = members->count + 1, .roles = members->count ? ROLES_ALL : ROLE_BROKER};
        snprintf(member->address, sizeof member->address, "node-%u", members->count);
        member->hash = hash_of_name(member->address);
    }
    Spread spread = {0};
    uint32_t scouts = 0;
    for (members->self = 0; members->self < members->count; members->self++) {
        SUCCEEDS(spread_update(&spread, snapshot, members, &err));
        for (uint32_t s = 0; s < stream_count; s++) {
            scouts += spread.shares[s].scouts;
            for (uint32_t p = 0; p < partition_counts[s]; p++) {
                if (!spread.shares[s].wanted[p]) continue;
                assert_int_equal(found.holders[s][p], NOBODY);
                found.holders[s][p] = (int)members->self;
            }
        }
    }
    assert_int_equal(scouts, stream_count);
    arena_release(&spread.arena);
    shared_release(members);
    return found;
}

static void each_partition_has_one_holder_and_the_shares_are_even(void **state) {
    for (uint32_t readers = 1; readers <= 9; readers++) {
        Holders found = spread_over(readers, STREAMS);
        uint32_t totals[10] = {0}, all = 0;
        for (uint32_t s = 0; s < STREAMS; all += partition_counts[s++]) {
            uint32_t shares[10] = {0};
            for (uint32_t p = 0; p < partition_counts[s]; p++) {
                assert_in_range(found.holders[s][p], 1, readers);
                shares[found.holders[s][p]]++;
                totals[found.holders[s][p]]++;
            }
            for (uint32_t m = 1; m <= readers; m++)
                assert_in_range(shares[m], partition_counts[s] / readers, DIVIDE_UP(partition_counts[s], readers));
        }
        for (uint32_t m = 1; m <= readers; m++) assert_in_range(totals[m], all / readers, DIVIDE_UP(all, readers));
    }
}

static void a_new_table_moves_nothing_and_a_new_member_a_minority(void **state) {
    Holders before = spread_over(5, STREAMS - 1), with_table = spread_over(5, STREAMS),
            with_member = spread_over(6, STREAMS);
    assert_memory_equal(&before, &with_table, (STREAMS - 1) * sizeof *before.holders);
    uint32_t moved = 0, all = 0;
    for (uint32_t s = 0; s < STREAMS; all += partition_counts[s++])
        for (uint32_t p = 0; p < partition_counts[s]; p++)
            moved += with_table.holders[s][p] != with_member.holders[s][p];
    assert_in_range(moved, all / 6, all / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_partition_has_one_holder_and_the_shares_are_even),
        cmocka_unit_test(a_new_table_moves_nothing_and_a_new_member_a_minority),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
