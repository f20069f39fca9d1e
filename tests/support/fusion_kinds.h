// Kinds of LoRA and of grouped and gated products, each over some format, for tests that go through all of them.
#pragma once

#include "tests/support/precisions.h"

int fusion_kind_count(void);

// Of tests/support/formats.h, or -1 for A's own type.
int fusion_kind_format(int kind);

// Of tests/support/precisions.h.
precision fusion_kind_precision(int kind);

// Makes a row-major product with its epilogue drawn one of that kind, and gives it the kind's format.
void fusion_kind_apply(int kind, test_random *random, test_spec *spec);
