#include "runtime/jobs/job_table.hpp"

#include "runtime/jobs/recovery.hpp"
#include "store/base/ids.hpp"
#include "store/records/job_store.hpp"

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace whilst {
namespace {

// A record as whilst writes it has its handle near the start, so finding a job parses no other's record.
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

struct job_table::finder {
    finder(const asio::any_io_executor& executor, const supervisor_options& options)
        : executors(executor, options), recovery(executor, options, executors) {}

    executor_set executors;
    whilst::recovery recovery;
};

job_table::job_table(const asio::any_io_executor& executor, supervisor_options options)
    : options_(with_resolved_storage(std::move(options))),
      store_(options_.storage.jobs(options_.secrets)),
      finder_(std::make_unique<finder>(executor, options_)) {
    if (!options_.on_problem) options_.on_problem = [](std::string_view) {};
}

job_table::~job_table() = default;

awaitable<std::vector<job_table::entry>> job_table::scan() {
    co_await finder_->recovery.prepare();
    std::vector<entry> found;
    pacer pace;
    const auto names = options_.storage.files->list(store_.records_folder());
    for (const std::string& name : names) {
        if (pace.due()) co_await pace.rest();
        if (auto id = store::id_in_name(name, ".json")) {
            if (const auto number = handle_number(*id)) found.push_back({*number, std::move(*id)});
        } else if (!store::id_in_name(name, ".json.tmp")) {
            options_.on_problem(store::stray_file_problem(store_.records_folder() / name));
        }
    }
    co_return found;
}

std::optional<std::uint64_t> job_table::handle_number(const std::string& id) const {
    try {
        const auto file = options_.storage.files->open(store_.record_path(id), store::open_mode::read);
        if (!file) return std::nullopt;
        if (const auto number = handle_at_start(*file, id)) return number;
        if (const auto record = store_.load(id)) return store::parse_handle(record->handle);
    } catch (const error& failure) {
        options_.on_problem(failure.what());
    }
    return std::nullopt;
}

awaitable<std::vector<std::string>> job_table::ids() {
    auto found = co_await scan();
    std::ranges::sort(found, {}, [](const entry& one) { return std::tie(one.number, one.id); });
    std::vector<std::string> ordered;
    ordered.reserve(found.size());
    for (entry& one : found) ordered.push_back(std::move(one.id));
    co_return ordered;
}

awaitable<std::optional<job_record>> job_table::look(std::string id) {
    co_await yield();
    try {
        co_return co_await load_current(std::move(id));
    } catch (const error& failure) {
        options_.on_problem(failure.what());
        co_return std::nullopt;
    }
}

awaitable<job_record> job_table::find(std::string id_or_handle) {
    std::vector<job_record> jobs;
    if (store::is_uuid(id_or_handle)) {
        auto job = co_await load_current(id_or_handle);
        if (job) jobs.push_back(std::move(*job));
    } else if (const auto number = store::parse_handle(id_or_handle)) {
        const auto entries = co_await scan();
        for (const entry& one : entries) {
            if (one.number != *number) continue;
            auto job = co_await look(one.id);
            if (job) jobs.push_back(std::move(*job));
        }
    } else if (is_job_name(id_or_handle)) {
        const auto ordered = co_await ids();
        for (auto id = ordered.rbegin(); id != ordered.rend() && jobs.empty(); ++id) {
            auto job = co_await look(*id);
            if (job && boost::iequals(job->spec.name, id_or_handle)) jobs.push_back(std::move(*job));
        }
    } else {
        throw error(errc::invalid_arguments,
                    fmt::format("\"{}\" is neither a handle, such as bg_0001, nor a job's name or UUID", id_or_handle));
    }
    if (jobs.empty()) throw error(errc::background_job_not_found, "this workspace has no job " + id_or_handle);
    if (jobs.size() > 1) {
        throw error(errc::invalid_arguments, fmt::format("{} jobs have the handle {}: give an id, such as {} or {}",
                                                         jobs.size(), id_or_handle, jobs[0].id(), jobs[1].id()));
    }
    co_return std::move(jobs.front());
}

awaitable<std::optional<job_record>> job_table::load_current(std::string id) {
    recovery& current = finder_->recovery;
    co_await current.prepare();
    auto job = store_.load(id);
    if (!job || job->end) co_return job;
    probe_result result = co_await current.probe(*job);
    if (result.record) job = std::move(result.record);
    if (result.found == probe_result::state::gone) job = co_await current.record_gone(*job, true);
    co_return job;
}

std::optional<output_slice> job_table::read(const job_record& ended, std::uint64_t offset, std::size_t limit) const {
    return store_.read_output(ended, offset, limit);
}

}  // namespace whilst
