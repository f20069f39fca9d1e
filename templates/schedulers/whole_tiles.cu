// Teams take whole tiles in turn.
struct Scheduler {
    uint32 index = team_index();

    DEVICE explicit Scheduler(const Params &) {}

    DEVICE bool next(const Params &p, Work &work) {
        if (index >= p.tiles)
            return false;
        work = {locate_tile(p, index, team_member()), 0, p.k_steps, 0};
@ if scheduler.one_tile_each then
        index = ~0u; // shows the compiler that there is no loop
@ else
        index += team_count();
@ end
        return true;
    }
};
