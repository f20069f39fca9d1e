// The pieces of a tile go to adjacent teams.
struct Scheduler {
    bool done = false;

    DEVICE explicit Scheduler(const Params &) {}

    DEVICE bool next(const Params &p, Work &work) {
        if (done)
            return false;
        done = true;
        const uint32 split = p.split, piece = team_index() % split;
        const uint32 steps = p.k_steps / split, longer = p.k_steps % split;
        const int begin = piece * steps + min(piece, longer);
        work = {locate_tile(p, team_index() / split, team_member()), begin, begin + int(steps + (piece < longer)),
                int(piece)};
        return true;
    }
};

struct Pieces {
    int count, counter;

    DEVICE Pieces(const Params &p, int tile) : count(p.split), counter(tile) {}

    DEVICE int slot(int piece) const {
        return counter * count + piece;
    }
};
