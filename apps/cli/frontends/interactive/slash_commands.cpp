#include "apps/cli/frontends/interactive/slash_commands.hpp"

#include "apps/cli/exit_status.hpp"
#include "apps/cli/frontends/interactive/conversation_view.hpp"
#include "apps/cli/frontends/interactive/mentions.hpp"
#include "apps/cli/terminal/input.hpp"

#include <boost/algorithm/string/replace.hpp>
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

void undo_at_rest(conversation_view& current, const std::string& /*none*/) {
    if (!current.is_at_rest()) throw usage_error("the model is at work; Esc stops it");
    current.start(current.undo());
}

void toggle_reasoning(conversation_view& current, const std::string& /*none*/) {
    bool& is_shown = current.chat().shows_reasoning;
    is_shown = !is_shown;
    current.log().entry(
        tone::quiet, "whilst:", is_shown ? "reasoning is shown, where the provider sends it" : "reasoning is hidden");
}

void leave_for_good(conversation_view& current, const std::string& /*none*/) {
    current.leave();
}

std::vector<std::string> skill_names(conversation_view& current) {
    const auto skills =
        tools::find_skills(current.settings().options().storage, folders_of_user(), [](std::string_view) {});
    std::vector<std::string> names(skills.size());
    std::ranges::transform(skills, names.begin(), &tools::found_skill::name);
    return names;
}

bool use_skill(conversation_view& current, const std::string& typed, std::string_view argument) {
    for (const std::string& name : skill_names(current)) {
        if (typed_id(name) != typed) continue;
        const std::string instructions =
            tools::skill_instructions(current.settings().options(), folders_of_user(), name);
        current.send(fmt::format("Use the skill {}. {}", name, argument), urgency::immediate,
                     "\n\n" + boost::replace_all_copy(instructions, "$ARGUMENTS", argument));
        return true;
    }
    return false;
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
    slash_command{
        "/follow", "[JOB]", "Watch a job's output as it comes",
        [](conversation_view& current, const std::string& job) { current.start(current.jobs().follow(job)); }},
    slash_command{
        "/type", "JOB TEXT", "Type a line into an interactive job",
        [](conversation_view& current, const std::string& text) { current.start(current.jobs().type(text)); }},
    slash_command{"/clear", "", "Start a new conversation",
                  [](conversation_view& current, const std::string& /*none*/) { current.leave(""); }},
    slash_command{"/resume", "[ID]", "Go on with another conversation",
                  [](conversation_view& current, const std::string& id) { current.start(current.resume(id)); }},
    slash_command{"/model", "[NAME]", "Change the model",
                  [](conversation_view& current, const std::string& name) {
                      current.start(current.settings().choose_model(name));
                  }},
    slash_command{"/mode", "[MODE]", "Choose plan, ask or auto for this workspace",
                  [](conversation_view& current, const std::string& name) {
                      current.start(current.settings().choose_mode(name));
                  }},
    slash_command{"/diff", "", "Show what has changed since the last commit",
                  [](conversation_view& current, const std::string& /*none*/) {
                      current.start(current.settings().show_diff(current.worker().jobs()));
                  }},
    slash_command{"/undo", "", "Take back the last turn's changes to files", undo_at_rest},
    slash_command{"/mcp", "", "Show the MCP servers",
                  [](conversation_view& current, const std::string& /*none*/) { current.settings().show_servers(); }},
    slash_command{"/reasoning", "", "Show or hide the model's reasoning", toggle_reasoning},
    slash_command{"/help", "", "Show this", show_slash_help},
    slash_command{"/quit", "", "Leave, as does Ctrl-D", leave_for_good},
    slash_command{"/exit", "", "The same", leave_for_good},
};

void show_slash_help(conversation_view& current, const std::string& /*argument*/) {
    static constexpr std::size_t margin = 18;
    const auto add = [&current](std::string_view what, std::string_view meaning) {
        const std::size_t width = std::max(current.width(), 2 * margin) - margin;
        auto rows = wrap({{tone::plain, std::string(meaning)}}, width, breaking::at_words);
        for (styled_text& row : rows)
            row.insert(row.begin(), {tone::strong, fmt::format("{:{}}", std::exchange(what, ""), margin)});
        current.log().rows(rows);
    };
    for (const auto& command : slash_commands) add(fmt::format("{} {}", command.name, command.argument), command.help);
    add("/SKILL [TEXT]", "Use a skill");
    add("@FILE", "Bring a file with the message; Tab completes it");
    add("!COMMAND", "Run your own command, for the model to see");
    add("Shift-Enter", "Start a new line, as does Alt-Enter");
    add("Esc", "Stop the turn and keep the jobs");
    add("Shift-Tab", "Go to the next mode");
    add("Ctrl-B", "Send the foreground command to the background");
    add("Ctrl-O", "Show all of the last output");
    add("Ctrl-T", "Open the list of jobs");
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
    const std::string argument(trimmed(line.substr(name.size())));
    if (command == slash_commands.end()) {
        if (use_skill(current, name.substr(1), argument)) return true;
        throw usage_error(fmt::format("there is no {}: see /help, or start with a space to send it", excerpt(name)));
    }
    if (!command->argument.starts_with('[') && argument.empty() != command->argument.empty()) {
        throw usage_error(fmt::format("usage: {} {}", command->name, command->argument));
    }
    command->obey(current, argument);
    return true;
}

std::vector<std::string> completions_of(conversation_view& current, std::string_view text) {
    const std::string_view word = last_word(text);
    if (word.starts_with('@')) return complete_mention(word, current.settings().options().storage.workspace);
    std::vector<std::string> found;
    if (word == text && word.starts_with('/')) {
        for (const auto& command : slash_commands) found.emplace_back(command.name);
        for (const std::string& name : skill_names(current)) found.push_back('/' + name);
    } else if (text.starts_with("/mode ")) {
        found = {"plan", "ask", "auto"};
    } else if (is_slash_command(text) || !word.empty()) {
        for (const job_record& job : current.worker().jobs().running()) found.push_back(job.handle);
    }
    std::erase_if(found, [word](const std::string& one) { return !one.starts_with(word); });
    return found;
}

}  // namespace whilst::cli
