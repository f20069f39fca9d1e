#include "device/hip/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "core/util/libraries.h"
#include "core/util/system.h"

enum {
    OLDEST_MAJOR = 6,
    NEWEST_MAJOR = 7
};

const gj_rocm_library gj_hip_runtime_library = {"libamdhip64.so", 6, 7};

typedef struct path {
    char text[PATH_MAX];
} path;

static path name_in(const gj_rocm_library *library, int major) {
    path name;
    snprintf(name.text, sizeof name.text, "%s.%d", library->name,
             major == OLDEST_MAJOR ? library->in_rocm_6 : library->in_rocm_7);
    return name;
}

int gj_rocm_major_of(const gj_rocm_library *library, void *opened) {
    for (int major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--) {
        void *loaded = dlopen(name_in(library, major).text, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
        if (loaded && (!opened || loaded == opened))
            return major;
    }
    return 0;
}

void *gj_open_rocm_library(const gj_rocm_library *library) {
    const char *home = gj_environment("ROCM_PATH");
    int loaded = gj_rocm_major_of(&gj_hip_runtime_library, NULL);
    path first = name_in(library, loaded ? loaded : NEWEST_MAJOR), in_rocm;
    path second = name_in(library, loaded ? loaded : OLDEST_MAJOR);
    snprintf(in_rocm.text, sizeof in_rocm.text, "%s/lib/%.64s", home ? home : "/opt/rocm",
             loaded ? first.text : library->name);
    return gj_open_library((const char *const[]){first.text, second.text, in_rocm.text, NULL});
}
