// Any scheduler of whole tiles serves a GEMM that is grouped along k. A tile's steps count from its stretch's start.
@ inputs("scheduler")
@ include("fusion/groups/stretches.c")

namespace ungrouped {
@ include(scheduler.source)
}

struct Scheduler : ungrouped::Scheduler {
    DEVICE explicit Scheduler(const Params &p) : ungrouped::Scheduler(p) {
        wait_for_previous_kernel(); // which may be writing the ends
    }

    // An empty stretch has one step, of zeros.
    DEVICE bool next(const Params &p, Work &work) {
        if (!ungrouped::Scheduler::next(p, work))
            return false;
        const Stretch stretch = stretch_of(&p, work.tile.batch);
        work.tile.first_k = stretch.first;
        work.tile.depth = stretch.count;
        work.k_end = stretch.count ? (uint32(stretch.count) + TILE_K - 1) / TILE_K : 1;
        return true;
    }
};
