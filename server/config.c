#include "server/config.h"

#include "base/pool.h"
#include "base/text/number.h"
#include "base/time/calendar.h"
#include "base/time/time_text.h"
#include "broker/options.h"
#include "plugins/stores/url_guard.h"
#include "server/loopback.h"

#include <jansson.h>

enum { LEAST_MEMORY = 16 << 20, DEFAULT_MEMORY_PERCENT = 60 };
enum { MOST_HEAVY_OR_QUEUED = 100 }; /* Together they leave some of the HTTP server's threads to light statements. */

static bool set_text(const char **setting, const char *text, const char *expected, Error *err) {
    *setting = text;
    return *text || error_set(err, ERR_INVALID, "expected %s", expected);
}

static bool set_data(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_text(&config->data, text, "a directory", err);
}

static bool set_spill(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_text(&config->spill, text, "a directory", err);
}

static bool set_secrets(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_text(&config->secrets, text, "a directory", err);
}

static bool set_http(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    Address address;
    config->http = text;
    return loopback_address_parse(text, &address, err);
}

static bool read_count(const char *text, int most, uint32_t *count, Error *err) {
    int64_t number = 0;
    if (!integer_parse(bytes_of(text), &number) || number < 1 || number > most)
        return error_set(err, ERR_INVALID, "expected a number from 1 to %d, not \"%.40s\"", most, text);
    *count = (uint32_t)number;
    return true;
}

static bool set_threads(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return read_count(text, POOL_MAX_THREADS, &config->threads, err);
}

static bool set_memory(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    TRY(memory_size_parse(bytes_of(text), &config->memory, err));
    return config->memory >= LEAST_MEMORY ||
           error_set(err, ERR_INVALID, "%s is too little: give at least %dMiB", text, LEAST_MEMORY >> 20);
}

static bool set_max_heavy(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return read_count(text, MOST_HEAVY_OR_QUEUED, &config->most_heavy, err);
}

static bool set_max_queued(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return read_count(text, MOST_HEAVY_OR_QUEUED, &config->most_queued, err);
}

static bool add_file_root(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return ARENA_PUSH(arena, config->file_roots, config->file_root_count, text, err);
}

static bool add_allowed_url(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return url_guard_create(&text, 1, arena, err) &&
           ARENA_PUSH(arena, config->allowed_urls, config->allowed_url_count, text, err);
}

static bool set_zookeeper(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_text(&config->cluster.zookeeper, text, "HOST:PORT, or several with commas between them", err);
}

static bool set_deep_storage(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_text(&config->cluster.deep_storage, text, "a folder, or s3://bucket/prefix", err);
}

static bool set_peer_address(const char **setting, const char *text, int least_port, Error *err) {
    const char *colon = strrchr(text, ':');
    int64_t port = 0;
    *setting = text;
    return (colon && colon > text && strlen(text) < MEMBER_ADDRESS_SIZE && !strpbrk(text, "/ ") &&
            integer_parse(bytes_of(colon + 1), &port) && port >= least_port && port <= UINT16_MAX) ||
           error_set(err, ERR_INVALID, "expected HOST:PORT, not \"%.100s\"", text);
}

static bool set_rpc(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_peer_address(&config->cluster.rpc, text, 0, err);
}

static bool set_advertise(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_peer_address(&config->cluster.advertise, text, 1, err);
}

static bool set_secret_file(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return set_text(&config->cluster.secret_file, text, "a file", err);
}

static bool set_replicas(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    return read_count(text, MOST_REPLICAS, &config->cluster.replicas, err);
}

static bool set_roles(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    config->cluster.roles = 0;
    do {
        Bytes name = {text, strcspn(text, ",")};
        uint32_t role = bytes_equal(name, BYTES("broker"))   ? ROLE_BROKER
                        : bytes_equal(name, BYTES("server")) ? ROLE_SERVER
                        : bytes_equal(name, BYTES("ingest")) ? ROLE_INGEST
                                                             : 0;
        if (!role)
            return error_set(err, ERR_INVALID, "expected broker, server or ingest, not \"%.*s\"", BYTES_SHOWN(name));
        config->cluster.roles |= role;
        text += name.size;
    } while (*text++);
    return true;
}

static bool set_cache_size(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    size_t size = 0;
    TRY(memory_size_parse(bytes_of(text), &size, err));
    config->cluster.cache_bytes = size;
    return size || error_set(err, ERR_INVALID, "expected a size above 0");
}

static bool set_collect_after(NodeConfig *config, const char *text, Arena *arena, Error *err) {
    int64_t *duration = &config->cluster.collect_after;
    return (duration_parse(bytes_of(text), duration) && *duration >= MICROS_PER_SECOND &&
            *duration <= 365 * MICROS_PER_DAY) ||
           error_set(err, ERR_INVALID, "expected a duration from PT1S to P365D, not \"%.40s\"", text);
}

typedef struct {
    const char *name, *argument;
    bool (*set)(NodeConfig *config, const char *text, Arena *arena,
                Error *err); /* NULL for a feature that is not built yet. */
    const char *help;        /* For such a feature, what to do instead. */
} Setting;

#define USE_TUNNEL "the server listens on loopback; reach it through an SSH tunnel"

static const Setting settings[] = {
    {"data", "DIR", set_data, "where tables are kept (./varve-data)"},
    {"http", "HOST:PORT", set_http, "the loopback address to listen on (" DEFAULT_HTTP_ADDRESS ")"},
    {"threads", "N", set_threads, "threads for one query or load (one per processor)"},
    {"memory", "SIZE", set_memory, "the budget of queries and ingestion, such as 4GiB (60% of what there is)"},
    {"max-heavy", "N", set_max_heavy, "how many heavy queries run at once (4, or one for each 64 MiB of memory)"},
    {"max-queued", "N", set_max_queued, "how many more may wait for their turn (64)"},
    {"spill", "DIR", set_spill, "where queries put rows that do not fit in memory (the data directory)"},
    {"file-root", "DIR", add_file_root, "a folder that ingestion specs may read files from; may be repeated"},
    {"allow-url", "PREFIX", add_allowed_url, "the start of URLs that ingestion specs may reach; may be repeated"},
    {"zookeeper", "HOSTS[/CHROOT]", set_zookeeper,
     "join the cluster that this ZooKeeper keeps (under " DEFAULT_CHROOT ")"},
    {"deep-storage", "URL", set_deep_storage, "the cluster's segments: a shared folder, or s3://bucket/prefix"},
    {"rpc", "HOST:PORT", set_rpc, "the address to listen on for other nodes"},
    {"advertise", "HOST:PORT", set_advertise, "the address that other nodes call (that of --rpc)"},
    {"cluster-secret-file", "FILE", set_secret_file, "holds the secret that the cluster's nodes share"},
    {"replicas", "N", set_replicas, "how many nodes keep each segment on their disks (2)"},
    {"roles", "LIST", set_roles, "any of broker,server,ingest (all three)"},
    {"cache-size", "SIZE", set_cache_size, "the most disk for copies of the deep store's segments (100GiB)"},
    {"collect-after", "DURATION", set_collect_after, "how long a dropped segment stays in the deep store (PT1H)"},
    {"secrets", "DIR", set_secrets, "a folder with a file for each secret that specs name"},
    {"pg", .help = "send SQL to POST /sql, or use varve sql"},
    {"plugins", .help = "sys.functions lists the built-in functions"},

    {"users", .help = USE_TUNNEL},
    {"tls-cert", .help = USE_TUNNEL},
    {"tls-key", .help = USE_TUNNEL},
};

NodeConfig config_default(void) {
    /* The rest is for the page cache, which holds the segments, and for what libraries allocate. */
    return (NodeConfig){.data = "./varve-data",
                        .http = DEFAULT_HTTP_ADDRESS,
                        .memory = memory_available() / 100 * DEFAULT_MEMORY_PERCENT,
                        .resume_streams = true};
}

/* JSON keys are usually written with '_' where flags have '-'. */
static bool spells_setting(Bytes text, const char *name) {
    TRY(text.size == strlen(name));
    for (size_t i = 0; i < text.size; i++) TRY((text.data[i] == '_' ? '-' : text.data[i]) == name[i]);
    return true;
}

/* `dashes` is "--" for a flag and "" for a key. */
static const Setting *find_setting(Bytes name, const char *dashes, Error *err) {
    Suggestion suggestion = {.word = name};
    for (const Setting *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
        suggestion_offer(&suggestion, bytes_of(setting->name));
        if (!spells_setting(name, setting->name)) continue;
        if (setting->set) return setting;
        error_set(err, ERR_UNSUPPORTED, "\"%s%s\" is not supported yet", dashes, setting->name);
        return error_hint(err, "%s", setting->help), NULL;
    }
    if (*dashes) suggestion_offer(&suggestion, BYTES("config"));
    error_set(err, ERR_INVALID, "unknown %s \"%s%.*s\"", *dashes ? "flag" : "key", dashes, BYTES_SHOWN(name));
    if (suggestion.best.size) error_hint(err, "did you mean \"%s%.*s\"?", dashes, BYTES_SHOWN(suggestion.best));
    return NULL;
}

static bool apply_value(NodeConfig *config, const Setting *setting, const json_t *value, Arena *arena, Error *err) {
    if (!json_is_string(value) && !json_is_integer(value))
        return error_set(err, ERR_INVALID, "expected text or a whole number");
    const char *text = json_is_string(value) ? arena_text(arena, bytes_of(json_string_value(value)), err)
                                             : arena_printf(arena, err, "%lld", json_integer_value(value));
    return text && setting->set(config, text, arena, err);
}

static bool apply_key(NodeConfig *config, const char *key, const json_t *value, Arena *arena, Error *err) {
    const Setting *setting = find_setting(bytes_of(key), "", err);
    TRY(setting);
    bool is_list = json_is_array(value) && (setting->set == add_file_root || setting->set == add_allowed_url);
    for (size_t i = 0; i < (is_list ? json_array_size(value) : 1); i++)
        if (!apply_value(config, setting, is_list ? json_array_get(value, i) : value, arena, err))
            return error_context(err, "\"%s\"", key);
    return true;
}

static bool apply_file(NodeConfig *config, const char *path, Arena *arena, Error *err) {
    json_error_t fault;
    json_auto_t *root = json_load_file(path, JSON_REJECT_DUPLICATES, &fault);
    if (!root && json_error_code(&fault) == json_error_cannot_open_file)
        return error_set(err, ERR_INVALID, "%s", fault.text);
    if (!root) return error_set(err, ERR_INVALID, "%s line %d: %s", path, fault.line, fault.text);
    if (!json_is_object(root)) return error_set(err, ERR_INVALID, "%s: expected a JSON object", path);
    const char *key;
    json_t *value;
    json_object_foreach(root, key, value) {
        if (!apply_key(config, key, value, arena, err)) return error_context(err, "%s", path);
    }
    return true;
}

/* Applies either the --config flags or all the others. */
static bool apply_flags(NodeConfig *config, int count, char *const *arguments, bool files, Arena *arena, Error *err) {
    for (int i = 0; i < count; i++) {
        const char *flag = arguments[i];
        if (strncmp(flag, "--", 2) != 0) return error_set(err, ERR_INVALID, "unexpected argument \"%.100s\"", flag);
        Bytes name = {flag + 2, strcspn(flag + 2, "=")};
        const Setting *setting = NULL;
        if (!bytes_equal(name, BYTES("config"))) TRY(setting = find_setting(name, "--", err));
        const char *value = name.data[name.size] ? name.data + name.size + 1 : NULL;
        if (!value && i + 1 < count && strncmp(arguments[i + 1], "--", 2) != 0) value = arguments[++i];
        if (!value) return error_set(err, ERR_INVALID, "%s needs a value", flag);
        if (files && !setting) TRY(apply_file(config, value, arena, err));
        if (files || !setting) continue;
        TRY(value = arena_text(arena, bytes_of(value), err));
        if (!setting->set(config, value, arena, err)) return error_context(err, "--%s", setting->name);
    }
    return true;
}

static bool check_cluster(const ClusterOptions *cluster, Error *err) {
    const char *missing = !cluster->zookeeper      ? "zookeeper"
                          : !cluster->deep_storage ? "deep-storage"
                          : !cluster->rpc          ? "rpc"
                          : !cluster->secret_file  ? "cluster-secret-file"
                                                   : NULL;
    bool wanted = cluster->zookeeper || cluster->deep_storage || cluster->rpc || cluster->secret_file ||
                  cluster->advertise || cluster->replicas || cluster->roles || cluster->cache_bytes ||
                  cluster->collect_after;
    if (!wanted) return true;
    if (missing) {
        error_set(err, ERR_INVALID, "a node of a cluster needs --%s too", missing);
        return error_hint(err, "give --zookeeper, --deep-storage, --rpc and --cluster-secret-file together, or no "
                               "flag of a cluster at all");
    }
    const char *called = cluster->advertise ? cluster->advertise : cluster->rpc;
    if (strstr(called, "0.0.0.0:") != called && strstr(called, "[::]:") != called) return true;
    error_set(err, ERR_INVALID, "other nodes cannot call %s", called);
    return error_hint(err, "give this machine's own name or address with --advertise");
}

bool config_parse(NodeConfig *config, int count, char *const *arguments, Arena *arena, Error *err) {
    return apply_flags(config, count, arguments, true, arena, err) &&
           apply_flags(config, count, arguments, false, arena, err) && check_cluster(&config->cluster, err);
}

static void put_help_line(Buffer *out, const char *name, const char *argument, const char *help) {
    enum { FLAG_WIDTH = 23 };
    buffer_printf(out, "  --%s %-*s %s\n", name, FLAG_WIDTH - (int)strlen(name), argument, help);
}

void config_put_help(Buffer *out) {
    put_help_line(out, "config", "FILE", "a JSON object with a key for any flag below; flags win");
    for (const Setting *setting = settings; setting < settings + COUNT_OF(settings); setting++)
        if (setting->set) put_help_line(out, setting->name, setting->argument, setting->help);
}
