// Text that reads and prints the same in every locale.
#pragma once

#include <locale.h>
#include <stdbool.h>

#include "core/status.h"

// Both accept only a whole string.
bool gj_parse_integer(const char *text, int64_t *value);
bool gj_parse_real(const char *text, double *value);

// Appends to the string in `buffer`, cutting what does not fit.
void gj_append(char *buffer, size_t size, const char *format, ...) GJ_PRINTF(3);

// Switches this thread alone.
locale_t gj_enter_c_locale(void);
void gj_leave_c_locale(locale_t previous);
