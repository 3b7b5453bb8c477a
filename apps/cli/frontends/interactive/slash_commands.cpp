#include "frontends/interactive/slash_commands.hpp"

#include "exit_status.hpp"
#include "frontends/interactive/conversation_view.hpp"
#include "terminal/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace whilst::cli {
namespace {

struct slash_command {
    std::string_view name;
    std::string_view argument;  ///< In brackets if it may be left out.
    std::string_view help;
    void (*obey)(conversation_view&, const std::string& argument);
};

void show_slash_help(conversation_view& current, const std::string& argument);

void stop_or_interrupt(conversation_view& current, const std::string& text) {
    if (text.empty()) return current.stop_everything();
    current.send(text, urgency::interrupt);
}

void send_later(conversation_view& current, const std::string& text) {
    current.send(text, urgency::deferred);
    current.log().entry(tone::quiet, "whilst:", "queued until a job has news, or none is pending");
}

std::string slash_name_in(std::string_view line) {
    return typed_id(line.substr(0, line.find_first_of(" \t\n")));
}

constexpr std::array slash_commands{
    slash_command{"/later", "TEXT", "Send TEXT when a job next has news", send_later},
    slash_command{"/stop", "[TEXT]", "Stop the turn and every job, then send TEXT", stop_or_interrupt},
    slash_command{"/jobs", "", "List the running jobs",
                  [](conversation_view& current, const std::string& /*none*/) { current.jobs().list(); }},
    slash_command{
        "/logs", "[JOB]", "Show a job's latest output",
        [](conversation_view& current, const std::string& job) { current.start(current.jobs().show_log(job)); }},
    slash_command{
        "/cancel", "[JOB]", "Stop a job",
        [](conversation_view& current, const std::string& job) { current.start(current.jobs().cancel(job)); }},
    slash_command{"/compact", "[FOCUS]", "Summarise the conversation so far, taking care over FOCUS",
                  [](conversation_view& current, const std::string& focus) { current.ask_to_compact(focus); }},
    slash_command{"/help", "", "Show this", show_slash_help},
    slash_command{"/quit", "", "Leave, as does Ctrl-D",
                  [](conversation_view& current, const std::string& /*none*/) { current.quit(); }},
};

void show_slash_help(conversation_view& current, const std::string& /*argument*/) {
    std::string help;
    const auto add = [&help](std::string_view what, std::string_view meaning) {
        help += fmt::format("{:18}{}\n", what, meaning);
    };
    for (const auto& command : slash_commands) add(fmt::format("{} {}", command.name, command.argument), command.help);
    add("Enter", "Send the message now; Alt-Enter starts a new line");
    add("Ctrl-C", "Stop the turn and keep the jobs");
    add("Ctrl-B", "Send the foreground command to the background");
    current.log().lines(help);
}

}  // namespace

bool is_slash_command(std::string_view line) {
    const auto name = slash_name_in(line);
    return name.starts_with('/') && name.find_first_of("/.*", 1) == std::string::npos;
}

bool obey_slash_command(conversation_view& current, std::string_view line) {
    if (!is_slash_command(line)) return false;
    const auto name = slash_name_in(line);
    const auto* command = std::ranges::find(slash_commands, name, &slash_command::name);
    if (command == slash_commands.end()) {
        throw usage_error(fmt::format("there is no {}: see /help, or start with a space to send it", excerpt(name)));
    }
    const std::string argument(trimmed(line.substr(name.size())));
    if (!command->argument.starts_with('[') && argument.empty() != command->argument.empty()) {
        throw usage_error(fmt::format("usage: {} {}", command->name, command->argument));
    }
    command->obey(current, argument);
    return true;
}

}  // namespace whilst::cli
