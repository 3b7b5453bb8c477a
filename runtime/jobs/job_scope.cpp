#include "runtime/jobs/job_scope.hpp"

#include "store/base/ids.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {

std::string checked_job_reference(std::string_view reference) {
    std::string key(text::strip(reference));
    if (is_job_name(key)) return key;
    key = text::lower_case(key);
    if (const auto number = store::parse_handle(key)) return store::format_handle(*number);
    if (store::is_uuid(key)) return key;
    throw error(errc::invalid_arguments,
                fmt::format("\"{}\" is neither a handle, such as bg_0001, nor a job's name or UUID",
                            text::head(reference, 100)));
}

void name_table::set(const std::string& name, const named_job& job) {
    as_written_[name] = in_lower_case_[text::lower_case(name)] = job;
}

std::optional<named_job> name_table::find(std::string_view name, letter_case how) const {
    const auto& names = how == letter_case::same ? as_written_ : in_lower_case_;
    const auto found = how == letter_case::same ? names.find(name) : names.find(text::lower_case(name));
    return found == names.end() ? std::nullopt : std::optional(found->second);
}

std::optional<named_job> job_scope::find_name(std::string_view name) const {
    auto named = by_name(name, letter_case::same);
    return named ? named : by_name(name, letter_case::any);
}

std::string job_scope::resolve(std::string_view reference) const {
    const std::string key = checked_job_reference(reference);
    const bool is_name = is_job_name(key);
    const std::optional<named_job> named = is_name ? find_name(key) : std::nullopt;
    std::string id = is_name ? named.value_or(named_job{}).id : by_id_or_handle(key).value_or("");
    if (!id.empty()) return id;
    std::string message = fmt::format("{} has no job {}", title(), key);
    if (named && named->handle.empty()) message += ": the last of that name was refused, or has been pruned";
    if (named && !named->handle.empty())
        message += ": the last of that name was refused. The one before it is " + named->handle;
    throw error(errc::background_job_not_found, message);
}

void conversation_scope::add(const job_record& job) {
    const std::size_t position = positions_.emplace(job.id(), ids_.size()).first->second;
    positions_[job.handle] = position;
    if (!job.spec.name.empty()) names_.set(job.spec.name, {job.id(), job.handle});
    if (position == ids_.size()) ids_.push_back(job.id());
}

job_page conversation_scope::latest(std::size_t most) const {
    return {{ids_.rbegin(), ids_.rbegin() + static_cast<std::ptrdiff_t>(std::min(most, ids_.size()))}, ids_.size()};
}

std::optional<std::string> conversation_scope::by_id_or_handle(const std::string& key) const {
    const auto found = positions_.find(key);
    return found == positions_.end() ? std::nullopt : std::optional(ids_[found->second]);
}

}  // namespace whilst
