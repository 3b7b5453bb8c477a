#pragma once

#include "test/support/agent_rig.hpp"
#include "test/tools/mcp/scripted_mcp.hpp"

namespace whilst::test {

/// An agent whose client has one modern server on loopback.
struct mcp_agent : agent_rig {
    mcp_agent() { script.is_modern = true; }
    mcp_agent(const mcp_agent&) = delete;
    mcp_agent& operator=(const mcp_agent&) = delete;
    ~mcp_agent() {
        run(worker().async_close());
        close_client();
    }

    void connect() {
        client.emplace(executor(), settings, options);
        run(client->start());
        options.tools = own_tools;
        client->add_to(options);
    }

    void close_client() {
        const auto closing = start(client->close());
        until([&] { return time->advance(std::chrono::milliseconds(1)), closing.done(); });
    }

    /// Keeps what the PostToolUse hooks are given. They pass it once `holds_hooks` is false.
    void add_hook() {
        options.hooks.push_back({hook_event::post_tool_use, {"mcp__s"}, std::bind_front(&mcp_agent::on_hook, this)});
    }

    awaitable<hook_output> on_hook(const hook_input& input) {
        hook_inputs.push_back(input.tool_input);
        while (holds_hooks) co_await hooks_released.wait();
        co_return hook_output{};
    }

    /// Starts a run with one call, and waits until the server has that.
    pending<run_result> begin_call(const json::object& arguments = {}) {
        const std::size_t before = script.count("tools/call");
        model->call({call("c" + std::to_string(before), "mcp__s__act", arguments)});
        auto running = begin();
        until([&] { return script.count("tools/call") > before; });
        return running;
    }

    void promote() {
        time->advance(settings.promote_after);
        until_requests(2);
    }

    /// Has the call make a task, which it does at once or after promotion, and waits for the first poll.
    pending<run_result> begin_task(bool is_late, const json::object& arguments = {}) {
        auto running = begin_call(arguments);
        if (is_late) promote();
        script.answer_now(task_answer);
        until([&] { return script.count("tasks/get") == 1 && model->request_count() == 2; });
        return running;
    }

    json::value last_end() const { return events().back(); }
    std::string last_content() const { return std::string(last_end().at("result").at("content").as_string()); }

    scripted_http_mcp script{*this};
    mcp_options settings{.servers = {{.name = "s", .url = script.http.url()}}};
    std::vector<tool> own_tools = options.tools;
    std::optional<mcp_client> client;
    std::vector<json::object> hook_inputs;
    bool holds_hooks = false;
    condition hooks_released{executor()};
};

}  // namespace whilst::test
