#include "agent/agent_core.hpp"

#include "jobs/expiry_schedule.hpp"

#include <whilst/conversations.hpp>
#include <whilst/store/ids.hpp>

namespace whilst {
namespace {

agent_options checked_options(agent_options options) {
    if (!options.model) throw error(errc::invalid_configuration, "an agent needs a model");
    options.storage = options.storage.resolved();
    if (!options.observer) options.observer = std::make_shared<observer>();
    if (!options.policy) options.policy = default_policy;
    return options;
}

history open_history(const agent_options& options) {
    const bool is_new = options.conversation.empty();
    const std::string id = is_new ? store::random_uuid() : find_conversation(options.storage, options.conversation);
    history opened(id, store::conversation_log(options.storage.files, options.storage.state_folder(), id),
                   options.secrets);
    if (!is_new) opened.resume();
    return opened;
}

}  // namespace

agent_core::agent_core(asio::any_io_executor executor, agent_options options)
    : executor_(std::move(executor)),
      options_(checked_options(std::move(options))),
      history_(open_history(options_)),
      messages_(executor_),
      hooks_(options_.hooks, options_.clock),
      jobs_(executor_, supervisor_settings()),
      services_{executor_, options_,      history_, history_,           messages_, delivery_,
                jobs_,     *jobs_.state_, hooks_,   *options_.observer, usage_},
      pipeline_(services_),
      delivery_(services_),
      compactor_(services_, pipeline_.specs()),
      changed_(executor_) {}

agent_core::agent_core(const agent_services& parent, agent_options options)
    : executor_(parent.executor),
      options_(std::move(options)),
      history_(parent.root.id(), std::nullopt, options_.secrets),
      messages_(executor_),
      hooks_(options_.hooks, options_.clock),
      jobs_(parent.jobs),
      services_{executor_, options_,      history_, parent.root,        messages_,   delivery_,
                jobs_,     *jobs_.state_, hooks_,   *options_.observer, parent.usage},
      pipeline_(services_),
      delivery_(services_),
      compactor_(services_, pipeline_.specs()),
      changed_(executor_) {}

// Jobs keep the supervisor alive, but not the agent.
agent_core::~agent_core() {
    if (&services_.root == &history_) jobs_.state_->mute();
}

supervisor_options agent_core::supervisor_settings() {
    auto executor = options_.executor
                        ? options_.executor
                        : make_process_executor(executor_, options_.storage, options_.processes, options_.secrets);
    return {.storage = options_.storage,
            .limits = options_.limits,
            .executor = std::move(executor),
            .clock = options_.clock,
            .secrets = options_.secrets,
            .on_start =
                [this](const job_record& job) {
                    delivery_.expect(job);
                    services_.observer.on_job_started(job);
                },
            .on_end = [this](const job_record& job) { delivery_.on_end(job); },
            .on_notice = [this](const job_record& job, const job_notice& news) { delivery_.on_notice(job, news); },
            .on_problem = [this](std::string_view problem) { services_.observer.on_notice(problem); }};
}

awaitable<run_result> agent_core::run(std::string prompt) {
    run_state state{.prompt = std::move(prompt)};
    const token_usage before = services_.usage;
    co_await alone(work_until_done(state));
    const token_usage& after = services_.usage;
    state.result.usage = {after.input - before.input, after.output - before.output,
                          after.cache_read - before.cache_read, after.cache_write - before.cache_write};
    co_return std::move(state.result);
}

awaitable<bool> agent_core::compact(std::string focus) {
    bool compacted = false;
    co_await alone(compact_now(std::move(focus), compacted));
    co_return compacted;
}

awaitable<void> agent_core::compact_now(std::string focus, bool& compacted) {
    auto halve = [&]() -> awaitable<void> {
        co_await resume();
        if (!history_.messages().empty()) compacted = co_await compactor_.compact(compactor::reason::must_halve, focus);
        history_.sync();
    };
    co_await first_of(halve(), until_disturbed());
    refuse_if_closed();
}

/// Runs a task that has the history to itself, and that `close` waits for.
awaitable<void> agent_core::alone(awaitable<void> task) {
    refuse_if_closed();
    if (running_) throw error(errc::agent_busy, "the agent is already running");
    running_ = true;
    delivery_.wake();
    task_group expiry(executor_);
    expiry.spawn(expire_logs_when_due(options_));
    std::exception_ptr failure;
    try {
        co_await std::move(task);
    } catch (...) {
        failure = std::current_exception();
    }
    co_await ignore_cancellation();
    expiry.cancel();
    co_await expiry.join();
    running_ = false;
    changed_.notify_all();
    if (failure) std::rethrow_exception(failure);
}

void agent_core::refuse_if_closed() const {
    if (closing_) throw error(errc::agent_closed, "the agent is closed");
}

awaitable<void> agent_core::await_work() {
    for (;;) {
        refuse_if_closed();
        if (has_user_input() || messages_.has_interrupt() || delivery_.has_news()) co_return;
        if (running_) throw error(errc::agent_busy, "the agent is running");
        co_await delivery_.sleep();
    }
}

void agent_core::send(std::string text, urgency when) {
    refuse_if_closed();
    messages_.push(std::move(text), when);
    delivery_.wake();
    changed_.notify_all();
}

std::vector<std::string> agent_core::withdraw() {
    if (running_) throw error(errc::agent_busy, "the agent is running");
    return messages_.take_all();
}

void agent_core::post(host_event event) {
    refuse_if_closed();
    delivery_.post(std::move(event));
}

awaitable<void> agent_core::close(close_mode mode) {
    closing_ = true;
    delivery_.wake();
    changed_.notify_all();
    while (running_) co_await changed_.wait();
    try {
        if (!std::exchange(closed_, true)) {
            history_.sync();
            delivery_.release_unstored();
        }
    } catch (const error& failure) {
        services_.observer.on_notice(failure.what());
    }
    co_await services_.job_control.close(mode);
    history_.close();
}

}  // namespace whilst
