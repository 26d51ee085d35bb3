/* server/config.h: a node's settings, from flags and from a JSON file that has a key for each flag. */
#pragma once
#include "cluster/cluster.h"

#define DEFAULT_HTTP_ADDRESS "127.0.0.1:8888"

typedef struct {
    const char *data;
    const char *http; /* HOST:PORT, where port 0 asks for any free one. NULL for no HTTP. */
    uint32_t threads; /* 0 for one per processor. */
    size_t memory;
    uint32_t most_heavy, most_queued; /* Statements; 0 for the defaults. */
    const char *spill;                /* A folder, or NULL for the data directory. */
    const char **file_roots;
    uint32_t file_root_count;
    const char **allowed_urls;
    uint32_t allowed_url_count;
    const char *secrets;    /* A folder, or NULL. */
    ClusterOptions cluster; /* Its directory and budget are the node's to set. */
    bool resume_streams;    /* Not a flag: off for a command that opens a data directory in passing. */
} NodeConfig;

/* What `varve serve` uses when given nothing. */
NodeConfig config_default(void);
/* Applies `--config FILE`, wherever it stands, and then the other flags, each as `--name value` or `--name=value`.
 * `arguments` holds nothing else. The config's text is in `arena`. A bad flag, key or value is ERR_INVALID, and the
 * flag of a feature that is not built yet is ERR_UNSUPPORTED. */
MUST_USE bool config_parse(NodeConfig *config, int count, char *const *arguments, Arena *arena, Error *err);
/* Appends a line of help for each flag. */
void config_put_help(Buffer *out);
