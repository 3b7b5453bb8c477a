// The side of the host that sees Boost.Asio.
#include "assistant.hpp"

#include <whilst/bridge_executor.hpp>
#include <whilst/whilst.hpp>

namespace {

class job_reporter : public whilst::observer {
public:
    explicit job_reporter(std::function<void(std::string)> on_line) : on_line_(std::move(on_line)) {}

    void on_job_started(const whilst::job_record& job) override { report(job); }
    void on_job_ended(const whilst::job_record& job) override { report(job); }

private:
    void report(const whilst::job_record& job) { on_line_(job.handle + " " + std::string(to_string(job.status()))); }

    std::function<void(std::string)> on_line_;
};

whilst::agent_options scripted_options(std::function<void(std::string)> on_line) {
    auto script = std::make_shared<whilst::scripted_model>();
    script->call({{.name = "shell", .arguments = R"({"command": "sleep 0.5", "run_in_background": true})"}});
    return {.model = script,
            .tools = {whilst::tools::shell()},
            .policy = [](const whilst::action&) { return whilst::ruling{whilst::permission::allow}; },
            .observer = std::make_shared<job_reporter>(std::move(on_line))};
}

}  // namespace

struct assistant::state : whilst::agent {
    using agent::agent;

    static whilst::awaitable<void> run_and_close(std::shared_ptr<state> self, std::string prompt) {
        std::exception_ptr failure;
        try {
            co_await self->async_run(std::move(prompt));
        } catch (...) {
            failure = std::current_exception();
        }
        co_await whilst::ignore_cancellation();
        co_await self->async_close();
        if (failure) std::rethrow_exception(failure);
    }
};

assistant::assistant(whilst::bridge& driven, std::function<void(std::string)> on_line)
    : bridge_(driven), state_(std::make_shared<state>(executor_of(driven), scripted_options(std::move(on_line)))) {}

// Every entry point goes through `post`, which schedules a poll.
void assistant::ask(std::string prompt, std::function<void(std::exception_ptr)> on_done) {
    bridge_.post([self = state_, prompt = std::move(prompt), on_done = std::move(on_done)] {
        boost::asio::co_spawn(self->get_executor(), state::run_and_close(self, prompt), on_done);
    });
}
