#include <string.h>

#include "device/device.h"

void gj_copy_rows_on_host(gj_rows to, gj_rows from) {
    for (size_t row = 0; row < from.count; row++)
        memcpy(to.data + row * to.pitch, from.data + row * from.pitch, from.width);
}
