#include "agent/agent_core.hpp"

// The public class is a handle. Each coroutine takes the core by value, so an operation outlives the handle safely.
namespace whilst {

agent::agent(const asio::any_io_executor& executor, agent_options options)
    : executor_(executor), core_(std::make_shared<agent_core>(executor, std::move(options))) {}

awaitable<run_result> agent::run(std::shared_ptr<agent_core> core, std::string prompt) {
    co_return co_await core->run(std::move(prompt));
}

awaitable<bool> agent::compact(std::shared_ptr<agent_core> core, std::string focus) {
    co_return co_await core->compact(std::move(focus));
}

awaitable<void> agent::await_work(std::shared_ptr<agent_core> core) {
    co_await core->await_work();
}

awaitable<void> agent::close(std::shared_ptr<agent_core> core, close_mode mode) {
    co_await ignore_cancellation();
    co_await core->close(mode);
}

void agent::send(std::string text, urgency when) {
    core_->send(std::move(text), when);
}

void agent::post(host_event event) {
    core_->post(std::move(event));
}

std::vector<std::string> agent::withdraw() {
    return core_->withdraw();
}

const std::string& agent::conversation_id() const {
    return core_->conversation_id();
}

token_usage agent::usage() const {
    return core_->usage();
}

supervisor& agent::jobs() {
    return core_->jobs();
}

}  // namespace whilst
