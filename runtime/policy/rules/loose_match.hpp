#pragma once

#include <string_view>

namespace whilst {

/// Whether a person might take a command for the one in a pattern, though its options are elsewhere, spelled together
/// or apart, or more: `git -C . push` for `git push *`, or `rm -f -r x` for `rm -rf *`. Both have NUL between their
/// words. Past `known` bytes of `line`, an expansion could give any operand.
bool matches_loosely(std::string_view pattern, std::string_view line, std::size_t known);

}  // namespace whilst
