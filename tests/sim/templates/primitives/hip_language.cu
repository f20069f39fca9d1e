// tests/sim/language.hpp stands in for this.
