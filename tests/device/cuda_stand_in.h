// Stands in for the CUDA driver: an H100 that runs nothing, and notes what it is asked.
// GEMM_JIT_TEST_CAPABILITY=103 gives it another compute capability.
#pragma once

#include <stdbool.h>

// A context is the address of one of these.
typedef struct stand_in_context {
    int green_sms; // 0 unless it is a green context
} stand_in_context;

// A stream is the address of one of these, or NULL.
typedef struct stand_in_stream {
    stand_in_context *context;
} stand_in_stream;

typedef struct stand_in_driver {
    stand_in_context primary, *current;
    bool lacks_pools, is_capturing;
    bool knows_no_context_of_green_stream; // as drivers of CUDA 12.4 do
    int live_allocations, stream_waits;
    struct {
        stand_in_context *context; // of the stream that it went to
        unsigned grid;
        bool is_dependent;
    } launch; // the last
} stand_in_driver;

extern stand_in_driver stand_in;
