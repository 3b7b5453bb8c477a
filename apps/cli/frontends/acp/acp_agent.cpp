#include "apps/cli/assembly/stdio_rpc.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/frontends/acp/editor_view.hpp"
#include "apps/cli/settings/mode_settings.hpp"
#include "apps/cli/terminal/input.hpp"
#include "runtime/model/pictures.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr int needs_authentication = -32000;

std::map<std::string, std::string> named_values_in(const json::value& list) {
    std::map<std::string, std::string> values;
    for (const json::value& one : items_of(list))
        values.emplace(string_of(field(one, "name")), string_of(field(one, "value")));
    return values;
}

mcp_server_options editors_server(const json::value& given) {
    mcp_server_options server{.name = std::string(string_of(field(given, "name"))),
                              .command = {std::string(string_of(field(given, "command")))},
                              .environment = named_values_in(field(given, "env")),
                              .url = std::string(string_of(field(given, "url"))),
                              .headers = named_values_in(field(given, "headers"))};
    for (const json::value& word : items_of(field(given, "args"))) server.command.emplace_back(string_of(word));
    if (field(given, "type") == "sse") server.problem = "its type must be stdio or http";
    return server;
}

std::string text_of_block(const json::value& block, const storage& place, std::vector<picture>& pictures) {
    const json::value& type = field(block, "type");
    const json::value& resource = field(block, "resource");
    if (type == "text") return std::string(string_of(field(block, "text")));
    if (type == "resource_link")
        return fmt::format("[{}]({})", string_of(field(block, "name")), string_of(field(block, "uri")));
    if (field(resource, "text").is_string())
        return fmt::format("\n[{} holds:]\n{}\n[its end]\n", string_of(field(resource, "uri")),
                           string_of(field(resource, "text")));
    if (type != "image" && !string_of(field(resource, "mimeType")).starts_with("image/"))
        return fmt::format("[{} {} left out]", string_of(type), string_of(field(resource, "uri")));
    pictures.push_back(
        store_picture(place, from_base64(string_of(type == "image" ? field(block, "data") : field(resource, "blob")))));
    return "[a picture]";
}

/// The modes, in both of the protocol's forms.
json::object modes_of(session_owner& owner) {
    const std::string_view now = to_string(owner.options().confinement->mode());
    json::array as_modes;
    json::array as_values;
    for (const mode one : {mode::ask, mode::automatic, mode::plan}) {
        for (const auto& [list, key] : {std::pair(&as_modes, "id"), std::pair(&as_values, "value")})
            list->push_back(
                json::object{{key, to_string(one)}, {"name", to_string(one)}, {"description", meaning_of(one)}});
    }
    json::object both;
    both["modes"] = json::object{{"currentModeId", now}, {"availableModes", std::move(as_modes)}};
    both["configOptions"].emplace_array().push_back(json::object{{"id", "mode"},
                                                                 {"name", "Mode"},
                                                                 {"category", "mode"},
                                                                 {"type", "select"},
                                                                 {"currentValue", now},
                                                                 {"options", std::move(as_values)}});
    return both;
}

/// Each has a workspace of its own, since each has its own folder and its own mode.
struct editor_session {
    editor_session(host& program, rpc::peer& editor, const invocation& asked, assembled_agent parts)
        : owner(program, asked, std::move(parts), [this](std::string_view line) { warnings.emplace_back(line); }),
          view(editor, program.out(), owner),
          log(program.screen()),
          running(program.executor()) {}

    awaitable<void> open(std::string conversation, bool replays) {
        // An editor can show a turn only as the answer to a prompt.
        const session_options how{.only_on_messages = true};
        co_await owner.open(std::move(conversation), how);
        owner.settle_mode();
        if (replays) co_await view.replay();
        const approver ask = std::bind_front(&editor_view::ask, &view);
        running.spawn(alongside(assign(result, owner.current().async_run("")), view.follow(owner.current(), ask)));
    }

    /// Has the session carry out a prompt, and throws its failure.
    awaitable<void> perform(session_command command) {
        view.update("available_commands_update",
                    json::parse(R"({"availableCommands": [{"name": "stop", "description": "Stop every job"},
            {"name": "compact", "description": "Summarise the conversation so far"}]})")
                        .as_object());
        for (const std::string& warning : std::exchange(warnings, {})) view.show_notice(warning);
        owner.current().submit(command);
        co_await owner.current().async_wait_until_idle();
        if (!view.failure) co_return;
        // The editor takes a failed prompt for unsent, so an unread message must not come with the next.
        owner.current().submit(commands::stop{});
        throw *std::exchange(view.failure, std::nullopt);
    }

    awaitable<void> close() {
        is_cancelled = true;
        const bool has_opened = running.size() > 0;
        co_await finally(running.stop(), owner.close(close_mode::keep_jobs));
        if (has_opened) {
            view.catch_up(owner.current());
            owner.report(log, false);
        }
        co_await owner.leave();
    }

    std::vector<std::string> warnings;  ///< They wait for a prompt, since an editor shows nothing before one.
    session_owner owner;
    editor_view view;
    console& log;
    task_group running;
    run_result result;
    bool is_prompting = false;
    bool is_cancelled = false;
};

session_command command_in(const json::value& prompt, const storage& place) {
    commands::send message;
    for (const json::value& block : items_of(prompt)) message.text += text_of_block(block, place, message.pictures);
    if (trimmed(message.text) == "/stop") return commands::cancel_jobs{};
    if (trimmed(message.text) == "/compact") return commands::compact{};
    return message;
}

class acp_agent {
public:
    acp_agent(host& program, invocation asked)
        : editor(program.executor(), {.post = std::bind_front(post_on_stdout, std::ref(program)),
                                      .on_request = std::bind_front(&acp_agent::answer, this),
                                      .on_notification = std::bind_front(&acp_agent::hear, this)}),
          program_(program),
          asked_(std::move(asked)),
          changed_(program.executor()) {}

    awaitable<void> close() {
        co_await editor.stop();
        // Side by side, so that no session works on whilst another waits for expiry.
        task_group closing(program_.executor());
        for (const auto& [id, one] : sessions_) closing.spawn(one->close());
        co_await closing.join();
    }

    rpc::peer editor;

private:
    using session_ptr = std::shared_ptr<editor_session>;

    void hear(std::string_view method, const json::value& params) {
        const auto found = sessions_.find(string_of(field(params, "sessionId")));
        if (method != "session/cancel" || found == sessions_.end() || !found->second->is_prompting) return;
        found->second->is_cancelled = true;
        found->second->owner.current().submit(commands::stop{});
    }

    awaitable<json::value> answer(const json::value& request) {
        const std::string_view method = string_of(field(request, "method"));
        const json::value& params = field(request, "params");
        if (method == "initialize") co_return introduction(params);
        if (method == "authenticate") co_return json::object();
        if (method == "session/new" || method == "session/load" || method == "session/resume")
            co_return co_await open(method, params);
        if (method == "session/list") co_return co_await list(params);
        if (method == "session/prompt") co_return co_await prompt(session_in(params), params);
        if (method == "session/set_mode" || method == "session/set_config_option")
            co_return set_mode(*session_in(params), params);
        if (method != "session/close")
            throw rpc::failure(rpc::method_not_found, fmt::format("there is no method {:.100}", method));
        co_await forget(session_in(params));
        co_return json::object();
    }

    static json::value introduction(const json::value& params) {
        json::value reply = json::parse(
            R"({"protocolVersion": 1, "authMethods": [], "agentInfo": {"name": "whilst", "version": ")" WHILST_VERSION
            R"("},
            "agentCapabilities": {"loadSession": true, "promptCapabilities": {"image": true, "embeddedContext": true},
                "mcpCapabilities": {"http": true}, "sessionCapabilities": {"list": {}, "resume": {}, "close": {}}}})");
        if (field(field(field(params, "clientCapabilities"), "auth"), "terminal") == true)
            reply.at("authMethods") =
                json::parse(R"([{"id": "setup", "name": "Choose a model", "type": "terminal", "args": ["--setup"]}])");
        return reply;
    }

    session_ptr session_in(const json::value& params) const {
        const auto found = sessions_.find(string_of(field(params, "sessionId")));
        if (found == sessions_.end()) throw rpc::failure(rpc::invalid_params, "no such session is open");
        return found->second;
    }

    awaitable<void> forget(session_ptr one) {
        sessions_.erase(one->owner.conversation_id());
        co_await finally(yield(), one->close());
    }

    awaitable<json::value> open(std::string_view method, const json::value& params) {
        constexpr std::size_t most_sessions = 64;
        if (sessions_.size() >= most_sessions) throw rpc::failure(rpc::invalid_request, "64 sessions are open already");
        invocation asked = asked_;
        asked.workspace = string_of(field(params, "cwd"));
        asked.conversation = method == "session/new" ? "" : string_of(field(params, "sessionId"));
        if (!asked.workspace.is_absolute()) throw rpc::failure(rpc::invalid_params, "cwd must be an absolute path");
        if (!names_a_model(configuration::load(asked.flags, asked.workspace)))
            throw rpc::failure(needs_authentication, "there is no model yet; run whilst setup in a terminal");
        if (sessions_.contains(asked.conversation)) co_await forget(session_in(params));
        assembled_agent parts = assemble_for_session(program_.executor(), asked);
        for (const json::value& given : items_of(field(params, "mcpServers")))
            parts.in_force.add_server(editors_server(given));
        const auto made = std::make_shared<editor_session>(program_, editor, asked, std::move(parts));
        co_await on_failure(made->open(asked.conversation, method == "session/load"), made->close());
        sessions_[made->owner.conversation_id()] = made;
        json::object reply = modes_of(made->owner);
        if (method == "session/new") reply["sessionId"] = made->owner.conversation_id();
        co_return reply;
    }

    awaitable<json::value> list(const json::value& params) {
        storage place;
        place.workspace = field(params, "cwd").is_string() ? string_of(field(params, "cwd")) : asked_.workspace;
        place = place.resolved();
        const auto found = co_await list_conversations(place, problems_to_stderr(program_));
        json::object reply;
        json::array& listed = reply["sessions"].emplace_array();
        for (const auto& one : found)
            listed.push_back(json::object{
                {"sessionId", one.id}, {"cwd", place.workspace.native()}, {"title", excerpt(one.first_prompt)}});
        co_return reply;
    }

    static json::value set_mode(editor_session& current, const json::value& params) {
        const bool is_option = field(params, "modeId").is_null();
        const auto chosen = parse_mode(string_of(field(params, is_option ? "value" : "modeId")));
        if (!chosen) throw rpc::failure(rpc::invalid_params, "the modes are plan, ask and auto");
        current.owner.set_mode(*chosen);
        json::object reply = modes_of(current.owner);
        reply.erase("modes");
        if (is_option) current.view.update("current_mode_update", {{"currentModeId", to_string(*chosen)}});
        if (!is_option) current.view.update("config_option_update", std::exchange(reply, {}));
        return reply;
    }

    awaitable<json::value> prompt(session_ptr current, const json::value& params) {
        // An editor may send the next prompt straight after cancelling one.
        while (current->is_prompting && current->is_cancelled) co_await changed_.wait();
        if (current->is_prompting) throw rpc::failure(rpc::invalid_request, "a prompt is open already");
        session_command command = command_in(field(params, "prompt"), current->owner.options().storage);
        current->is_prompting = true;
        std::string reason = "end_turn";
        std::function<void()> leave = [&] {
            if (std::exchange(current->is_cancelled, false)) reason = "cancelled";
            current->is_prompting = false;
            changed_.notify_all();
        };
        try {
            co_await finally(current->perform(std::move(command)), std::move(leave));
        } catch (const error& failure) {
            if (failure.code() == errc::turn_limit) reason = "max_turn_requests";
            if (failure.code() == errc::agent_closed) reason = "cancelled";
            if (reason == "end_turn") throw;
        }
        json::object reply;
        reply["stopReason"] = reason;
        co_return reply;
    }

    host& program_;
    invocation asked_;
    condition changed_;
    std::map<std::string, session_ptr, std::less<>> sessions_;
};

}  // namespace

awaitable<int> run_acp_agent(host& program, const invocation& asked) {
    acp_agent server(program, asked);
    const int status = co_await program.interruptibly(serve_stdin(program, server.editor));
    co_await server.close();
    co_return status;
}

}  // namespace whilst::cli
