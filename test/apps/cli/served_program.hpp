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
        return stream_head() + call_chunk("call_" + std::to_string(++calls), tool, arguments) + end_of_calls();
    }

    static std::string call_chunk(const std::string& id, std::string_view tool, const boost::json::object& arguments) {
        const boost::json::object function{{"name", tool}, {"arguments", boost::json::serialize(arguments)}};
        const boost::json::object call{{"id", id}, {"type", "function"}, {"function", function}};
        return http_chunk(R"(data: {"choices":[{"delta":{"tool_calls":[)" + boost::json::serialize(call) + "]}}]}\n\n");
    }

    static std::string end_of_calls() {
        return http_chunk("data: {\"choices\":[{\"finish_reason\":\"tool_calls\"}]}\n\ndata: [DONE]\n\n") +
               http_chunk("");
    }

    /// Has the model start the subagents `north` and `south` in one reply. Each makes a call with the id `same`, which
    /// waits for the file that has its name.
    void will_delegate_twice() {
        server.responses.push_back({stream_head() + call_chunk("n", "task", {{"description", "north"}}) +
                                    call_chunk("s", "task", {{"description", "south"}}) + end_of_calls()});
        server.answer_first = [](const received_request& asked) -> std::optional<scripted_response> {
            if (!contains(asked.body, "You are a subagent")) return std::nullopt;
            const std::string name = contains(asked.body, R"("content":"north")") ? "north" : "south";
            if (contains(asked.body, R"("role":"tool")")) return scripted_response{chat_reply("found " + name)};
            const boost::json::object arguments{
                {"command", "until [ -e " + name + " ]; do sleep 0.02; done; echo " + name + "$((1+1))"}};
            return scripted_response{stream_head() + call_chunk("same", "shell", arguments) + end_of_calls()};
        };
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

    /// Types, and waits for `text` to be drawn after that.
    void type_until(std::string_view keys, std::string_view text) {
        const auto from = screen().size();
        type(keys);
        events.until([&] { return screen().find(text, from) != std::string::npos; });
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
