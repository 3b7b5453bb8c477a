#pragma once

#include <stdexcept>
#include <string_view>

namespace whilst::test {

/// Each harness defines this. `name` tells apart the fuzzers that share one. An exception is a finding.
void fuzz(std::string_view name, std::string_view bytes);

inline void expect(bool holds, const char* property) {
    if (!holds) throw std::logic_error(property);
}

}  // namespace whilst::test
