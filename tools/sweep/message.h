// What passes between a sweep's coordinator and its workers, over a socket or MPI. All run the same program.
#pragma once

#include "db/store.h"
#include "tuner/tuner.h"

typedef enum gj_message_kind {
    // To a worker.
    GJ_START, // at first, and again after it is lost
    GJ_JOB,   // with an image of what is known of the problem; with a `variant`, only to time that against the rival
    GJ_STOP,  // give up the jobs in hand; to the coordinator, that a rank has been told to stop
    GJ_END,
    // From a worker.
    GJ_READY,
    GJ_BROKEN, // it could not start
    GJ_NOTE,   // for the log
    GJ_FOUND,  // with an image of findings
    GJ_DONE,   // its oldest job
    GJ_LOST    // it has died with its jobs; `variant` names the candidate to blame, if there is one
} gj_message_kind;

typedef struct gj_message {
    size_t size; // with the image that lies behind it
    gj_message_kind kind;
    gemm_jit_status status;
    gemm_jit_log_level level;
    gj_problem problem;
    char program[GJ_CANONICAL_SIZE]; // of the problem's epilogue, whose address means nothing to another process
    gj_machine machine;
    gj_hash templates;
    int depth; // how many jobs the worker wants to hold
    gj_variant variant;
    gj_hash kernel;
    gj_timing timing;
    double gain;      // the rival's time over the winner's; 0 if it was not timed
    bool only_proven; // of a job: unproven main loops have cost it too many workers
    bool only_compared, device_was_busy;
    char text[GJ_MESSAGE_SIZE];
} gj_message;

// A copy of `header` with the image behind it, for the caller to free. NULL if memory is out.
gj_message *gj_message_create(const gj_message *header, gj_image image);

// Makes a message from another process this one's. False if memory is out.
bool gj_message_adopt(gj_message *message);

gj_image gj_message_image(const gj_message *message);

// Both wait. NULL or false once the other end has gone.
gj_message *gj_message_read(int socket);
bool gj_message_write(int socket, const gj_message *message);
