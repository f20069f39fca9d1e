// Vector clocks, which tell whether one thread's use of tensor memory is ordered after another's.
#pragma once

#include <algorithm>
#include <vector>

#include "tests/sim/machine.hpp"

namespace sim {

// The latest of a sequence of operations that complete in order. With a count of 0, none.
struct Event {
    u32 sequence = 0, count = 0;
};

class Clock {
  public:
    bool covers(Event event) const {
        return event.count == 0 || (event.sequence < counts.size() && counts[event.sequence] >= event.count);
    }

    void add(Event event) {
        if (covers(event))
            return;
        counts.resize(std::max<size_t>(counts.size(), event.sequence + 1));
        counts[event.sequence] = event.count;
    }

    void add(const Clock &other) {
        counts.resize(std::max(counts.size(), other.counts.size()));
        for (size_t i = 0; i < other.counts.size(); i++)
            counts[i] = std::max(counts[i], other.counts[i]);
    }

  private:
    std::vector<u32> counts;
};

// What a barrier carries from those who arrive to those who wait.
struct Relay {
    Clock arriving, released;
};

} // namespace sim
