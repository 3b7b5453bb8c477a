#include "apps/cli/frontends/interactive/slash_commands.hpp"

#include "apps/cli/frontends/interactive/conversation_view.hpp"
#include "apps/cli/frontends/interactive/mentions.hpp"
#include "apps/cli/frontends/interactive/review.hpp"
#include "apps/cli/settings/mode_settings.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "runtime/git/repository.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

struct slash_command {
    std::string_view name;
    std::string_view argument;  ///< In brackets if it may be left out.
    std::string_view help;
    void (*obey)(conversation_view&, const std::string& argument);
};

void show_slash_help(conversation_view& view, const std::string& argument);

void stop_or_interrupt(conversation_view& view, const std::string& text) {
    if (text.empty()) return view.stop_everything();
    view.send(text, urgency::interrupt);
}

void send_later(conversation_view& view, const std::string& text) {
    view.send(text, urgency::deferred);
    view.log().note("queued until a job has news, or none is pending");
}

std::string slash_name_in(std::string_view line) {
    return typed_id(line.substr(0, line.find_first_of(" \t\n")));
}

void ask_to_compact(conversation_view& view, const std::string& focus) {
    if (!view.owner().is_at_rest()) view.log().note("will compact when the model next stops");
    view.owner().current().submit(commands::compact{focus});
}

void set_mode(conversation_view& view, const std::string& name) {
    const std::optional<mode> chosen = parse_mode(typed_id(name));
    if (!chosen) throw usage_error("the modes are plan, ask and auto");
    view.owner().set_mode(*chosen);
    remember_mode(view.owner().options().storage, *chosen);
    view.log().note(fmt::format("the mode here is {}; /mode changes it", to_string(*chosen)));
}

awaitable<void> offer_modes(conversation_view& view, bool is_unasked) {
    std::string title = fmt::format("Which mode in this workspace? In auto, {}.", meaning_of(mode::automatic));
    const std::vector<std::string> labels{"auto  work unasked in a sandbox (recommended)",
                                          "ask   ask before each command and change", "plan  look, and change nothing"};
    const auto index = co_await view.input().choose(std::move(title), labels, is_unasked);
    if (index) set_mode(view, labels[*index].substr(0, labels[*index].find(' ')));
}

void choose_mode(conversation_view& view, const std::string& name) {
    if (name.empty()) return view.start(offer_modes(view, false));
    set_mode(view, name);
}

awaitable<void> switch_model(conversation_view& view, std::string name) {
    if (name.empty()) {
        const auto listed = co_await list_models(view.owner().provider());
        const std::vector<std::string> names = names_of(listed);
        if (names.empty()) throw usage_error("the provider lists no model; use /model NAME");
        std::string title = "Which model? Type to narrow the list.";
        const auto index = co_await view.input().choose(std::move(title), names);
        if (!index) co_return;
        name = names[*index];
    }
    view.owner().switch_model(name);
    view.log().note(fmt::format("the model is {} from the next request", name));
}

awaitable<void> resume_conversation(conversation_view& view, std::string name) {
    const storage& place = view.owner().options().storage;
    if (!name.empty()) name = find_conversation(place, typed_id(name));
    if (name == view.owner().conversation_id()) co_return;
    const problem_handler report = std::bind_front(&console::warn, &view.log());
    auto others = co_await list_conversations(place, report, view.owner().conversation_id());
    std::erase_if(others,
                  [&](const conversation_summary& one) { return one.in_use || (!name.empty() && one.id != name); });
    if (others.empty())
        throw usage_error(name.empty() ? "there is no other conversation to go on with"
                                       : "that conversation is in use, or is a subagent's");
    if (!name.empty()) co_return view.leave(name);
    std::vector<std::string> labels;
    labels.reserve(others.size());
    for (const auto& one : others) {
        labels.push_back(fmt::format("{:.8} {:>4} ago  {}{}", one.id, layout_age(one.modified_at),
                                     one.undelivered_jobs.empty() ? "" : "(has jobs) ", excerpt(one.first_prompt)));
    }
    std::string title = "Which conversation? Type to narrow the list.";
    const auto chosen = co_await view.input().choose(std::move(title), std::move(labels));
    if (chosen) view.leave(others[*chosen].id);
}

void show_servers(conversation_view& view, const std::string& /*none*/) {
    const mcp_client* servers = view.owner().servers();
    if (servers == nullptr) return view.log().note("there are no MCP servers; see whilst doctor");
    for (const std::string& line : servers->describe()) view.log().lines(line);
}

void toggle_reasoning(conversation_view& view, const std::string& /*none*/) {
    bool& is_shown = view.chat().shows_reasoning;
    is_shown = !is_shown;
    view.log().note(is_shown ? "reasoning is shown, where the provider sends it" : "reasoning is hidden");
}

void leave_for_good(conversation_view& view, const std::string& /*none*/) {
    view.leave();
}

bool use_skill(conversation_view& view, const std::string& typed, std::string_view argument) {
    for (const tools::found_skill& skill : skills_of(view.owner().options().storage)) {
        const std::string& name = skill.name;
        if (typed_id(name) != typed) continue;
        const std::string instructions = tools::skill_instructions(view.owner().options(), folders_of_user(), name);
        view.send(fmt::format("Use the skill {}. {}", name, argument), urgency::immediate,
                  "\n\n" + boost::replace_all_copy(instructions, "$ARGUMENTS", argument));
        return true;
    }
    return false;
}

/// These make a command of a coroutine, which runs beside the conversation.
template <awaitable<void> (*Errand)(conversation_view&, std::string)>
void as_errand(conversation_view& view, const std::string& argument) {
    view.start(Errand(view, argument));
}

template <awaitable<void> (job_panel::*Errand)(std::string)>
void in_job_panel(conversation_view& view, const std::string& argument) {
    view.start((view.jobs().*Errand)(argument));
}

constexpr std::array slash_commands{
    slash_command{"/later", "TEXT", "Send TEXT when a job next has news", send_later},
    slash_command{"/stop", "[TEXT]", "Stop the turn and every job, then send TEXT", stop_or_interrupt},
    slash_command{"/jobs", "", "List the running jobs", [](auto& view, const auto& /*none*/) { view.jobs().list(); }},
    slash_command{"/logs", "[JOB]", "Show a job's latest output", in_job_panel<&job_panel::show_log>},
    slash_command{"/cancel", "[JOB]", "Stop a job", in_job_panel<&job_panel::cancel>},
    slash_command{"/compact", "[FOCUS]", "Summarise the conversation so far, taking care over FOCUS", ask_to_compact},
    slash_command{"/follow", "[JOB]", "Watch a job's output as it comes", in_job_panel<&job_panel::follow>},
    slash_command{"/type", "JOB TEXT", "Type a line into an interactive job", in_job_panel<&job_panel::type>},
    slash_command{"/clear", "", "Start a new conversation", [](auto& view, const auto& /*none*/) { view.leave(""); }},
    slash_command{"/resume", "[ID]", "Go on with another conversation", as_errand<resume_conversation>},
    slash_command{"/model", "[NAME]", "Change the model", as_errand<switch_model>},
    slash_command{"/mode", "[MODE]", "Choose plan, ask or auto for this workspace", choose_mode},
    slash_command{"/diff", "[last|N]", "Show what has changed since the last commit, or in the last steps",
                  as_errand<show_changes>},
    slash_command{"/undo", "[N|list]", "Take back this conversation's last changes to files, or list them",
                  as_errand<undo_at_rest>},
    slash_command{"/mcp", "", "Show the MCP servers", show_servers},
    slash_command{"/reasoning", "", "Show or hide the model's reasoning", toggle_reasoning},
    slash_command{"/help", "", "Show this", show_slash_help},
    slash_command{"/quit", "", "Leave, as does Ctrl-D", leave_for_good},
    slash_command{"/exit", "", "The same", leave_for_good},
};

void show_slash_help(conversation_view& view, const std::string& /*argument*/) {
    static constexpr std::size_t margin = 18;
    const auto add = [&view](std::string_view what, std::string_view meaning) {
        const styled_piece label{tone::strong, fmt::format("{:{}}", what, margin)};
        view.log().rows(wrap_beside(label, {{tone::plain, std::string(meaning)}}, std::max(view.width(), 2 * margin)));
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

bool obey_slash_command(conversation_view& view, std::string_view line) {
    if (!is_slash_command(line)) return false;
    const auto name = slash_name_in(line);
    const auto* command = std::ranges::find(slash_commands, name, &slash_command::name);
    const std::string argument(trimmed(line.substr(name.size())));
    if (command == slash_commands.end()) {
        if (use_skill(view, name.substr(1), argument)) return true;
        throw usage_error(fmt::format("there is no {}: see /help, or start with a space to send it", excerpt(name)));
    }
    if (!command->argument.starts_with('[') && argument.empty() != command->argument.empty()) {
        throw usage_error(fmt::format("usage: {} {}", command->name, command->argument));
    }
    command->obey(view, argument);
    return true;
}

awaitable<void> settle_mode(conversation_view& view) {
    const agent_options& options = view.owner().options();
    if (view.owner().settle_mode() || !options.confinement->obstacle().empty()) co_return;
    if (git::repository_around(options.storage.workspace)) co_await offer_modes(view, true);
}

std::vector<std::string> completions_of(conversation_view& view, std::string_view text) {
    const std::string_view word = last_word(text);
    if (word.starts_with('@')) return complete_mention(word, view.owner().options().storage.workspace);
    std::vector<std::string> found;
    if (word == text && word.starts_with('/')) {
        for (const auto& command : slash_commands) found.emplace_back(command.name);
        for (const auto& skill : skills_of(view.owner().options().storage)) found.push_back('/' + skill.name);
    } else if (text.starts_with("/mode ")) {
        found = {"plan", "ask", "auto"};
    } else if (text.starts_with("/diff ") || text.starts_with("/undo ")) {
        found = {text.starts_with("/diff ") ? "last" : "list"};
    } else if (is_slash_command(text) || !word.empty()) {
        for (const job_record& job : view.owner().jobs().running()) found.push_back(job.handle);
    }
    std::erase_if(found, [word](const std::string& one) { return !one.starts_with(word); });
    return found;
}

}  // namespace whilst::cli
