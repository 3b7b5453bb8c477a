#include "runtime/policy/approvals.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"

#include <whilst/rules.hpp>

#include <algorithm>

namespace whilst {
namespace {

constexpr store::json_file approvals_file;
constexpr std::size_t most_approvals = 2000;

}  // namespace

std::vector<std::string> prefixes_of(const approval_request& request) {
    if (request.action.subject_kind != subject_kind::command || request.ruling.by_rule) return {};
    auto rules = request.ruling.missing_rules.empty() ? rules_allowing(request.action) : request.ruling.missing_rules;
    if (std::ranges::count(rules, request.action.tool_name) > 0) rules.clear();
    return rules;
}

std::vector<std::string> saved_approvals(const storage& place) {
    const auto decode = [](const auto& stored) { return store::field<std::vector<std::string>>(stored, "approved"); };
    return approvals_file.load(*place.files, place.state_folder() / "approvals.json", decode)
        .value_or(std::vector<std::string>());
}

void save_approvals(const storage& place, std::span<const std::string> more) {
    std::vector<std::string> all = saved_approvals(place);
    all.insert(all.end(), more.begin(), more.end());
    const json::array kept(all.end() - static_cast<std::ptrdiff_t>(std::min(all.size(), most_approvals)), all.end());
    place.make_state_folder();
    store::publish_file(*place.files, place.state_folder() / "approvals.json",
                        approvals_file.encode({{"approved", kept}}), store::durability::whole);
}

}  // namespace whilst
