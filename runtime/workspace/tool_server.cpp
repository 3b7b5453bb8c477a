#include "runtime/jobs/job_table.hpp"
#include "runtime/workspace/calls/pipeline.hpp"
#include "store/base/ids.hpp"

#include <whilst/tool_server.hpp>

#include <boost/json/serialize.hpp>

namespace whilst {

class tool_server::impl : public caller {
public:
    impl(const asio::any_io_executor& executor, agent_options given)
        : options(std::move(given)),
          settings{.storage = options.storage.resolved(),
                   .limits = options.limits,
                   .executors = options.executors,
                   .processes = options.processes,
                   .clock = options.clock,
                   .secrets = options.secrets,
                   .on_problem =
                       [watcher = options.observer](std::string_view line) {
                           if (watcher) watcher->on_notice(line);
                       }},
          shared(executor, settings, options.hooks,
                 authoriser(executor, options.policy, options.approver, options.audit, options.confinement,
                            settings.storage)),
          tools(tool_registry(options.tools).snapshot()),
          never_(executor) {}

    history& own_history() override { return notes_; }

    awaitable<void> until_needed(std::span<const std::string> watched) override {
        const auto is_ready = [this](const std::string& id) {
            return shared.jobs.find(id).value_or(job_record{}).ready;
        };
        const auto is_service = [this](const std::string& id) {
            return shared.jobs.find(id).value_or(job_record{}).spec.service;
        };
        while (std::ranges::none_of(watched, is_service)) co_await never_.wait();
        while (std::ranges::none_of(watched, is_ready)) co_await options.clock->sleep(std::chrono::milliseconds(100));
    }

    awaitable<std::string> delegate(subagent_spec /*spec*/, std::string /*id*/) override {
        throw error(errc::invalid_arguments, "there is no model here for a subagent");
    }

    /// Takes in the jobs that other processes have started.
    awaitable<void> learn_jobs() {
        job_table table(shared.jobs.get_executor(), settings);
        const auto ids = co_await table.ids();
        for (const std::string& id : ids) {
            const auto job = co_await table.look(id);
            if (job && job->spec.conversation_id.empty()) notes_.know_job(*job);
        }
    }

    awaitable<reply> call(const std::string& name, const json::object& arguments) {
        open_call made_call{{store::random_uuid(), name, json::serialize(arguments)}, store::random_uuid()};
        pipeline one(shared, *this, *tools, std::move(made_call));
        job_names names(notes_);
        co_await one.admit(names, false, std::nullopt);
        if (!one.has_result()) co_await one.execute();
        history_entry entry = one.to_entry();
        if (entry.started) notes_.know_job(*entry.started);
        shared.check_protected_paths();
        reply made{std::move(entry.message.text), entry.message.is_error, std::move(entry.started)};
        co_return made;
    }

    const agent_options options;
    const supervisor_options settings;
    workspace shared;
    const std::shared_ptr<const tool_snapshot> tools;

private:
    history notes_{"", std::nullopt, options.secrets};
    condition never_;
};

tool_server::tool_server(const asio::any_io_executor& executor, agent_options options)
    : state_(std::make_shared<impl>(executor, std::move(options))) {}

std::span<const tool_spec> tool_server::tools() const {
    return state_->tools->specs();
}

awaitable<tool_server::reply> tool_server::call(std::string name, json::object arguments) {
    const bool may_name_others = name == "list_background_jobs";
    if (may_name_others) co_await state_->learn_jobs();
    reply first = co_await state_->call(name, arguments);
    // That refusal comes before anything is done.
    if (!first.is_error || !first.text.starts_with("Error [background_job_not_found]")) co_return first;
    co_await state_->learn_jobs();
    co_return co_await state_->call(name, arguments);
}

supervisor& tool_server::jobs() {
    return state_->shared.jobs;
}

awaitable<void> tool_server::close() {
    co_await state_->shared.jobs.async_close(close_mode::keep_jobs);
}

}  // namespace whilst
