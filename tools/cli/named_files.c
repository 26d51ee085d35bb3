#include "tools/cli/named_files.h"

#include "tools/cli/terminal/report.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 64 << 10 };

static const char *display_name(const char *path) { return strcmp(path, "-") ? path : "standard input"; }

static bool read_all(int descriptor, size_t limit, Buffer *content, Error *err) {
    for (;;) {
        char *room = buffer_reserve(content, READ_BYTES);
        TRY(buffer_check(content, err));
        ssize_t size = read(descriptor, room, READ_BYTES);
        if (size <= 0) return !size || error_system(err, "could not read");
        content->size += (size_t)size;
        if (content->size > limit) return error_set(err, ERR_LIMIT, "larger than the limit of %zu bytes", limit);
    }
}

bool named_file_read(const char *path, size_t limit, Arena *arena, Bytes *content, Error *err) {
    Buffer *buffer = ARENA_NEW(arena, Buffer, err);
    TRY(buffer && buffer_release_with(buffer, arena, err));
    int descriptor = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (descriptor < 0) return error_system(err, "could not open \"%s\"", path);
    bool done = read_all(descriptor, limit, buffer, err);
    close(descriptor);
    *content = buffer_bytes(buffer);
    return done || error_context(err, "%s", display_name(path));
}

static bool read_spec(Arguments *arguments, const char *path, const Spec **parsed, Error *err) {
    Bytes text = {0};
    Spec *spec = ARENA_NEW(arguments->arena, Spec, err);
    TRY(spec && named_file_read(path, SPEC_MAX_BYTES, arguments->arena, &text, err));
    *parsed = spec;
    if (spec_parse(text, arguments->arena, spec, err)) return true;
    error_context(err, "%s", display_name(path));
    report_error(err, text);
    arguments->reported = true;
    return false;
}

static bool find_input(const char *path, Arena *arena, LoadInput *input, Error *err) {
    *input = (LoadInput){.name = display_name(path)};
    struct stat status = {0};
    if (strcmp(path, "-") && stat(path, &status)) return error_system(err, "could not open \"%s\"", path);
    if (S_ISDIR(status.st_mode)) {
        error_set(err, ERR_INVALID, "\"%s\" is a folder", path);
        return error_hint(err, "name the files in it, as in %s/*", path);
    }
    if (!S_ISREG(status.st_mode)) return named_file_read(path, memory_available() / 4, arena, &input->content, err);
    input->path = path;
    return true;
}

bool named_files_to_load(Arguments *arguments, const char *spec_path, LoadRequest *request, Error *err) {
    LoadInput *inputs = ARENA_ARRAY(arguments->arena, LoadInput, arguments->count, err);
    TRY(inputs);
    *request = (LoadRequest){.inputs = inputs, .input_count = arguments->count};
    if (spec_path) TRY(read_spec(arguments, spec_path, &request->spec, err));
    for (uint32_t i = 0; i < arguments->count; i++)
        TRY(find_input(arguments->words[i], arguments->arena, &inputs[i], err));
    return true;
}
