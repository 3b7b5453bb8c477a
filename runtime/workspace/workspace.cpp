#include "runtime/conversation/stored_pictures.hpp"
#include "runtime/executors/standard_executors.hpp"
#include "runtime/sandbox/sandbox.hpp"
#include "runtime/sandbox/temporary_folder.hpp"
#include "runtime/workspace/workspace_state.hpp"
#include "store/base/ids.hpp"

#include <whilst/agent.hpp>

namespace whilst {

workspace_options take_workspace_options(agent_options& options) {
    options.storage = options.storage.resolved();
    workspace_options taken{{.storage = options.storage,
                             .limits = options.limits,
                             .executor = std::exchange(options.executor, nullptr),
                             .executors = std::exchange(options.executors, {}),
                             .processes = options.processes,
                             .clock = options.clock,
                             .secrets = options.secrets},
                            std::exchange(options.policy, default_policy),
                            std::exchange(options.audit, nullptr),
                            std::exchange(options.hooks, {}),
                            options.confinement,
                            options.log_budget};
    if (auto sweep = options.checkpoints ? options.checkpoints->expiry() : nullptr)
        taken.sweepers.push_back(std::move(sweep));
    return taken;
}

workspace_state::workspace_state(const asio::any_io_executor& executor, workspace_options given)
    : options(completed(std::move(given))),
      engine(make_job_engine(executor, static_cast<const supervisor_options&>(options))),
      jobs(supervisor_state::make_owner(engine)),
      hooks(options.hooks, options.clock),
      expiry(executor, options, {expire_lost_inboxes, expire_pictures, expire_temporary_files}) {}

workspace_options workspace_state::completed(workspace_options given) const {
    given.storage = given.storage.resolved();
    if (!given.policy) given.policy = default_policy;
    if (given.executor && given.confinement)
        given.confinement->sandbox().give_up("the host has an executor of its own");
    if (given.on_problem) return given;
    given.on_problem = [hearers = observers](std::string_view problem) {
        for (observer* one : audience(*hearers)) one->on_notice(problem);
    };
    return given;
}

workspace::workspace(const asio::any_io_executor& executor, workspace_options options)
    : state_(std::make_shared<workspace_state>(executor, std::move(options))) {}

const asio::any_io_executor& workspace::get_executor() const noexcept {
    return state_->jobs.get_executor();
}

const workspace_options& workspace::options() const {
    return state_->options;
}

supervisor& workspace::jobs() const {
    return state_->jobs;
}

void workspace_state::post(std::string_view conversation, const inbox_item& item) const {
    // A subagent's conversation has its job's id, and is never named by less than all of that.
    const auto job = store::is_uuid(conversation) ? jobs.find(std::string(conversation)) : std::nullopt;
    if (job && job->status() != job_status::running) {
        const char* why = job->end ? " has ended, and reads no more" : " has yet to start, and has no conversation";
        throw error(errc::conversation_not_found, job->handle + why);
    }
    post_to_inbox(options.storage, find_conversation(options.storage, conversation), item, options.secrets);
}

void workspace::send(std::string_view conversation, user_message message) const {
    state_->post(conversation, make_inbox_item(std::move(message)));
}

void workspace::post(std::string_view conversation, host_event event) const {
    state_->post(conversation, make_inbox_item(std::move(event)));
}

awaitable<void> workspace::expire(state self) {
    co_await self->expiry.run_if_due();
}

awaitable<prune_report> workspace::prune(state self, prune_options options) {
    // Looking ends the jobs that nobody runs any more, so that they can expire too.
    const auto ids = co_await self->jobs.async_list();
    pacer pace;
    for (const std::string& id : ids) {
        try {
            co_await self->engine->recovery.load_current(id);
        } catch (const error& failure) {
            self->report(failure.what());
        }
        if (pace.due()) co_await pace.rest();
    }
    co_return co_await self->expiry.prune(options);
}

awaitable<void> workspace::close(state self, close_mode mode) {
    co_await ignore_cancellation();
    co_await self->expiry.stop();
    co_await self->jobs.async_close(mode);
}

}  // namespace whilst
