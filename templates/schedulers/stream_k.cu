// The first p.shared_tiles tiles are one line of steps, of which each team takes p.share. The rest go whole.
struct Scheduler {
    uint32 step, end, whole;

    DEVICE explicit Scheduler(const Params &p)
        : step(team_index() * p.share.value), end(min(step + p.share.value, p.shared_steps)),
          whole(p.shared_tiles + team_index()) {}

    DEVICE bool next(const Params &p, Work &work) {
        uint32 index = whole;
        if (step < end) {
            index = divide(step, p.tile_steps).quotient;
            const uint32 first = index * p.k_steps;
            work.k_begin = step - first;
            work.k_end = min(end - first, p.k_steps);
            work.piece = team_index() - divide(first, p.share).quotient;
            step = first + work.k_end;
        } else if (whole < p.tiles) {
            work.k_begin = work.piece = 0;
            work.k_end = p.k_steps;
            whole += team_count();
        } else {
            return false;
        }
        work.tile = locate_tile(p, index, team_member());
        return true;
    }
};

// A team cuts at most two tiles, the one that it ends in and the one that it starts in, and has a slot for each.
struct Pieces {
    int count, counter; // the counter is that of the team with the first piece, which ends in no other tile

    DEVICE Pieces(const Params &p, int tile) {
        const uint32 first = uint32(tile) * p.k_steps;
        counter = divide(first, p.share).quotient;
        count = tile < p.shared_tiles ? divide(first + p.k_steps - 1, p.share).quotient - counter + 1 : 1;
    }

    DEVICE int slot(int piece) const {
        return 2 * (counter + piece) + (piece > 0);
    }
};
