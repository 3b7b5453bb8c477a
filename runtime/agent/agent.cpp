#include "runtime/agent/agent_loop.hpp"
#include "runtime/policy/rules/tool_matching.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>
#include <whilst/workspace.hpp>

namespace whilst {
namespace {

void check_agent_options(const agent_options& options, std::span<const hook> hooks) {
    if (!options.model) throw error(errc::invalid_configuration, "an agent needs a model");
    for (const hook& one : hooks) {
        for (const auto& name : one.tools) {
            if (may_name_late_tool(name) ||
                std::ranges::any_of(options.tools, [&](const tool& known) { return known.spec.name == name; }))
                continue;
            throw error(errc::invalid_configuration, "a hook names an unknown tool, " + name);
        }
    }
}

history open_history(const workspace& home, const std::string& conversation) {
    const storage& place = home.jobs().storage();
    const std::string id = conversation.empty() ? store::random_uuid() : find_conversation(place, conversation);
    history opened(id, store::conversation_log(place.files, place.state_folder(), id), home.options().secrets);
    if (!conversation.empty()) opened.lock();
    return opened;
}

/// A subagent's calls are the user's business. Its words are for its parent.
class subagent_observer : public observer {
public:
    explicit subagent_observer(observer& parent) : parent_(parent) {}

    void on_tool_call(const tool_call& call) override { parent_.on_tool_call(call); }
    void on_change(const tool_call& call, std::string_view diff) override { parent_.on_change(call, diff); }
    void on_result_held(const tool_call& call, bool is_error) override { parent_.on_result_held(call, is_error); }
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

/// Lets one operation at a time use an agent's loop.
class agent::impl final : public agent_loop {
public:
    impl(const workspace& home, const agent_options& given)
        : agent_loop(home, given, open_history(home, given.conversation)), idle_(home.get_executor()) {}

    /// Runs an operation of the loop, which `close_when_idle` waits for.
    awaitable<void> run_exclusively(awaitable<void> operation) {
        refuse_if_closing();
        refuse_if_running();
        co_await throw_if_cancelled();
        is_running_ = true;
        wake();
        std::function<void()> finish = [this] {
            is_running_ = false;
            idle_.notify_all();
        };
        co_await finally(std::move(operation), std::move(finish));
    }

    bool is_running() const { return is_running_; }

    void refuse_if_running() const {
        if (is_running_) throw error(errc::agent_busy, "the agent is already running");
    }

    awaitable<void> close_when_idle(close_mode mode) {
        begin_closing();
        while (is_running_) co_await idle_.wait();
        co_await close(mode);
    }

private:
    condition idle_;
    bool is_running_ = false;
};

// Each operation takes the state by value, so that it outlives the handle safely.

agent::agent(const asio::any_io_executor& executor, agent_options options) : executor_(executor) {
    check_agent_options(options, options.hooks);
    const workspace home(executor, take_workspace_options(options));
    state_ = std::make_shared<impl>(home, options);
    state_->owns_home = true;
}

agent::agent(const workspace& home, agent_options options) : executor_(home.get_executor()) {
    // Another guest may have the tools that the workspace's hooks name.
    check_agent_options(options, {});
    state_ = std::make_shared<impl>(home, options);
}

awaitable<run_result> agent::run(state self, std::string prompt) {
    run_result result;
    const token_usage before = self->usage();
    co_await self->run_exclusively(assign(result, self->run(std::move(prompt))));
    const token_usage& after = self->usage();
    result.usage = {after.input - before.input, after.output - before.output, after.cache_read - before.cache_read,
                    after.cache_write - before.cache_write};
    if (after.cost_usd) result.usage.cost_usd = *after.cost_usd - before.cost_usd.value_or(0);
    co_return result;
}

awaitable<bool> agent::compact(state self, std::string focus) {
    bool compacted = false;
    co_await self->run_exclusively(assign(compacted, self->compact(std::move(focus))));
    co_return compacted;
}

awaitable<void> agent::await_work(state self) {
    for (;;) {
        self->refuse_if_closing();
        if (self->has_work()) co_return;
        self->refuse_if_running();
        co_await self->sleep();
    }
}

awaitable<conversation_summary> agent::load(state self) {
    co_await self->run_exclusively(self->past().load());
    conversation_summary summary = self->past().summary();
    summary.id = self->past().id();
    co_return summary;
}

awaitable<void> agent::close(state self, close_mode mode) {
    co_await ignore_cancellation();
    co_await self->close_when_idle(mode);
}

void agent::send(std::string text, urgency when, std::vector<picture> pictures, std::string key) {
    state_->accept(make_inbox_item(user_message{std::move(text), when, std::move(key)}, std::move(pictures)));
}

void agent::stash(std::string text, std::string key) {
    state_->stash(make_inbox_item(user_message{.text = std::move(text), .key = std::move(key)}));
}

void agent::discard(const std::string& key) {
    state_->discard_stashed(message_id_for(key));
}

void agent::post(host_event event) {
    state_->accept(make_inbox_item(std::move(event)));
}

std::vector<std::string> agent::stop_turn() {
    if (state_->is_running()) state_->stop_turn();
    return state_->withdraw();
}

std::vector<std::string> agent::withdraw() {
    state_->refuse_if_running();
    return state_->withdraw();
}

std::size_t agent::unread_messages() const {
    return state_->unread_messages();
}

void agent::add_tool(tool added) {
    state_->change_tools().add(std::move(added));
}

bool agent::remove_tool(std::string_view name) {
    return state_->change_tools().remove(name);
}

void agent::set_model(std::shared_ptr<model> chosen) {
    check_agent_options({.model = chosen}, {});
    state_->set_model(std::move(chosen));
}

void agent::set_mode(mode chosen) {
    if (!options().confinement) throw error(errc::invalid_configuration, "this workspace has no modes");
    options().confinement->set_mode(chosen);
    // Or a kill before the next request would have the conversation go on in a mode that the user has left.
    state_->past().try_note_mode(chosen);
}

const agent_options& agent::options() const {
    return state_->options();
}

const std::string& agent::conversation_id() const {
    return state_->past().id();
}

token_usage agent::usage() const {
    return state_->usage();
}

supervisor& agent::jobs() {
    return state_->jobs();
}

}  // namespace whilst
