#include "runtime/agent/agent_loop.hpp"
#include "runtime/agent/subagent.hpp"
#include "runtime/workspace/expiry.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>
#include <whilst/workspace.hpp>

namespace whilst {
namespace {

agent_options checked_options(agent_options options) {
    if (!options.model) throw error(errc::invalid_configuration, "an agent needs a model");
    for (const hook& one : options.hooks) {
        for (const auto& name : one.tools) {
            if (name.starts_with("mcp__") || name.starts_with('/') ||
                std::ranges::any_of(options.tools, [&](const tool& known) { return known.spec.name == name; }))
                continue;
            throw error(errc::invalid_configuration, "a hook names an unknown tool, " + name);
        }
    }
    options.storage = options.storage.resolved();
    if (!options.observer) options.observer = std::make_shared<observer>();
    if (options.executor && options.confinement) options.confinement->give_up("the host has an executor of its own");
    if (!options.policy) options.policy = default_policy;
    return options;
}

history open_history(const agent_options& options) {
    const bool is_new = options.conversation.empty();
    const std::string id = is_new ? store::random_uuid() : find_conversation(options.storage, options.conversation);
    history opened(id, store::conversation_log(options.storage.files, options.storage.state_folder(), id),
                   options.secrets);
    if (!is_new) opened.lock();
    return opened;
}

/// A subagent's calls are the user's business. Its words are for its parent.
class subagent_observer : public observer {
public:
    explicit subagent_observer(observer& parent) : parent_(parent) {}

    void on_tool_call(const tool_call& call) override { parent_.on_tool_call(call); }
    void on_change(const tool_call& call, std::string_view diff) override { parent_.on_change(call, diff); }
    void on_tool_result(const tool_call& call, const message& result) override { parent_.on_tool_result(call, result); }
    void on_notice(std::string_view line) override { parent_.on_notice(line); }
    awaitable<void> until_ready() override { return parent_.until_ready(); }

private:
    observer& parent_;
};

}  // namespace

std::shared_ptr<observer> observer::for_subagent(const std::string& /*id*/) {
    return std::make_shared<subagent_observer>(*this);
}

/// Owns an agent's parts, and lets one operation at a time use its loop.
class agent::impl : public std::enable_shared_from_this<impl> {
public:
    impl(const asio::any_io_executor& executor, agent_options given)
        : options(checked_options(std::move(given))),
          shared(executor, supervisor_settings(), options.hooks,
                 authoriser(executor, options.policy, options.approver, options.audit, options.confinement,
                            options.storage)),
          loop(options, shared, open_history(options), usage, nullptr),
          idle_(executor) {
        *listener_ = this;
        shared.checkpoints = options.checkpoints;
        shared.reports_changes = options.reports_changes;
    }
    impl(const impl&) = delete;
    impl& operator=(const impl&) = delete;
    // Jobs keep the supervisor alive, but not the agent.
    ~impl() { *listener_ = nullptr; }

    /// Runs an operation of the loop, which `close` waits for.
    awaitable<void> run_exclusively(awaitable<void> operation) {
        loop.refuse_if_closing();
        refuse_if_running();
        co_await throw_if_cancelled();
        is_running_ = true;
        loop.events().wake();
        std::function<void()> leave = [this] {
            is_running_ = false;
            idle_.notify_all();
        };
        co_await finally(alongside(std::move(operation), expire_logs_when_due(options)), std::move(leave));
    }

    bool is_running() const { return is_running_; }

    void refuse_if_running() const {
        if (is_running_) throw error(errc::agent_busy, "the agent is already running");
    }

    awaitable<void> close(close_mode mode) {
        loop.begin_closing();
        while (is_running_) co_await idle_.wait();
        try {
            if (!std::exchange(is_closed_, true)) {
                loop.own_history().finish(options.confinement ? std::optional(options.confinement->mode())
                                                              : std::nullopt);
                loop.events().acknowledge_unstored();
            }
        } catch (const error& failure) {
            options.observer->on_notice(failure.what());
        }
        co_await shared.jobs.async_close(mode);
        shared.check_protected_paths();
        loop.own_history().close();
    }

private:
    // A subagent uses its parent's parts, and so keeps them alive.
    static awaitable<std::string> run_in_background(std::shared_ptr<impl> self, job_record job, job_output& log) {
        if (const auto kind = self->options.job_kinds.find(job.spec.kind); kind != self->options.job_kinds.end())
            co_return co_await kind->second->run(std::move(job), log);
        if (job.spec.kind != agent_kind)
            throw error(errc::tool_failed, "nothing here can go on with a job of the kind " + job.spec.kind);
        const subagent_parent parent{self->options, self->shared, self->usage, self->loop};
        co_return co_await run_subagent_job(parent, std::move(job), log);
    }

    supervisor_options supervisor_settings() {
        const auto work_of_agent = [listener = listener_](const job_record& job) -> std::shared_ptr<const job_work> {
            if (*listener == nullptr) return nullptr;
            return std::make_shared<job_work>(
                job_work{std::bind_front(run_in_background, (*listener)->shared_from_this(), job)});
        };
        const auto whilst_alive = [listener = listener_](auto tell) {
            return [listener, tell](const auto&... news) {
                if (*listener != nullptr) tell(**listener, news...);
            };
        };
        std::vector<std::string> kinds;
        kinds.reserve(options.job_kinds.size());
        for (const auto& [name, kind] : options.job_kinds) kinds.push_back(name);
        return {
            .storage = options.storage,
            .limits = options.limits,
            .executor = options.executor,
            .executors = options.executors,
            .processes = options.processes,
            .clock = options.clock,
            .secrets = options.secrets,
            .on_start = whilst_alive([](impl& self, const job_record& job) { self.loop.events().on_start(job); }),
            .on_end = whilst_alive([](impl& self, const job_record& job) {
                if (job.spec.bash.is_confined) self.shared.check_protected_paths();
                if (const auto kind = self.options.job_kinds.find(job.spec.kind); kind != self.options.job_kinds.end())
                    kind->second->on_end(job);
                self.loop.events().on_end(job);
            }),
            .on_notice = whilst_alive([](impl& self, const job_record& job, const job_notice& notice) {
                self.loop.events().on_notice(job, notice);
            }),
            .on_problem =
                whilst_alive([](impl& self, std::string_view problem) { self.options.observer->on_notice(problem); }),
            .work_of_agent = work_of_agent,
            .resumable_kinds = kinds};
    }

    std::shared_ptr<impl*> listener_ = std::make_shared<impl*>(nullptr);

public:
    const agent_options options;
    token_usage usage;
    workspace shared;
    agent_loop loop;

private:
    condition idle_;
    bool is_running_ = false;
    bool is_closed_ = false;
};

// Each operation takes the state by value, so that it outlives the handle safely.

agent::agent(const asio::any_io_executor& executor, agent_options options)
    : executor_(executor), state_(std::make_shared<impl>(executor, std::move(options))) {}

awaitable<run_result> agent::run(state self, std::string prompt) {
    run_result result;
    const token_usage before = self->usage;
    co_await self->run_exclusively(assign(result, self->loop.run(std::move(prompt))));
    const token_usage& after = self->usage;
    result.usage = {after.input - before.input, after.output - before.output, after.cache_read - before.cache_read,
                    after.cache_write - before.cache_write};
    co_return result;
}

awaitable<bool> agent::compact(state self, std::string focus) {
    bool compacted = false;
    co_await self->run_exclusively(assign(compacted, self->loop.compact(std::move(focus))));
    co_return compacted;
}

awaitable<void> agent::await_work(state self) {
    for (;;) {
        self->loop.refuse_if_closing();
        if (self->loop.has_work()) co_return;
        self->refuse_if_running();
        co_await self->loop.events().sleep();
    }
}

awaitable<void> agent::close(state self, close_mode mode) {
    co_await ignore_cancellation();
    co_await self->close(mode);
}

void agent::send(std::string text, urgency when, std::vector<picture> pictures) {
    state_->loop.refuse_if_closing();
    state_->loop.send(std::move(text), when, std::move(pictures));
}

void agent::post(host_event event) {
    state_->loop.refuse_if_closing();
    state_->loop.events().post(std::move(event));
}

std::vector<std::string> agent::stop_turn() {
    if (state_->is_running()) state_->loop.stop_turn();
    return state_->loop.messages().take_all();
}

std::vector<std::string> agent::withdraw() {
    state_->refuse_if_running();
    return state_->loop.messages().take_all();
}

void agent::add_tool(tool added) {
    state_->loop.tools().add(std::move(added));
}

bool agent::remove_tool(std::string_view name) {
    return state_->loop.tools().remove(name);
}

const std::string& agent::conversation_id() const {
    return state_->loop.own_history().id();
}

token_usage agent::usage() const {
    return state_->usage;
}

supervisor& agent::jobs() {
    return state_->shared.jobs;
}

}  // namespace whilst
