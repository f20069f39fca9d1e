// The first p.tail_tiles tiles are the partial wave, and go last. As many teams take a first piece each, and so stay
// at the same k. The other teams take turns at the later pieces, which have p.piece_steps each.
struct Scheduler {
    uint32 whole, cut = team_index();

    DEVICE explicit Scheduler(const Params &p) : whole(p.tail_tiles + team_index()) {}

    DEVICE bool next(const Params &p, Work &work) {
        uint32 index = whole;
        if (whole < p.tiles) {
            work.k_begin = work.piece = 0;
            work.k_end = p.k_steps;
            whole += team_count();
        } else if (cut < p.tail_tiles * p.pieces) {
            const auto [piece, tile] = divide(cut, p.tail);
            index = tile;
            work.piece = piece;
            work.k_end = p.k_steps - (p.pieces - 1 - piece) * p.piece_steps;
            work.k_begin = piece > 0 ? work.k_end - p.piece_steps : 0;
            cut += piece > 0 ? team_count() - p.tail_tiles : p.tail_tiles * p.pieces;
        } else {
            return false;
        }
        work.tile = locate_tile(p, index, team_member());
        return true;
    }
};

struct Pieces {
    int count, counter;

    DEVICE Pieces(const Params &p, int tile) : count(tile < p.tail_tiles ? p.pieces : 1), counter(tile) {}

    DEVICE int slot(int piece) const {
        return counter * count + piece;
    }
};
