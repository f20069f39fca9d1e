// Source to binary. No compiler needs a device, and each may be used from several threads at once.
#pragma once

#include "codegen/compilers/registry.h"
#include "codegen/generator.h"

// The name of the binary that gj_compile() would make: a hash of the compiler, the flags and the code. Comments and
// line numbers have no part in it.
gemm_jit_status gj_binary_id(const gj_rendered *rendered, gj_hash *id);
// The same for a compiler that need not be installed.
gj_hash gj_binary_id_with(const gj_rendered *rendered, const char *compiler_identity);

// In an exported table the checker and the packer have names that can be worked out with no compiler at hand. The
// packer has a second that is not even of its source, so that later releases find it. Its edition rises when its
// arguments or its results change.
enum {
    GJ_PACKER_EDITION = 2
};

gj_hash gj_exported_id(const gj_rendered *rendered);
gj_hash gj_exported_stand_in_id(const gj_rendered *rendered); // which a database tells from a candidate's
gj_hash gj_exported_packer_id(const char *target, int edition);

// GEMM_JIT_NO_COMPILER, naming the version that would do, if the compiler is too old for it. Also soon after
// *cancel is set, except that hiprtc and NVRTC before 12.8 finish what they have begun. `cancel` may be NULL.
gemm_jit_status gj_compile(const gj_rendered *rendered, const atomic_bool *cancel, gj_binary *binary);
