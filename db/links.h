// What probes have found of the links between devices.
#pragma once

#include "db/store.h"

typedef struct gj_probe_result {
    bool copies_arrive, stores_arrive;
    double one_way, both_ways, latency;
    char fault[256]; // empty if the link passed
} gj_probe_result;

// `setup` names the two devices, in order, and all about the machine that could change the result.
void gj_store_save_link(gj_store *store, const gj_hash *setup, const gj_probe_result *result);
bool gj_store_find_link(gj_store *store, const gj_hash *setup, gj_probe_result *result);
