// C source to a shared object through the system's compiler, in a private temporary folder.
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/compilers/registry.h"
#include "core/util/system.h"

enum {
    POLL_MICROSECONDS = 4000
};

typedef struct path {
    char text[PATH_MAX];
} path;

static bool join(path *joined, const char *folder, size_t length, const char *name) {
    return snprintf(joined->text, sizeof joined->text, "%.*s/%s", (int)length, folder, name) < PATH_MAX;
}

static gemm_jit_status find_program(path *found) {
    const char *name = gj_environment("GEMM_JIT_CC"), *folders = gj_environment("PATH");
    name = name ? name : "cc";
    if (strchr(name, '/')) {
        if (access(name, X_OK) == 0) {
            snprintf(found->text, sizeof found->text, "%s", name);
            return GEMM_JIT_OK;
        }
    } else {
        for (const char *at = folders ? folders : "/usr/bin:/bin"; *at; at += *at == ':') {
            size_t length = strcspn(at, ":");
            if (length && join(found, at, length, name) && access(found->text, X_OK) == 0)
                return GEMM_JIT_OK;
            at += length;
        }
    }
    return GJ_FAIL(GEMM_JIT_NO_COMPILER,
                   "the C compiler '%s' was not found; install gcc or clang, or name one in GEMM_JIT_CC", name);
}

// From the file itself, so that a warm start runs no program.
static gemm_jit_status identify(gj_compiler_identity *identity) {
    path program, real;
    struct stat file;
    GJ_TRY(find_program(&program));
    if (!realpath(program.text, real.text) || stat(real.text, &file) != 0)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "cannot read the C compiler %.512s: %s", program.text, strerror(errno));
    identity->version = 0;
    snprintf(identity->text, sizeof identity->text, "%.100s (%lld bytes, dated %lld)", strrchr(real.text, '/') + 1,
             (long long)file.st_size, (long long)file.st_mtime);
    return GEMM_JIT_OK;
}

typedef struct files {
    path folder, source, object, log;
} files;

// Ours, with `setting` in the place of any other value of its variable. The caller frees the list.
static char **environment_with(char *setting) {
    size_t count = 0, kept = 0, name_length = strcspn(setting, "=") + 1;
    while (environ && environ[count])
        count++;
    char **list = calloc(count + 2, sizeof *list);
    if (!list)
        return NULL;
    list[kept++] = setting;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], setting, name_length) != 0)
            list[kept++] = environ[i];
    return list;
}

// The compiler's own temporary files go into our folder too, since one that is killed cannot remove them.
static gemm_jit_status start(const char *const *words, const files *f, bool in_own_group, pid_t *child) {
    char setting[sizeof "TMPDIR=" + PATH_MAX];
    snprintf(setting, sizeof setting, "TMPDIR=%s", f->folder.text);
    char **environment = environment_with(setting);
    if (!environment)
        return GJ_FAIL_MEMORY();
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (in_own_group ? POSIX_SPAWN_SETPGROUP : 0));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, f->log.text, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    int cause = posix_spawn(child, words[0], &actions, &attributes, (char *const *)words, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(environment);
    return cause ? GJ_FAIL(GEMM_JIT_NO_COMPILER, "cannot run the C compiler %.512s: %s", words[0], strerror(cause))
                 : GEMM_JIT_OK;
}

// Whether the program succeeded shows in its output: a host that ignores SIGCHLD leaves us no exit status.
static gemm_jit_status run(const char *const *words, const files *f, const atomic_bool *cancel) {
    pid_t child;
    GJ_TRY(start(words, f, cancel != NULL, &child));
    gemm_jit_status status = GEMM_JIT_OK;
    while (cancel && !status) {
        if (waitpid(child, NULL, WNOHANG) != 0)
            return GEMM_JIT_OK;
        if (gj_is_cancelled(cancel)) {
            kill(-child, SIGKILL);
            status = GJ_FAIL_CANCELLED();
        }
        usleep(POLL_MICROSECONDS);
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static int remove_entry(const char *name, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    remove(name);
    return 0;
}

static gemm_jit_status compile_files(const files *f, const char *source, const char *const *flags,
                                     const atomic_bool *cancel, gj_binary *binary) {
    path program;
    GJ_TRY(find_program(&program));
    if (!gj_write_file(f->source.text, source, strlen(source)))
        return GJ_FAIL(GJ_UNLESS_MEMORY(GEMM_JIT_NO_COMPILER), "cannot write %.512s: %s", f->source.text,
                       strerror(errno));
    // Before glibc 2.36, the start files' destructor would make dlclose wait for a fork that is waiting for it.
    const char *words[GJ_MAX_FLAGS + 8] = {program.text,   "-shared",      "-fPIC",        "-o",
                                           f->object.text, f->source.text, "-nostartfiles"};
    for (int i = 0; flags[i]; i++)
        words[7 + i] = flags[i];
    GJ_TRY(run(words, f, cancel));
    binary->code = gj_read_file(f->object.text, &binary->size);
    if (binary->code)
        return GEMM_JIT_OK;
    if (errno == ENOMEM)
        return GJ_FAIL_MEMORY();
    size_t size;
    char *log = gj_read_file(f->log.text, &size);
    gj_set_message("broken template: %.512s says:\n%s", program.text, log ? log : "");
    free(log);
    return GEMM_JIT_TEMPLATE_ERROR;
}

static gemm_jit_status compile(const char *source, const char *const *flags, const atomic_bool *cancel,
                               gj_binary *binary) {
    const char *parent = gj_environment("TMPDIR");
    parent = parent ? parent : "/tmp";
    files f;
    if (!join(&f.folder, parent, strlen(parent), "gemm-jit-XXXXXX") || !mkdtemp(f.folder.text))
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "cannot make a folder to compile in under %.512s (TMPDIR): %s", parent,
                       strerror(errno));
    size_t length = strlen(f.folder.text);
    join(&f.source, f.folder.text, length, "kernel.c");
    join(&f.object, f.folder.text, length, "kernel.so");
    join(&f.log, f.folder.text, length, "log");
    gemm_jit_status status = compile_files(&f, source, flags, cancel, binary);
    nftw(f.folder.text, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return status;
}

const gj_compiler gj_cc_compiler = {"cc", identify, compile};
