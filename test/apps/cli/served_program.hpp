#pragma once

#include "store/records/job_store.hpp"
#include "test/apps/cli/program.hpp"
#include "test/support/http_server.hpp"

#include <whilst/storage.hpp>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace whilst::test {

/// The real program, configured to ask a scripted server on loopback.
struct served_program : program {
    static constexpr const char* key = "sk-test-0123456789abcdef";

    served_program() {
        environment["OPENAI_BASE_URL"] = server.url();
        environment["OPENAI_API_KEY"] = key;
        environment["OPENAI_MODEL"] = "scripted";
    }

    void will_say(std::string_view text) { server.responses.push_back({chat_reply(text)}); }

    void will_run(std::string_view command, bool in_background = false) {
        will_call_shell({{"command", command}, {"run_in_background", in_background}});
    }

    void will_call_shell(const boost::json::object& arguments) { will_call("shell", arguments); }

    void will_call(std::string_view tool, const boost::json::object& arguments) {
        server.responses.push_back({reply_calling(tool, arguments)});
    }

    std::string reply_calling(std::string_view tool, const boost::json::object& arguments) {
        const boost::json::object function{{"name", tool}, {"arguments", boost::json::serialize(arguments)}};
        const boost::json::object call{
            {"index", 0}, {"id", "call_" + std::to_string(++calls)}, {"type", "function"}, {"function", function}};
        const auto event = R"(data: {"choices":[{"index":0,"finish_reason":"tool_calls","delta":{"tool_calls":[)" +
                           boost::json::serialize(call) + "]}}]}\n\ndata: [DONE]\n\n";
        return stream_head() + http_chunk(event) + http_chunk("");
    }

    int finish() {
        events.until([this] { return has_exited(); });
        return status();
    }

    int run(std::vector<std::string> arguments) {
        start(std::move(arguments));
        return finish();
    }

    /// Waits for `text` on the terminal or on stderr.
    void until_shown(std::string_view text) {
        events.until([&] { return contains(screen() + err(), text); });
    }

    void until_requests(std::size_t count) {
        events.until([&] { return server.requests.size() >= count; });
    }

    /// Has every later message fail to be stored.
    void break_inbox() const {
        const auto inboxes = records().records_folder().parent_path() / "inbox";
        std::filesystem::remove_all(inboxes);
        home.write(inboxes);
    }

    bool wrote_no_state() const { return !home.has(".local"); }
    store::job_store records() const {
        return storage{workspace.path(), home.path() / ".local/state/whilst"}.resolved().jobs();
    }

    loop events;
    http_server server{events};
    int calls = 0;
};

}  // namespace whilst::test
