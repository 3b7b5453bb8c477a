#include "runtime/policy/approvals.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"

#include <whilst/rules.hpp>

#include <algorithm>

namespace whilst {
namespace {

constexpr store::json_file approvals_file;
constexpr std::size_t most_approvals = 2000;
// A yes to a command in the sandbox is no yes to the same one outside.
constexpr const char* in_sandbox = "in the sandbox: ";

std::string tool_grant(const action& attempt) {
    return "approved:" + attempt.tool_name;
}

std::string subject_grant(const action& attempt) {
    return tool_grant(attempt) + ":" + store::derived_uuid(attempt.subject);
}

}  // namespace

std::vector<std::string> prefixes_of(const approval_request& request) {
    if (request.action.subject_kind != subject_kind::command || request.ruling.by_rule) return {};
    auto rules = request.ruling.missing_rules.empty() ? rules_allowing(request.action) : request.ruling.missing_rules;
    if (std::ranges::count(rules, request.action.tool_name) > 0) rules.clear();
    return rules;
}

std::vector<std::string> grants_for(const approval_request& request, approval::scope covers) {
    std::vector<std::string> grants =
        covers == approval::scope::same_prefix ? prefixes_of(request) : std::vector<std::string>();
    if (covers == approval::scope::same_tool) grants.push_back(tool_grant(request.action));
    if (covers != approval::scope::this_call) grants.push_back(subject_grant(request.action));
    for (std::string& grant : grants) grant.insert(0, request.ruling.confined == confined::no ? "" : in_sandbox);
    return grants;
}

bool is_covered(const approval_request& request, const std::function<bool(const std::string&)>& is_granted) {
    const auto holds = [&](const std::string& grant) {
        return is_granted(grant) || (request.ruling.confined != confined::no && is_granted(in_sandbox + grant));
    };
    // `pytest *` covers `pytest tests *`.
    const auto holds_for_prefix = [&](const std::string& prefix) {
        return holds(prefix) || holds(prefix.substr(0, prefix.find(' ')) + " *)");
    };
    const auto prefixes = prefixes_of(request);
    // A yes to a whole tool does not answer a rule that asks about this very subject.
    return holds(subject_grant(request.action)) || (!request.ruling.by_rule && holds(tool_grant(request.action))) ||
           (!prefixes.empty() && std::ranges::all_of(prefixes, holds_for_prefix));
}

bool is_readable_grant(std::string_view grant) {
    return !store::is_uuid(grant.substr(grant.rfind(':') + 1));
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
