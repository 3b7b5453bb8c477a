#include "jobs/file_names.hpp"

#include <whilst/error.hpp>
#include <whilst/job_table.hpp>
#include <whilst/pacer.hpp>
#include <whilst/process_executor.hpp>
#include <whilst/store/output_log.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace whilst {
namespace {

supervisor_options table_options(const asio::any_io_executor& executor, supervisor_options options) {
    options.storage = options.storage.resolved();
    if (!options.executor) options.executor = make_process_executor(executor, options.storage);
    if (!options.on_problem) options.on_problem = [](std::string_view) {};
    return options;
}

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

job_table::job_table(const asio::any_io_executor& executor, supervisor_options options)
    : options_(table_options(executor, std::move(options))),
      store_(options_.storage.files, options_.storage.workspace, options_.storage.state_folder()) {}

awaitable<std::vector<job_table::entry>> job_table::scan() {
    std::vector<entry> found;
    pacer pace;
    const auto names = options_.storage.files->list(store_.records_folder());
    for (const std::string& name : names) {
        if (pace.due()) co_await pace.rest();
        if (auto id = id_in_name(name, ".json")) {
            if (const auto number = handle_number(*id)) found.push_back({*number, std::move(*id)});
        } else if (!id_in_name(name, ".json.tmp")) {
            options_.on_problem(stray_file_problem(store_.records_folder() / name));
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
        co_return co_await load_settled(std::move(id));
    } catch (const error& failure) {
        options_.on_problem(failure.what());
        co_return std::nullopt;
    }
}

awaitable<job_record> job_table::find(std::string id_or_handle) {
    std::vector<job_record> jobs;
    if (store::is_uuid(id_or_handle)) {
        auto job = co_await load_settled(id_or_handle);
        if (job) jobs.push_back(std::move(*job));
    } else if (const auto number = store::parse_handle(id_or_handle)) {
        const auto entries = co_await scan();
        for (const entry& one : entries) {
            if (one.number != *number) continue;
            auto job = co_await look(one.id);
            if (job) jobs.push_back(std::move(*job));
        }
    } else {
        throw error(errc::invalid_arguments,
                    fmt::format("\"{}\" is neither a handle, such as bg_0001, nor a job's UUID", id_or_handle));
    }
    if (jobs.empty()) throw error(errc::background_job_not_found, "this workspace has no job " + id_or_handle);
    if (jobs.size() > 1) {
        throw error(errc::invalid_arguments, fmt::format("{} jobs have the handle {}: give an id, such as {} or {}",
                                                         jobs.size(), id_or_handle, jobs[0].id(), jobs[1].id()));
    }
    co_return std::move(jobs.front());
}

awaitable<std::optional<job_record>> job_table::load_settled(std::string id) {
    auto job = store_.load(id);
    if (!job || job->end || store_.is_claimed(id)) co_return job;
    // If somebody has deleted the log, its lock cannot be seen, and only the keeper can say that it lives.
    const auto keeper = co_await options_.executor->attach(*job, false);
    if (keeper) co_return job;
    co_return settle(*job);
}

std::optional<job_record> job_table::settle(const job_record& running) {
    try {
        return store_.settle(running, options_.secrets);
    } catch (const error& failure) {
        if (failure.code() != errc::storage_error) throw;
        options_.on_problem(fmt::format("the end of {} is not stored: {}", running.handle, failure.what()));
    }
    // The claim was free, so a record that still says `running` always will.
    auto job = store_.load(running.id());
    if (!job || job->end) return job;
    const auto log = options_.storage.files->status(store_.log_path(job->id())).value_or(store::file_status{});
    job->end = job_end{.status = job_status::interrupted, .output_bytes = log.size, .ended_at = unix_time()};
    const auto reader = [&](auto offset, auto limit) { return store_.read_output(*job, offset, limit); };
    job->end->content = store::summarise_output(reader, job->output_file(), options_.secrets);
    return job;
}

std::optional<output_slice> job_table::read(const job_record& ended, std::uint64_t offset, std::size_t limit) const {
    const job_end& end = ended.end.value();
    const auto log = options_.storage.files->open(store_.log_path(ended.id()), store::open_mode::read);
    if (!log) return std::nullopt;
    return store::read_log(*log, end.gap, end.output_bytes, offset, limit);
}

}  // namespace whilst
