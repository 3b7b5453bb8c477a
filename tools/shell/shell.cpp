#include "store/base/strings.hpp"
#include "tools/arguments.hpp"
#include "tools/jobs/scheduling.hpp"
#include "tools/shell/looks.hpp"

#include <whilst/text.hpp>
#include <whilst/tools/standard.hpp>

#include <boost/json/value_to.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace whilst::tools {
namespace {

constexpr std::array<std::string_view, 7> slow_words{"cargo build", "compile",     "deploy", "docker build",
                                                     "npm install", "pip install", "pytest"};
// A guess that turns out this quick gives its result in place.
constexpr duration guess_patience = std::chrono::seconds(5);

bool looks_slow(const std::string& command) {
    const std::string lower = text::lower_case(command);
    return std::ranges::any_of(slow_words, [&](auto word) { return lower.find(word) != std::string::npos; });
}

bool asks_for_job(const json::object& arguments) {
    const auto* notify_on = arguments.if_contains("notify_on");
    return is_scheduled(arguments) || arguments.contains("on") ||
           flag_argument(arguments, "run_in_background") == true || flag_argument(arguments, "service") == true ||
           flag_argument(arguments, "interactive") == true || (notify_on != nullptr && !notify_on->as_array().empty());
}

job_spec shell_job(const json::object& arguments) {
    job_spec spec{.command = std::string(string_argument(arguments, "command")),
                  .timeout = seconds_argument(arguments, "timeout_s")};
    if (text::is_blank(spec.command)) {
        throw error(errc::invalid_arguments, "command is empty");
    }
    spec.label = text::head(string_argument(arguments, "description"), 200);
    add_scheduling(spec, arguments);
    spec.on = string_argument(arguments, "on");
    spec.service = flag_argument(arguments, "service") == true;
    spec.bash.interactive = flag_argument(arguments, "interactive") == true;
    if (const auto* wanted = arguments.if_contains("notify_on"))
        spec.bash.notify_on = value_to<std::vector<std::string>>(*wanted);
    if (const auto* limit = arguments.if_contains("notify_limit")) spec.bash.notify_limit = limit->to_number<int>();
    return spec;
}

/// Ends the first line of a timeout with `advice`.
tool_result with_advice(tool_result result, std::string_view advice) {
    if (result.error_code == errc::shell_timeout)
        result.content.insert(std::min(result.content.find('\n'), result.content.size()), advice);
    return result;
}

awaitable<tool_result> run_shell(shell_options options, tool_context& context, const json::object& arguments) {
    job_spec spec = shell_job(arguments);
    if (asks_for_job(arguments)) co_return co_await context.submit(std::move(spec));
    std::optional<duration> promote_after = options.promote_after;
    if (looks_slow(spec.command) && !context.has_dependent_calls())
        promote_after = std::min(guess_patience, options.promote_after);
    if (arguments.contains("run_in_background")) promote_after.reset();
    tool_result result = co_await context.run_command(std::move(spec), promote_after);
    co_return with_advice(std::move(result), " For longer, set timeout_s or run_in_background.");
}

awaitable<tool_result> run_in_foreground(duration timeout, tool_context& context, const json::object& arguments) {
    job_spec spec = shell_job(arguments);
    spec.timeout = timeout;
    tool_result result = co_await context.run_command(std::move(spec), std::nullopt);
    co_return with_advice(std::move(result), " Run it in smaller parts.");
}

awaitable<sandboxing> shell_sandboxing(tool_context& context, const json::object& arguments) {
    if (flag_argument(arguments, "unconfined") == true || arguments.contains("on")) co_return sandboxing::unconfined;
    const bool only_looks = co_await is_look(context, std::string(string_argument(arguments, "command")));
    co_return only_looks ? sandboxing::look : sandboxing::confinable;
}

std::string shell_subject(tool_context& /*context*/, const json::object& arguments) {
    return shell_job(arguments).command;
}

}  // namespace

tool shell(shell_options options) {
    tool_spec spec{
        "shell",
        fmt::format("Run a bash command in the workspace; stdin is closed and no state carries over between calls. Set "
                    "run_in_background for anything slow (tests, builds, installs) in place of `&`: you get a job "
                    "handle at once and the result later, {}.",
                    options.has_events ? "as an event" : "from wait_background_jobs"),
        object_schema(R"json({
        "command": {"type": "string"},
        "description": {"type": "string", "description": "A few words for the user."},
        "run_in_background": {"type": "boolean",
            "description": "true: start a job. false: wait here. Omitted: wait, but a slow command becomes a job."},
        "timeout_s": {"type": "number", "minimum": 0.001,
            "description": "Stop it after this many seconds. Default: 120 when waiting, a day for a job."},
        "service": {"type": "boolean", "description": "For a server or watcher, which has no end to wait for. It runs until you cancel it or whilst exits. To know when it is ready, set notify_on and wait for it by name."},
        "notify_on": {"type": "array", "items": {"type": "string", "minLength": 1, "maxLength": 1000}, "maxItems": 32,
            "description": "Get an event when an output line contains one of these, such as a server's ready line."},
        "unconfined": {"type": "boolean", "description": "Run outside the sandbox, if there is one. The user is asked."},
            "notify_limit": {"type": "integer", "minimum": 1, "maximum": 100},
        "interactive": {"type": "boolean", "description": "Give it a terminal, to answer with send_job_input."}
    })json",
                      {"command"})};
    spec.parameters = with_scheduling(std::move(spec.parameters));
    return {.spec = std::move(spec),
            .effect = effect::executes,
            .run = std::bind_front(run_shell, options),
            .subject = shell_subject,
            .subject_kind = subject_kind::command,
            .guards_others = true,
            .can_become_job = true,
            .jobs = {job_traits::role::schedules, asks_for_job},
            .sandboxing = shell_sandboxing,
            .display = tool_display::command};
}

void offer_executors(tool& shell, const std::map<std::string, std::string>& descriptions) {
    if (descriptions.empty()) return;
    json::array names;
    std::string words = "Run it as a job on another machine, which shares the workspace's files.";
    for (const auto& [name, description] : descriptions) {
        names.emplace_back(name);
        if (!description.empty()) words.append(" ").append(name).append(": ").append(description).append(".");
    }
    shell.spec.parameters.at("properties").as_object()["on"] =
        json::object{{"type", "string"}, {"enum", names}, {"description", words}};
    shell.preview = [](tool_context& context, const json::object& arguments) {
        const std::string on(string_argument(arguments, "on"));
        return (on.empty() ? "" : "# on " + on + '\n') + shell_subject(context, arguments);
    };
}

tool foreground_shell(duration timeout) {
    tool made = shell();
    made.spec.description =
        "Run a bash command in the workspace and wait for it; stdin is closed and no state carries over between calls.";
    made.spec.parameters = object_schema(
        R"({"command": {"type": "string"}, "description": {"type": "string"}, "unconfined": {"type": "boolean"}})",
        {"command"});
    made.run = std::bind_front(run_in_foreground, timeout);
    made.can_become_job = false;
    made.jobs = {};
    return made;
}

}  // namespace whilst::tools
