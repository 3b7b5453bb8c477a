#include "runtime/workspace/calls/job_names.hpp"

#include <whilst/error.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst {

std::string job_name_in(const tool* called, const tool_call& call) {
    if (called == nullptr || called->jobs.part != job_traits::role::schedules ||
        call.arguments.find("name") == std::string::npos)
        return {};
    boost::system::error_code malformed;
    const json::value parsed = json::parse(call.arguments, malformed);
    if (const auto* fields = parsed.if_object()) {
        const auto* name = fields->if_contains("name");
        return name != nullptr && name->is_string() ? std::string(name->get_string()) : "";
    }
    std::string name;
    RE2::PartialMatch(call.arguments, R"re(name\\?"\s*:\s*\\?"([\w-]+))re", &name);
    return name;
}

std::optional<named_job> reply_scope::by_name(std::string_view name, letter_case how) const {
    const auto id = foreseen_.find(name, how);
    return id ? id : logged_.by_name(name, how);
}

void reply_scope::resolve_dependencies(json::object& arguments) const {
    auto* after = arguments.if_contains("after");
    if (after == nullptr) return;
    for (json::value& one : after->as_array()) {
        try {
            one = resolve(one.as_string());
        } catch (const error& failure) {
            throw error(errc::background_job_not_found, fmt::format("it cannot wait: {}", failure.what()));
        }
    }
}

}  // namespace whilst
