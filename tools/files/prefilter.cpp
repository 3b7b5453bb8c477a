#include "tools/files/prefilter.hpp"

#include "tools/files/letter_cases.hpp"
#include "tools/files/line_endings.hpp"

#include <re2/filtered_re2.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace whilst::tools::files {
namespace {

/// Choosing a clause takes time in the square of this.
constexpr std::size_t most_atoms = 128;
constexpr std::size_t most_passes = 32;
constexpr std::size_t most_clauses = 3;
constexpr int least_further_rarity = 6;

bool can_match_with(const re2::FilteredRE2& analysis, const std::vector<int>& present) {
    std::vector<int> possible;
    analysis.AllPotentials(present, &possible);
    return !possible.empty();
}

/// RE2 does not show how its atoms combine, but says whether a text with some of them could match. This moves from
/// `absent` to `present` each atom that still allows no match, in order, so a match needs one of those that stay.
void keep_needed(const re2::FilteredRE2& analysis, std::vector<int> present, std::vector<int>& absent) {
    std::vector<int> needed;
    for (const int atom : absent) {
        present.push_back(atom);
        if (!can_match_with(analysis, present)) continue;
        present.pop_back();
        needed.push_back(atom);
    }
    absent = std::move(needed);
}

/// A line that has one of the chosen atoms, in any case, has one of these needles. None, if no such list is known, and
/// the clause must be dropped.
std::vector<needle> needles_for(const std::vector<std::string>& atoms, const std::vector<int>& chosen) {
    std::vector<needle> needles;
    std::string all;
    for (const int atom : chosen) {
        needles.emplace_back(atoms[atom]);
        all += atoms[atom];
    }
    const auto further = further_cases(all);
    if (!further) return {};
    // Cyrillic's further cases share their first two bytes, so one needle finds them all, and a phrase needs no group.
    std::set<std::string> starts;
    for (const std::string& letter : *further) starts.insert(letter.substr(0, 2));
    for (const std::string& start : starts) needles.emplace_back(start);
    return needles;
}

}  // namespace

prefilter::prefilter(std::string_view pattern) {
    re2::FilteredRE2 analysis(1);
    // With one expression alone, RE2 may prune every link to an alternative whose atoms are much shared, and then says
    // that it can never match. With two, it always keeps one.
    for (int copy = 0, id = 0; copy < 2; ++copy) {
        if (analysis.Add({pattern.data(), pattern.size()}, RE2::Quiet, &id) != RE2::NoError) return;
    }
    std::vector<std::string> atoms;
    analysis.Compile(&atoms);
    if (atoms.size() > most_atoms) return;

    const std::vector<needle> needles(atoms.begin(), atoms.end());
    std::vector<int> unused(atoms.size());
    std::iota(unused.begin(), unused.end(), 0);
    std::ranges::stable_sort(unused, {}, [&](int atom) { return needles[atom].rarity(); });
    std::vector<int> used;
    std::size_t room = most_passes;
    for (std::size_t round = 0; round < most_clauses && !unused.empty() && !can_match_with(analysis, used); ++round) {
        std::vector<int> clause = unused;
        keep_needed(analysis, used, clause);
        used.insert(used.end(), clause.begin(), clause.end());
        std::erase_if(unused, [&](int atom) { return std::ranges::count(clause, atom) > 0; });
        if (clause.empty()) continue;
        // A further clause with a needle as common as a space or a digit costs more than it saves.
        if (!clauses_.empty() && needles[clause.front()].rarity() < least_further_rarity) continue;
        auto groups = needle_group::share_out(needles_for(atoms, clause));
        if (groups.empty() || groups.size() > room) continue;
        room -= groups.size();
        clauses_.push_back(std::move(groups));
    }
}

prefilter::pass::pass(const prefilter& filter, std::string_view lines) : lines_(lines) {
    clauses_.reserve(filter.clauses_.size());
    for (const auto& clause : filter.clauses_) {
        clauses_.emplace_back().reserve(clause.size());
        for (const needle_group& each : clause) clauses_.back().push_back({&each});
    }
}

std::size_t prefilter::pass::next(std::size_t from) {
    // Each clause searches on from the line that the last one reached, so the rarest in this text sets the pace.
    for (std::size_t agreed = 0, turn = 0; agreed < clauses_.size(); turn = (turn + 1) % clauses_.size()) {
        const std::size_t found = first_of(clauses_[turn], from);
        if (found == std::string_view::npos) return found;
        const std::size_t passed = start_of_line(lines_.substr(from), found - from);
        agreed = passed == 0 ? agreed + 1 : 1;
        from += passed;
    }
    return from;
}

std::size_t prefilter::pass::first_of(std::vector<cursor>& clause, std::size_t from) {
    std::size_t first = std::string_view::npos;
    for (cursor& each : clause) {
        if (!each.has_searched || each.found_at < from) each = {each.sought, each.sought->find(lines_, from), true};
        first = std::min(first, each.found_at);
    }
    return first;
}

}  // namespace whilst::tools::files
