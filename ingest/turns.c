#include "ingest/turns.h"

enum { MOST_SHARED_BYTES = 4 << 20 };

void turns_init(Turns *turns) {
    *turns = (Turns){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&turns->waiting);
}

static Turn *first_for_table(Turns *turns, const char *table) {
    Turn *turn = TAILQ_FIRST(&turns->waiting);
    while (turn && strcmp(turn->table, table) != 0) turn = TAILQ_NEXT(turn, link);
    return turn;
}

static uint32_t gather_group(Turn *leader, Turn *group[MOST_SHARING_WRITES]) {
    uint32_t count = 0;
    size_t bytes = 0;
    for (Turn *turn = leader; turn && count < MOST_SHARING_WRITES && bytes < MOST_SHARED_BYTES;
         turn = TAILQ_NEXT(turn, link)) {
        if (strcmp(turn->table, leader->table) != 0 || turn->kind != leader->kind || !turn->kind->agree(turn, leader))
            continue;
        group[count++] = turn;
        bytes += turn->byte_count;
    }
    return count;
}

/* The oldest write to a table leads. When a shared commit is refused, each member tries alone, and so gets an error
 * only if it is its own. After an I/O error that could commit the rows twice, so then all fail. */
bool turns_commit(Turns *turns, Turn *turn, Error *err) {
    const TurnKind *kind = turn->kind;
    turn->called = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    turn->err = err;
    pthread_mutex_lock(&turns->lock);
    TAILQ_INSERT_TAIL(&turns->waiting, turn, link);
    while (!turn->answered && first_for_table(turns, turn->table) != turn)
        pthread_cond_wait(&turn->called, &turns->lock);
    Turn *group[MOST_SHARING_WRITES];
    uint32_t count = turn->answered ? 0 : gather_group(turn, group);
    pthread_mutex_unlock(&turns->lock);

    if (count) {
        bool committed = count == 1 ? kind->commit_alone(turn, err) : kind->commit_together(group, count, err);
        pthread_mutex_lock(&turns->lock);
        for (uint32_t i = 0; i < count; i++) {
            TAILQ_REMOVE(&turns->waiting, group[i], link);
            group[i]->answered = true;
            group[i]->committed = committed;
            if (!committed && i) *group[i]->err = *err;
            pthread_cond_signal(&group[i]->called);
        }
        Turn *next = first_for_table(turns, turn->table);
        if (next) pthread_cond_signal(&next->called);
        pthread_mutex_unlock(&turns->lock);
    }
    return turn->committed || (count != 1 && err->code != ERR_IO && kind->commit_alone(turn, err));
}
