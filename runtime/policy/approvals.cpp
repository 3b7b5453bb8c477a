#include "runtime/policy/approvals.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"

#include <whilst/rules.hpp>

#include <boost/json/serialize.hpp>

#include <algorithm>

namespace whilst {
namespace {

constexpr int approvals_format = 1;
constexpr std::size_t most_approvals = 2000;

}  // namespace

std::vector<std::string> prefixes_of(const approval_request& request) {
    if (request.action.subject_kind != subject_kind::command || request.ruling.by_rule) return {};
    auto rules = request.ruling.missing_rules.empty() ? rules_allowing(request.action) : request.ruling.missing_rules;
    if (std::ranges::count(rules, request.action.tool_name) > 0) rules.clear();
    return rules;
}

std::vector<std::string> saved_approvals(const storage& place) {
    const auto name = place.state_folder() / "approvals.json";
    try {
        const auto text = store::read_file(*place.files, name, std::size_t{16} << 20U);
        if (!text) return {};
        const json::object stored = store::parse_object(*text);
        store::check_format(stored, approvals_format);
        return store::field<std::vector<std::string>>(stored, "approved");
    } catch (const std::exception&) {
        store::blame(name);
    }
}

void save_approvals(const storage& place, std::span<const std::string> more) {
    std::vector<std::string> all = saved_approvals(place);
    all.insert(all.end(), more.begin(), more.end());
    const json::array kept(all.end() - static_cast<std::ptrdiff_t>(std::min(all.size(), most_approvals)), all.end());
    const json::object stored{{"format", approvals_format}, {"approved", kept}};
    place.make_state_folder();
    if (!store::replace_file(*place.files, place.state_folder() / "approvals.json", json::serialize(stored) + '\n',
                             store::durability::whole, place.state_folder() / (store::random_uuid() + ".write.tmp"))) {
        throw error(errc::storage_error, place.state_folder().native() + " has been removed");
    }
}

}  // namespace whilst
