#include "agent/agent_core.hpp"

#include <algorithm>

namespace whilst {
namespace {

/// A subagent's calls are the user's business. Its words are for its parent.
class subagent_observer : public observer {
public:
    explicit subagent_observer(observer& parent) : parent_(parent) {}

    void on_tool_call(const tool_call& call) override { parent_.on_tool_call(call); }
    void on_tool_result(const tool_call& call, const message& result) override { parent_.on_tool_result(call, result); }
    void on_notice(std::string_view line) override { parent_.on_notice(line); }

private:
    observer& parent_;
};

}  // namespace

awaitable<std::string> run_subagent(const agent_services& parent, subagent_spec spec) {
    if (&parent.root != &parent.history) throw error(errc::invalid_arguments, "a subagent cannot start another");
    agent_options options = parent.options;
    options.tools = std::move(spec.tools);
    for (auto& one : options.tools) {
        one.can_become_job = false;
        one.only_submits = nullptr;
    }
    options.prompt = std::move(spec.prompt);
    options.max_turns = spec.max_turns;
    options.observer = std::make_shared<subagent_observer>(parent.observer);
    options.log_budget.reset();
    // The other two events are about the user's own turn.
    std::erase_if(options.hooks, [](const hook& one) {
        return one.event != hook_event::pre_tool_use && one.event != hook_event::post_tool_use;
    });

    const auto child = std::make_shared<agent_core>(parent, std::move(options));
    // Spawned and awaited at once: the parent's cancellation reaches it, and its own handling of that stays its own.
    auto work = [child, task = std::move(spec.task)]() { return child->run(task); };
    run_result result = co_await asio::co_spawn(parent.executor, std::move(work), asio::use_awaitable);
    co_return std::move(result.text);
}

}  // namespace whilst
