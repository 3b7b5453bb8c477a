#include "tools/jobs/wait_tool.hpp"

#include "tools/arguments.hpp"
#include "tools/jobs/job_report.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_set>

namespace whilst::tools {
namespace {

constexpr std::size_t most_rows = 1000;
constexpr std::size_t room_for_notes = 250;

/// The jobs of one wait, and what ends it.
class job_watch {
public:
    job_watch(tool_context& context, const json::object& arguments)
        : context_(context),
          ends_on_failure_(!arguments.contains("timeout_s")),
          changed_(context.jobs().get_executor()) {
        const auto* given = arguments.if_contains("job_ids");
        const bool is_listed = given != nullptr && !given->as_array().empty();
        for (const job_record& job : context.undelivered_jobs()) {
            undelivered_.insert(job.id());
            if (!is_listed && !job.spec.service) ids_.push_back(job.id());
        }
        for (std::size_t i = 0; is_listed && i < given->get_array().size(); ++i) {
            const job_record job = context.find_job(given->get_array()[i].as_string());
            if (std::ranges::count(ids_, job.id()) == 0) ids_.push_back(job.id());
            if (!job.end && job.spec.service && !job.spec.bash.notify_on.empty()) starting_.emplace(job.id(), job);
        }
        wanted_ = string_argument(arguments, "mode") == "any" ? 1 : ids_.size();
    }

    const std::vector<std::string>& ids() const { return ids_; }

    bool has_bad_news() const { return has_bad_news_; }

    awaitable<void> wait(duration longest) {
        if (ids_.empty()) co_return;
        co_await first_of(until_enough(), assign(has_timed_out_, context_.pause(longest, ids_)));
        // The skips that follow from a failure come a moment after it, and belong in the same reply.
        constexpr duration skips_patience = std::chrono::seconds(2);
        if (!failed_.empty() && settled_.size() < ids_.size())
            co_await first_of(until_skips_are_known(), context_.clock().sleep(skips_patience));
    }

    /// If the wait ended before its jobs and its time limit did, the handle of one that it was still waiting for.
    std::string first_unsettled() const {
        if (has_timed_out_ || settled_.size() >= wanted_) return {};
        for (const std::string& id : ids_) {
            const job_record job = context_.find_job(id);
            if (!settled_.contains(id) && !job.end && (!job.spec.service || starting_.contains(id))) return job.handle;
        }
        return {};
    }

private:
    awaitable<void> until_enough() {
        co_await first_of(watch_all(), changed_.until([this] { return settled_.size() >= wanted_ || has_bad_news_; }));
    }

    awaitable<void> watch_all() {
        task_group waiters(context_.jobs().get_executor());
        co_await on_failure(start_and_join(waiters), waiters.stop());
    }

    awaitable<void> start_and_join(task_group& waiters) {
        pacer pace;
        for (const std::string& id : ids_) {
            waiters.spawn(watch(id));
            if (pace.due()) co_await pace.rest();
        }
        co_await waiters.join();
    }

    awaitable<void> watch(std::string id) {
        auto settling = starting_.contains(id) ? until_ended_or_ready(starting_.at(id)) : until_ended(id);
        co_await std::move(settling);
        settled_.insert(id);
        changed_.notify_all();
    }

    awaitable<void> until_ended_or_ready(const job_record& service) {
        co_await first_of(until_ended(service.id()), context_.until_ready(service));
    }

    awaitable<void> until_ended(std::string id) {
        const job_record job = co_await context_.jobs().async_wait(id);
        if (job.status() == job_status::completed) co_return;
        failed_.insert(id);
        // A failure that the model knows of would end each of its later waits at once.
        if (ends_on_failure_ && undelivered_.contains(id) && context_.superseded_by(job).empty()) has_bad_news_ = true;
    }

    awaitable<void> until_skips_are_known() {
        const auto has_failed = [this](const std::string& id) { return failed_.contains(id); };
        // Oldest first, so that each job comes after those that it depends on.
        for (const job_record& job : context_.undelivered_jobs()) {
            if (!has_failed(job.id()) && std::ranges::any_of(job.spec.after, has_failed))
                co_await until_ended(job.id());
        }
    }

    tool_context& context_;
    bool ends_on_failure_;
    condition changed_;
    std::vector<std::string> ids_;
    std::map<std::string, job_record> starting_;  ///< The services that will say when they are ready.
    std::unordered_set<std::string> undelivered_;
    std::unordered_set<std::string> settled_;  ///< Those that have ended or, being services, are ready.
    std::unordered_set<std::string> failed_;
    std::size_t wanted_ = 0;
    bool has_bad_news_ = false;
    bool has_timed_out_ = false;
};

/// Leaves out what the model has in its conversation already, and what says nothing. Every later request repeats it.
void abridge(json::object& row) {
    for (const char* known : {"job_id", "source_tool_call_id", "tool_name", "command", "output_file", "output_bytes"})
        row.erase(known);
    const auto drop_if = [](json::object& from, const char* key, const json::value& usual) {
        if (const auto* found = from.if_contains(key); found != nullptr && *found == usual) from.erase(key);
    };
    for (const char* key : {"result", "exit_code", "signal"}) drop_if(row, key, nullptr);
    drop_if(row, "stale_files", json::array());
    if (json::value* result = row.if_contains("result")) {
        drop_if(result->get_object(), "error_code", nullptr);
        drop_if(result->get_object(), "is_error", false);
    }
}

/// Among many jobs, an equal share would cut the one output that the model has to read. So failures first share half.
std::vector<std::size_t> shares_of(std::vector<std::size_t> sizes, const std::vector<bool>& have_failed,
                                   std::size_t budget) {
    std::vector<std::size_t> of_failures(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) of_failures[i] = have_failed[i] ? sizes[i] : 0;
    auto shares = text::share_budget(of_failures, budget / 2);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
        shares[i] = std::min(shares[i], of_failures[i]);
        sizes[i] -= shares[i];
        budget -= shares[i];
    }
    std::ranges::transform(shares, text::share_budget(sizes, budget), shares.begin(), std::plus());
    return shares;
}

awaitable<tool_result> report(tool_context& context, const job_watch& watch, bool is_abridged) {
    const std::span all(watch.ids());
    const auto ids = all.first(std::min(all.size(), most_rows));
    tool_result reply{.still_running = watch.first_unsettled()};
    json::array rows;
    std::vector<std::size_t> sizes;
    std::vector<std::string> files;
    std::vector<bool> have_failed;
    for (pacer pace; const std::string& id : ids) {
        if (pace.due()) co_await pace.rest();
        const job_record job = context.find_job(id);
        json::object row = co_await job_with_result(context, job, reply);
        const std::size_t share = std::min((text::result_limit - 100) / ids.size() / 4, latest_output_limit);
        if (!job.end && !(is_abridged && job.queued)) co_await add_output(context, job, std::nullopt, share, row);
        if (is_abridged) abridge(row);
        sizes.push_back(json::serialize(row).size());
        have_failed.push_back(job.end && job.status() != job_status::completed && !row.contains("superseded_by"));
        files.push_back(job.output_file());
        rows.push_back(std::move(row));
    }
    const auto shares = shares_of(sizes, have_failed, text::result_limit - room_for_notes - ids.size());
    bool lacks_paths = false;
    for (std::size_t i = 0; i < rows.size(); ++i)
        lacks_paths = !fit_result(rows[i].get_object(), shares[i], files[i]) || lacks_paths;
    json::object content;
    content["jobs"] = std::move(rows);
    if (all.size() > ids.size()) content["left_out"] = all.size() - ids.size();
    if (lacks_paths) content["cut"] = "A result that starts with [...] is whole in query_background_job.";
    if (is_abridged && !reply.still_running.empty() && !watch.has_bad_news())
        content["note"] = "The wait ended early, and the jobs run on. If nothing else needs you, wait again.";
    co_return json_reply(std::move(reply), content);
}

awaitable<tool_result> wait_for_jobs(job_tool_options options, tool_context& context, const json::object& arguments) {
    job_watch watch(context, arguments);
    const duration usual = options.default_wait ? *options.default_wait : duration::max();
    co_await watch.wait(seconds_argument(arguments, "timeout_s").value_or(usual));
    // Events come only in a conversation, which also has what an abridged row leaves out.
    co_return co_await report(context, watch, options.has_events);
}

}  // namespace

tool wait_tool(job_tool_options options) {
    const std::string limit =
        options.default_wait ? fmt::format("{} s at most", options.default_wait->count()) : "as long as it takes";
    return {
        .spec = {"wait_background_jobs",
                 fmt::format("Get the results of jobs once all (the default) or any have ended. With no job_ids: "
                             "every job whose result you lack, apart from services. With no timeout_s: {}, or until "
                             "the first failure. For a service, until its notify_on matches.",
                             limit),
                 object_schema(R"({"job_ids": {"type": "array", "items": {"type": "string"}, "maxItems": 1000},
                                       "mode": {"type": "string", "enum": ["all", "any"]},
                                       "timeout_s": {"type": "number", "minimum": 0}})",
                               {})},
        .run = std::bind_front(wait_for_jobs, options),
        .jobs = {job_traits::role::waits}};
}

}  // namespace whilst::tools
