// The pieces of a tile go to adjacent teams.
struct Scheduler {
    bool done = false;

    DEVICE explicit Scheduler(const Params &) {}

    DEVICE bool next(const Params &p, Work &work) {
        if (done)
            return false;
        done = true;
        const auto [tile, remainder] = divide(team_index(), p.split);
        const int piece = remainder, begin = piece * p.piece_steps + min(piece, p.longer_pieces);
        work = {locate_tile(p, tile, team_member()), begin, begin + p.piece_steps + (piece < p.longer_pieces), piece};
        return true;
    }
};

struct Pieces {
    int count, counter;

    DEVICE Pieces(const Params &p, int tile) : count(p.split.value), counter(tile) {}

    DEVICE int slot(int piece) const {
        return counter * count + piece;
    }
};
