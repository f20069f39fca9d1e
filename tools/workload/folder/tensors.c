#include "tools/workload/folder/tensors.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util/array.h"
#include "core/util/integers.h"
#include "core/util/text.h"
#include "tools/workload/json.h"
#include "tools/workload/json_stream.h"

// docs/workloads.md states these.
enum {
    LARGEST_HEADER = 100000000, // as in safetensors itself
    MOST_TENSORS = 1000000,
    LONGEST_NAME = 512
};

static const char SINGLE_FILE[] = "model.safetensors", INDEX[] = "model.safetensors.index.json";

typedef struct header {
    gj_tensors *tensors;
    gj_input input;
    int64_t data_start, file_size;
    gj_json_stream stream;
} header;

static int stem_length_of(const char *name) {
    const char *end = strstr(name, ".weight.");
    end = end ? end : strrchr(name, '.');
    return end ? (int)(end - name) : 0;
}

static bool read_sizes(const json_t *list, int64_t *sizes, size_t kept) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *size = json_array_get(list, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return false;
        if (i < kept)
            sizes[i] = json_integer_value(size);
    }
    return json_is_array(list);
}

// The first number in a type's name is its width.
static bool fills_its_bytes(const gj_tensor *tensor, const json_t *shape) {
    const char *digits = strpbrk(tensor->dtype, "123456789");
    double bits = digits ? (double)strtol(digits, NULL, 10) : 8;
    for (size_t i = 0; i < json_array_size(shape); i++)
        bits *= json_number_value(json_array_get(shape, i));
    return bits == 8 * (double)(tensor->end - tensor->start);
}

static gemm_jit_status add_tensor(header *h, const char *name, const json_t *entry) {
    const json_t *shape = json_object_get(entry, "shape"), *offsets = json_object_get(entry, "data_offsets");
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    gj_tensor tensor = {
        .stem_length = stem_length_of(name), .rank = (int)json_array_size(shape), .file = h->input.name};
    int64_t ends[2] = {0};
    if (!dtype || !read_sizes(shape, tensor.shape, GJ_KEPT_DIMENSIONS) || json_array_size(offsets) != 2 ||
        !read_sizes(offsets, ends, 2) || ends[0] > ends[1])
        return GJ_INVALID("%.200s must have a dtype, a shape and two data_offsets", name);
    if (ends[1] > h->file_size - h->data_start)
        return GJ_INVALID("it is cut short, in %.200s: fetch it again", name);
    snprintf(tensor.dtype, sizeof tensor.dtype, "%s", dtype);
    tensor.start = h->data_start + ends[0], tensor.end = h->data_start + ends[1];
    if (!fills_its_bytes(&tensor, shape))
        return GJ_INVALID("the shape of %.200s does not fit its %" PRId64 " bytes", name, ends[1] - ends[0]);
    if (h->tensors->count == MOST_TENSORS || strlen(name) > LONGEST_NAME)
        return GJ_INVALID("the limits are %d tensors, and %d bytes in a name", MOST_TENSORS, LONGEST_NAME);
    gj_tensor *items = gj_array_grow(h->tensors->items, h->tensors->count, sizeof *items);
    if (!items)
        return GJ_FAIL_MEMORY();
    h->tensors->items = items;
    if (!(tensor.name = strdup(name)))
        return GJ_FAIL_MEMORY();
    items[h->tensors->count++] = tensor;
    return GEMM_JIT_OK;
}

static gemm_jit_status read_entry(void *user) {
    header *h = user;
    json_t *name, *entry;
    GJ_TRY(gj_json_read_name(&h->stream, &name));
    gemm_jit_status status = gj_json_read_value(&h->stream, &entry);
    if (!status && strcmp(json_string_value(name), "__metadata__") != 0)
        status = add_tensor(h, json_string_value(name), entry);
    json_decref(name);
    json_decref(entry);
    return status;
}

static gemm_jit_status read_header(header *h) {
    static const char POINTER[] = "version ";
    struct stat file;
    uint64_t length = 0;
    if (h->input.file < 0 || fstat(h->input.file, &file) != 0)
        return GJ_INVALID("it cannot be read: %s", strerror(errno));
    if (!S_ISREG(file.st_mode) || read(h->input.file, &length, sizeof length) != sizeof length)
        return GJ_INVALID("it is empty, cut short or no ordinary file");
    if (memcmp(&length, POINTER, sizeof length) == 0)
        return GJ_INVALID("it is only a Git LFS pointer: run `git lfs pull`");
    if (length > LARGEST_HEADER || (int64_t)(length + sizeof length) > file.st_size)
        return GJ_INVALID("its header claims %" PRIu64 " bytes, but the file has %" PRId64 " and the limit is %d",
                          length, (int64_t)file.st_size, LARGEST_HEADER);
    h->data_start = (int64_t)(length + sizeof length), h->file_size = file.st_size;
    h->stream.input = &h->input, h->stream.unread = &length;
    GJ_TRY(gj_json_read_list(&h->stream, "{}", read_entry, h));
    return gj_json_read_end(&h->stream);
}

static gemm_jit_status read_shard(gj_tensors *tensors, const char *folder, const char *name) {
    char **files = gj_array_grow(tensors->files, tensors->file_count, sizeof(char *));
    if (!files)
        return GJ_FAIL_MEMORY();
    tensors->files = files;
    if (asprintf(&files[tensors->file_count], "%s/%s", folder, name) < 0)
        return GJ_FAIL_MEMORY();
    const char *path = files[tensors->file_count++];
    header h = {tensors, .input = {.name = path, .file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)}};
    gemm_jit_status status = read_header(&h);
    h.input.line = 0;
    status = gj_input_blame(&h.input, status);
    gj_input_close(&h.input);
    return status;
}

// Leaves the files that the index names as the keys of `shards`.
static gemm_jit_status read_index(const char *path, json_t *shards) {
    json_t *index, *file;
    const char *name;
    GJ_TRY(gj_json_read_file(path, &index));
    json_t *files = json_object_get(index, "weight_map");
    gemm_jit_status status = json_object_size(files) ? GEMM_JIT_OK : GJ_INVALID("%s has no weight_map", path);
    json_object_foreach(files, name, file) {
        if (!json_is_string(file))
            status = GJ_INVALID("%s gives no file for %.200s", path, name);
        else if (json_object_set(shards, json_string_value(file), json_true()) != 0)
            status = GJ_FAIL_MEMORY();
    }
    json_decref(index);
    return status;
}

static gemm_jit_status read_shards(const char *folder, json_t *shards, gj_tensors *tensors) {
    char path[PATH_MAX];
    struct stat file;
    snprintf(path, sizeof path, "%s/%s", folder, SINGLE_FILE);
    if (lstat(path, &file) == 0) // which transformers prefers too
        return read_shard(tensors, folder, SINGLE_FILE);
    snprintf(path, sizeof path, "%s/%s", folder, INDEX);
    if (lstat(path, &file) != 0)
        return GJ_INVALID("%s has neither %s nor %s. With only a config.json, give --fused, or use "
                          "gemm_jit.torch.problems",
                          folder, SINGLE_FILE, INDEX);
    GJ_TRY(read_index(path, shards));
    for (void *each = json_object_iter(shards); each; each = json_object_iter_next(shards, each))
        GJ_TRY(read_shard(tensors, folder, json_object_iter_key(each)));
    return GEMM_JIT_OK;
}

static int by_stem(const gj_tensor *a, const gj_tensor *b) {
    int order = memcmp(a->name, b->name, (size_t)gj_min(a->stem_length, b->stem_length));
    return order ? order : a->stem_length - b->stem_length;
}

static int by_stem_and_name(const void *a, const void *b) {
    int order = by_stem(a, b);
    return order ? order : strcmp(((const gj_tensor *)a)->name, ((const gj_tensor *)b)->name);
}

gemm_jit_status gj_tensors_read(const char *folder, gj_tensors *tensors) {
    *tensors = (gj_tensors){0};
    json_t *shards = json_object();
    gemm_jit_status status = shards ? read_shards(folder, shards, tensors) : GJ_FAIL_MEMORY();
    json_decref(shards);
    GJ_TRY(status);
    if (!tensors->count)
        return GJ_INVALID("%s has no tensors", folder);
    qsort(tensors->items, tensors->count, sizeof(gj_tensor), by_stem_and_name);
    for (const gj_tensor *each = tensors->items + 1; each < tensors->items + tensors->count; each++)
        if (strcmp(each[-1].name, each->name) == 0)
            return GJ_INVALID("%s is both in %s and in %s", each->name, each[-1].file, each->file);
    return GEMM_JIT_OK;
}

void gj_tensors_free(gj_tensors *tensors) {
    for (size_t i = 0; i < tensors->count; i++)
        free(tensors->items[i].name);
    for (size_t i = 0; i < tensors->file_count; i++)
        free(tensors->files[i]);
    free(tensors->items);
    free(tensors->files);
}

gj_stored_module gj_module_at(const gj_tensors *tensors, size_t first) {
    gj_stored_module module = {.items = &tensors->items[first], .count = 1};
    while (first + module.count < tensors->count && by_stem(module.items, module.items + module.count) == 0)
        module.count++;
    return module;
}

gj_stored_module gj_module_named(const gj_tensors *tensors, const char *stem) {
    const gj_tensor sought = {(char *)stem, .stem_length = (int)strlen(stem)};
    size_t low = 0;
    for (size_t high = tensors->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_stem(&tensors->items[middle], &sought) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_there = low < tensors->count && by_stem(&tensors->items[low], &sought) == 0;
    return is_there ? gj_module_at(tensors, low) : (gj_stored_module){0};
}

const gj_tensor *gj_tensor_of(gj_stored_module module, const char *suffix) {
    char aliased[64];
    if (module.alias) {
        bool is_of_weight = gj_starts_with(suffix, "weight");
        snprintf(aliased, sizeof aliased, "%s%s%s", module.alias, is_of_weight ? "" : "_",
                 suffix + (is_of_weight ? strlen("weight") : 0));
        suffix = aliased;
    }
    for (const gj_tensor *each = module.items; each && each < module.items + module.count; each++)
        if (strcmp(each->name + each->stem_length + (each->stem_length > 0), suffix) == 0)
            return each;
    return NULL;
}

gemm_jit_status gj_tensor_peek(const gj_tensor *tensor, void *bytes, size_t size) {
    int64_t count = gj_min((int64_t)size, tensor->end - tensor->start);
    memset(bytes, 0, size);
    int file = open(tensor->file, O_RDONLY | O_CLOEXEC);
    bool is_read = file >= 0 && pread(file, bytes, (size_t)count, tensor->start) == count;
    if (file >= 0)
        close(file);
    return is_read ? GEMM_JIT_OK : GJ_INVALID("%s cannot be read from %s", tensor->name, tensor->file);
}

bool gj_tensor_is(const gj_tensor *tensor, const char *dtype) {
    return tensor && strcmp(tensor->dtype, dtype) == 0;
}

bool gj_tensor_is_wide_float(const gj_tensor *tensor) {
    return gj_tensor_is(tensor, "BF16") || gj_tensor_is(tensor, "F16") || gj_tensor_is(tensor, "F32") ||
           gj_tensor_is(tensor, "F64");
}
