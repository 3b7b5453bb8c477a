#include "runtime/jobs/workspace_scope.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/upgrade/format_2_submissions.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

using store::index_row;

constexpr duration counter_patience = std::chrono::seconds(10);

std::string submission_address(const std::string& job_id) {
    return "whilst/" + job_id + "/submission";
}

index_row row_for(std::uint64_t number, const job_record& job) {
    const bool has_conversation = !job.spec.conversation_id.empty();
    return {.number = number,
            .record = has_conversation ? index_row::holds::conversation_job : index_row::holds::workspace_job,
            .id = job.id(),
            .name = job.spec.name};
}

// A record as whilst writes it has its handle near the start, so listing parses no record twice.
std::optional<std::uint64_t> handle_at_start(store::file& record, const std::string& id) {
    constexpr std::size_t start_size = 128;
    constexpr std::string_view key = R"("handle":")";
    const std::string start = record.read(0, start_size);
    const std::size_t found = start.find(key);
    if (found == std::string::npos || start.find(id) == std::string::npos) return std::nullopt;
    const std::size_t from = found + key.size();
    const std::size_t to = start.find('"', from);
    return to == std::string::npos ? std::nullopt : store::parse_handle(start.substr(from, to - from));
}

}  // namespace

workspace_scope::workspace_scope(const supervisor_options& options, problem_handler on_problem)
    : options_(options),
      on_problem_(std::move(on_problem)),
      store_(options.storage.jobs()),
      handles_(options.storage.files, options.storage.state_folder(), store_, on_problem_),
      index_(options.storage.files, options.storage.state_folder()) {}

awaitable<void> workspace_scope::enrol(job_record& job) {
    if (!has_folder_) options_.storage.make_state_folder();
    has_folder_ = true;
    const std::function<void(std::uint64_t)> add_row = [&](std::uint64_t number) {
        index_.write(row_for(number, job));
    };
    auto handle = handles_.try_next(add_row);
    for (duration waited{}; !handle; handle = handles_.try_next(add_row)) {
        if (++waited > counter_patience) throw error(errc::storage_error, "another process holds the handle counter");
        co_await options_.clock->sleep(duration(1));
    }
    // Jobs that are submitted together all take their handles during this pause, and share one sync.
    co_await yield();
    handles_.sync();
    // If a power cut took both this row and the job's record, the name would go back to an earlier job.
    if (!job.spec.name.empty()) index_.sync();
    job.handle = std::move(*handle);
}

store::descriptor workspace_scope::announce(const job_record& job) {
    constexpr int most_waiting = 64;
    return job.spec.name.empty() ? store::descriptor() : os::listen_on(submission_address(job.id()), most_waiting);
}

// In this order: a submitter that lets go between the two has stored the record, or never will.
bool workspace_scope::is_being_submitted(const std::string& id) const {
    return store::is_uuid(id) && !options_.storage.files->status(store_.record_path(id)) &&
           os::connect_to(submission_address(id));
}

void workspace_scope::withdraw(const job_record& job) {
    try {
        const auto number = store::parse_handle(job.handle);
        if (number && !store_.load(job.id())) index_.forget_record(*number);
    } catch (const error&) {
        // The row then leads to no record, which a lookup finds out for itself.
    }
}

awaitable<void> workspace_scope::clear_name(std::string name) {
    co_await refresh();
    const auto clear = [&](const index_row& row) {
        if (!row.is_name_cleared) index_.clear_name(row.number);
        return false;
    };
    if (!visit_named(name, letter_case::same, clear)) visit_named(name, letter_case::any, clear);
}

// Nothing is remembered of the index, since it may have been deleted, and be half rebuilt by another process.
awaitable<void> workspace_scope::refresh() {
    constexpr std::uint64_t rows_at_once = 4096;
    const std::uint64_t last = handles_.last();
    std::optional<numbered_ids> records;
    pacer pace;
    for (std::uint64_t done = last - std::min(last, store::job_index::most_rows); done < last;) {
        const std::uint64_t first = done + 1;
        done = std::min(last, (done / rows_at_once + 1) * rows_at_once);
        const auto missing = index_.survey(done, first);
        if (!missing.empty() && !records) records = co_await scan_records();
        for (const std::uint64_t number : missing) {
            if (!may_be_starting_in_format_2(*options_.storage.files, store_, handles_, number, last, *records))
                fill_in(number, *records);
            if (pace.due()) co_await pace.rest();
        }
        if (pace.due()) co_await pace.rest();
    }
}

awaitable<std::vector<std::string>> workspace_scope::conversation_jobs_after(std::uint64_t number) {
    co_await refresh();
    std::vector<std::string> ids;
    index_.each_row(handles_.last(), number + 1, [&](const index_row& row) {
        if (row.record == index_row::holds::conversation_job) ids.emplace_back(row.id);
        return true;
    });
    co_return ids;
}

// A handle that several records have gets an empty row, so that `find_handle` looks at the records and says so.
void workspace_scope::fill_in(std::uint64_t number, const numbered_ids& records) const {
    std::optional<job_record> job;
    try {
        if (records.count(number) == 1) job = store_.load(records.find(number)->second);
    } catch (const error& failure) {
        if (failure.code() == errc::storage_error) throw;
        on_problem_(failure.what());
    }
    index_.fill_in(job ? row_for(number, *job) : index_row{.number = number});
}

awaitable<std::string> workspace_scope::find_handle(std::string handle) {
    const std::string indexed = by_id_or_handle(handle).value_or("");
    if (store::is_uuid(indexed) && store_.load(indexed).value_or(job_record{}).handle == handle) co_return indexed;
    const numbered_ids records = co_await scan_records();
    const auto found = records.equal_range(store::parse_handle(handle).value());
    const auto count = std::distance(found.first, found.second);
    if (count == 1) co_return found.first->second;
    if (count == 0) throw error(errc::background_job_not_found, fmt::format("{} has no job {}", title(), handle));
    throw error(errc::invalid_arguments, fmt::format("{} jobs have the handle {}: give an id, such as {} or {}", count,
                                                     handle, found.first->second, std::next(found.first)->second));
}

awaitable<std::vector<std::string>> workspace_scope::all_ids() {
    numbered_ids records = co_await scan_records();
    std::vector<std::string> ids;
    ids.reserve(records.size());
    for (auto& entry : records) ids.push_back(std::move(entry.second));
    co_return ids;
}

awaitable<workspace_scope::numbered_ids> workspace_scope::scan_records() {
    numbered_ids found;
    pacer pace;
    const auto names = options_.storage.files->list(store_.records_folder());
    for (const std::string& name : names) {
        if (pace.due()) co_await pace.rest();
        if (auto id = store::id_in_name(name, ".json")) {
            if (const auto number = handle_number(*id)) found.emplace(*number, std::move(*id));
        } else if (!store::id_in_name(name, ".json.tmp")) {
            on_problem_(store::stray_file_problem(store_.records_folder() / name));
        }
    }
    co_return found;
}

std::optional<std::uint64_t> workspace_scope::handle_number(const std::string& id) const {
    try {
        const auto file = options_.storage.files->open(store_.record_path(id), store::open_mode::read);
        if (!file) return std::nullopt;
        if (const auto number = handle_at_start(*file, id)) return number;
        if (const auto record = store_.load(id)) return store::parse_handle(record->handle);
    } catch (const error& failure) {
        on_problem_(failure.what());
    }
    return std::nullopt;
}

job_page workspace_scope::latest(std::size_t most) const {
    job_page page;
    const auto add_row = [&](const index_row& row) {
        if (row.record == index_row::holds::workspace_job && ++page.total <= most) page.ids.emplace_back(row.id);
        return true;
    };
    index_.each_row(handles_.last(), 1, add_row, [&](const store::block_summary& block) {
        if (page.total < most && block.workspace_jobs > 0) return false;
        page.total += block.workspace_jobs;
        return true;
    });
    return page;
}

std::optional<std::string> workspace_scope::by_id_or_handle(const std::string& key) const {
    const auto number = store::parse_handle(key);
    return number ? index_.id_at(*number) : key;
}

bool workspace_scope::visit_named(std::string_view name, letter_case how,
                                  const store::job_index::row_visitor& visit) const {
    bool is_found = false;
    const auto compare = [&](const index_row& row) {
        if (how == letter_case::same ? row.name != name : !boost::iequals(row.name, name)) return true;
        is_found = true;
        return visit(row);
    };
    index_.each_row(handles_.last(), 1, compare,
                    [name](const store::block_summary& block) { return !block.may_have(name); });
    return is_found;
}

std::optional<named_job> workspace_scope::by_name(std::string_view name, letter_case how) const {
    std::optional<named_job> found;
    visit_named(name, how, [&](const index_row& row) {
        // Its submitter has had no answer yet, so this lookup counts as the earlier of the two.
        if (!found && !row.is_name_cleared && is_being_submitted(row.job_id())) return true;
        if (!found) found = {row.is_name_cleared ? "" : row.job_id()};
        if (!row.job_id().empty()) found->handle = store::format_handle(row.number);
        return found->handle.empty();
    });
    return found;
}

}  // namespace whilst
