// The quantised formats, for tests that go through all of them.
#pragma once

#include "tests/support/product.h"

int format_count(void);
const char *format_name(int format);
int format_named(const char *name);

// FNUZ types are multiplied only on gfx942 and the CPU.
bool format_is_fnuz(int format);
bool format_is_packed(int format);
bool format_has_block_scales(int format);

// Gives a row-major product with its epilogue drawn that format, and what else the format needs: sizes that it can
// have, an epilogue that suits it. Placement is drawn anew.
void format_apply(int format, test_random *random, test_spec *spec);
