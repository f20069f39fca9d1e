#include "tools/workload/json_stream.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/util/integers.h"

enum {
    LONGEST_CHARACTER = 4 // bytes of UTF-8
};

// What opening the input has read comes first.
static ssize_t read_more(gj_input *input, char *to, size_t room) {
    size_t buffered = (size_t)gj_min((int64_t)(input->end - input->start), (int64_t)room);
    if (buffered == 0)
        return input->ended ? 0 : read(input->file, to, room);
    memcpy(to, input->buffer + input->start, buffered);
    input->start += buffered;
    return (ssize_t)buffered;
}

// Afterwards the window holds the longest value, or all that is left.
static gemm_jit_status refill(gj_json_stream *s) {
    if (s->end - s->start >= GJ_LONGEST_JSON_VALUE || s->ended)
        return GEMM_JIT_OK;
    s->end -= s->start;
    memmove(s->window, s->window + s->start, s->end);
    s->start = 0;
    while (!s->ended && s->end < sizeof s->window) {
        size_t room = sizeof s->window - s->end;
        ssize_t count = read_more(s->input, s->window + s->end, s->unread && *s->unread < room ? *s->unread : room);
        if (count < 0)
            return GJ_INVALID("it cannot be read: %s", strerror(errno));
        if (s->unread)
            *s->unread -= (uint64_t)count;
        s->ended = count == 0;
        s->end += (size_t)count;
    }
    return GEMM_JIT_OK;
}

static void advance(gj_json_stream *s, size_t count) {
    for (; count > 0; count--)
        s->input->line += s->window[s->start++] == '\n';
}

// The next byte that is not white space, or EOF.
static gemm_jit_status peek(gj_json_stream *s, int *next) {
    for (;; advance(s, 1)) {
        GJ_TRY(refill(s));
        *next = s->start < s->end ? (unsigned char)s->window[s->start] : EOF;
        if (*next != ' ' && *next != '\t' && *next != '\r' && *next != '\n')
            return GEMM_JIT_OK;
    }
}

static gemm_jit_status skip_mark(gj_json_stream *s, char mark, bool *found) {
    int next;
    GJ_TRY(peek(s, &next));
    *found = next == mark;
    advance(s, *found);
    return GEMM_JIT_OK;
}

static gemm_jit_status expect(gj_json_stream *s, char mark) {
    bool found;
    GJ_TRY(skip_mark(s, mark, &found));
    if (!found && s->start == s->end)
        return GJ_INVALID("it is not valid JSON: it ends too soon");
    return found ? GEMM_JIT_OK : GJ_INVALID("it is not valid JSON: '%c' expected", mark);
}

gemm_jit_status gj_json_read_list(gj_json_stream *stream, const char *brackets, gj_json_reader read_item, void *user) {
    bool opens, done;
    GJ_TRY(skip_mark(stream, brackets[0], &opens));
    if (!opens)
        return GJ_INVALID("'%c' expected", brackets[0]);
    GJ_TRY(skip_mark(stream, brackets[1], &done));
    while (!done) {
        GJ_TRY(read_item(user));
        GJ_TRY(skip_mark(stream, brackets[1], &done));
        GJ_TRY(done ? GEMM_JIT_OK : expect(stream, ','));
    }
    return GEMM_JIT_OK;
}

gemm_jit_status gj_json_read_value(gj_json_stream *stream, json_t **value) {
    int next;
    json_error_t error;
    *value = NULL;
    GJ_TRY(peek(stream, &next));
    int64_t size = gj_min((int64_t)(stream->end - stream->start), GJ_LONGEST_JSON_VALUE);
    *value = json_loadb(stream->window + stream->start, (size_t)size,
                        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
    if (!*value && error.position > GJ_LONGEST_JSON_VALUE - LONGEST_CHARACTER)
        return GJ_INVALID("a value is longer than the limit of %d bytes", GJ_LONGEST_JSON_VALUE);
    advance(stream, (size_t)gj_min(gj_max(error.position, 0), size));
    if (!*value && (!*error.text || json_error_code(&error) == json_error_out_of_memory))
        return GJ_FAIL_MEMORY();
    return *value ? GEMM_JIT_OK : GJ_INVALID("it is not valid JSON: %s", error.text);
}

gemm_jit_status gj_json_read_name(gj_json_stream *stream, json_t **name) {
    GJ_TRY(gj_json_read_value(stream, name));
    gemm_jit_status status =
        json_is_string(*name) ? expect(stream, ':') : GJ_INVALID("it is not valid JSON: a name in quotes expected");
    if (status)
        json_decref(*name);
    return status;
}

gemm_jit_status gj_json_read_end(gj_json_stream *stream) {
    int next;
    GJ_TRY(peek(stream, &next));
    return next == EOF ? GEMM_JIT_OK : GJ_INVALID("it is not valid JSON: more follows the end of the document");
}
