#include "tests/sim/references.hpp"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace sim {

namespace {

Reference read(const std::string &name) {
    std::ifstream file(SOURCE_ROOT "/tests/sim/references/" + name);
    if (!file)
        throw std::runtime_error("cannot read " + name);
    Reference reference;
    for (std::string line; std::getline(file, line);) {
        if (line.empty() || line[0] == '#')
            continue;
        const size_t colon = line.find(':');
        std::istringstream words(line.substr(colon + 1));
        for (std::string word; words >> word;)
            reference[line.substr(0, colon)].push_back(word == "-" ? 0 : std::stoull(word, nullptr, 16));
    }
    return reference;
}

} // namespace

const Reference &cute() {
    static const Reference values = read("cute.txt");
    return values;
}

const Reference &triton() {
    static const Reference values = read("triton.txt");
    return values;
}

u32 layout_at(const std::vector<u64> &layout, u32 index) {
    u64 value = 0;
    for (size_t bit = 0; index >> bit; bit++)
        value ^= index >> bit & 1 ? layout.at(bit) : 0;
    return u32(value);
}

} // namespace sim
