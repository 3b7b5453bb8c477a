#pragma once

#include "tools/files/needle_group.hpp"

#include <vector>

namespace whilst::tools::files {

/// Rules out the lines that lack the literals which every match of a pattern has.
///
/// It must not be given a line that has `ſ` or the kelvin sign. `(?i)` takes those for `s` and `k`, and a search for
/// them too would slow nearly every pattern.
class prefilter {
public:
    /// One pass over some whole lines. The filter and the lines must outlive it.
    class pass {
    public:
        pass(const prefilter& filter, std::string_view lines);

        /// The start of the first line that may match, from the line at `from` on, or `npos`. `from` must not go back.
        std::size_t next(std::size_t from);

    private:
        struct cursor {
            const needle_group* sought;
            std::size_t found_at = 0;
            bool has_searched = false;
        };

        std::size_t first_of(std::vector<cursor>& clause, std::size_t from);

        std::string_view lines_;
        std::vector<std::vector<cursor>> clauses_;
    };

    /// Rules out nothing.
    prefilter() = default;
    explicit prefilter(std::string_view pattern);

    /// False if the pattern needs no literal, or has too many to choose from for a search of each to pay.
    bool is_useful() const { return !clauses_.empty(); }

private:
    /// A matching line has at least one needle of each clause.
    std::vector<std::vector<needle_group>> clauses_;
};

}  // namespace whilst::tools::files
