#pragma once

#include "test/support/manual_clock.hpp"
#include "test/support/scratch.hpp"
#include "test/tools/mcp/scripted_mcp.hpp"
#include "tools/mcp/server.hpp"

namespace whilst::test {

struct kept_output : job_output {
    void write(std::string_view piece) override { text += piece; }
    const job_record& job() const override { return record; }

    std::string text;
    job_record record;
};

/// One `mcp::server` on a clock that is moved by hand. A fixture gives it a link, and calls `close` in its destructor.
struct server_rig : loop {
    server_rig() {
        parts.options.on_problem = [this](std::string_view problem) { problems.emplace_back(problem); };
    }

    void begin() {
        host.emplace(settings, parts, make_link).start();
        settle();
    }

    std::string connect() {
        begin();
        run(host->until_settled());
        return host->describe();
    }

    pending<json::value> call(json::object arguments = {}) { return start(call_first_tool(std::move(arguments))); }

    awaitable<json::value> call_first_tool(json::object arguments) {
        const json::value tool = host->tools().at(0);
        co_return co_await host->call(tool, arguments, log);
    }

    /// What a call throws, as the model would read it.
    std::string failure_of(const pending<json::value>& made) {
        const error failure = error_from([&] { finish(made); });
        return failure.code() + ": " + failure.what();
    }

    void advance(duration by) {
        settle();
        time->advance(by);
        settle();
    }

    /// Lets any grace pass at once.
    void close() {
        if (!host) return;
        const auto closing = start(host->close());
        until([&] { return time->advance(duration(1)), closing.done(); });
        closing.get();
    }

    scratch workspace;
    scratch state;
    std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>(executor());
    mcp::client_parts parts{{}, processes(executor(), {workspace.path(), state.path()}), time};
    mcp_server_options settings{.name = "s"};
    std::function<mcp::link_factory> make_link;
    std::vector<std::string> problems;
    kept_output log;
    std::optional<mcp::server> host;
};

inline std::string text_in(const json::value& result) {
    return std::string(result.at("content").at(0).at("text").as_string());
}

}  // namespace whilst::test
