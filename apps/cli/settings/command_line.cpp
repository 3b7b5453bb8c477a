#include "apps/cli/settings/command_line.hpp"

#include "apps/cli/settings/settings_keys.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"

#include <whilst/agent.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace whilst::cli {
namespace {

constexpr setting_flag settings_file_flag{"--settings", "FILE", "One more settings file, which wins over the others"};

constexpr const char* help_footer =
    "whilst setup saves a model and its key. Or set OPENAI_API_KEY, ANTHROPIC_API_KEY or DEEPSEEK_API_KEY.\n"
    "Exit status: 0 done, 1 failed, 2 usage or configuration, 3 approval needed, 130 or 143 after a signal.";

void add_workspace_option(CLI::App& app, invocation& asked) {
    const auto store = [&asked](const std::string& folder) { asked.workspace = folder; };
    app.add_option_function<std::string>("-C", store, "The workspace [.]")->type_name("DIR");
}

void add_setting(CLI::App& app, const setting_flag& flag, invocation& asked) {
    const auto store = [&asked, name = flag.name](const std::string& value) { asked.flags[name] = value; };
    app.add_option_function<std::string>(flag.name, store, flag.help)->type_name(flag.value);
}

CLI::Option* add_conversation_id(CLI::App& app, const char* help, invocation& asked) {
    const auto take_named = [&asked](const std::string& id) {
        asked.conversation = typed_id(id);
        if (asked.conversation.empty()) throw usage_error("--conversation needs an id; see whilst conversations");
    };
    return app.add_option_function<std::string>("--conversation", take_named, help)->type_name("ID");
}

void add_conversation_options(CLI::App& app, invocation& asked) {
    const auto take_newest = [&asked] { asked.conversation = newest_conversation; };
    auto* newest = app.add_flag_callback("-c,--continue", take_newest, "Go on with the newest conversation");
    add_conversation_id(app, "Go on with the one whose id starts like this", asked)->excludes(newest);
    app.add_flag("--detach", asked.detach, "Exit when the model stops, and leave the jobs running");
}

void add_rule_option(CLI::App& app, const char* name, const char* help, permission kind, invocation& asked) {
    const auto store = [&asked, name, kind](const std::string& text) { asked.rules.push_back({kind, text, name}); };
    app.add_option_function<std::string>(name, store, help)->type_name("RULE")->trigger_on_parse();
}

void add_agent_options(CLI::App& app, invocation& asked) {
    add_workspace_option(app, asked);
    add_conversation_options(app, asked);
    const auto add_folder = [&asked](const std::string& folder) { asked.added_folders.emplace_back(folder); };
    app.add_option_function<std::string>("--add-dir", add_folder, "One more folder for the file tools")
        ->type_name("DIR")
        ->trigger_on_parse();
    app.add_flag("-y,--yes", asked.yes, "Answer every question with yes; denials still hold");
    add_rule_option(app, "--allow", "Allow without asking, such as 'shell(npm test *)'", permission::allow, asked);
    add_rule_option(app, "--ask", "Ask first, whatever is allowed", permission::ask, asked);
    add_rule_option(app, "--deny", "Refuse, such as 'write_file(vendor/**)'", permission::deny, asked);
    add_setting(app, settings_file_flag, asked);
    for (const auto& flag : setting_flags) add_setting(app, flag, asked);
}

void add_format_option(CLI::App& app, const std::string& name, const char* help, bool& is_json) {
    const auto store = [name, &is_json](const std::string& format) {
        if (format != "text" && format != "jsonl") setting{.value = format, .source = name}.reject("text or jsonl");
        is_json = format == "jsonl";
    };
    app.add_option_function<std::string>(name, store, help)->type_name("text|jsonl");
}

/// Adds a command's own options and subcommands.
using definition = void (*)(CLI::App&, invocation&);

// The innermost command that was typed is the last to begin. Only those that are typed are defined, since defining
// them all would take a tenth of the program's start.
void add_command(CLI::App& parent, const char* name, const char* help, command chosen, invocation& asked,
                 definition define) {
    auto* added = parent.add_subcommand(name, help);
    added->preparse_callback([added, &asked, chosen, define](std::size_t) {
        asked.command = chosen;
        define(*added, asked);
    });
}

void add_view_options(CLI::App& app, invocation& asked) {
    add_workspace_option(app, asked);
    app.add_flag_callback(
        "--json", [&asked] { asked.json = true; }, "Print JSON");
}

CLI::Option* add_id(CLI::App& app, const char* help, invocation& asked) {
    const auto store = [&asked](const std::string& id) {
        asked.id = trimmed(id);
        if (asked.id.empty()) throw usage_error("the id is empty");
    };
    return app.add_option_function<std::string>("ID", store, help)->type_name("");
}

constexpr const char* job_id_help = "A handle, such as bg_0001, a name or a UUID";
constexpr const char* conversation_id_help = "A conversation's id, or the start of it";

void define_job_view(CLI::App& app, invocation& asked) {
    add_view_options(app, asked);
    add_id(app, job_id_help, asked)->required();
}

void define_job_logs(CLI::App& app, invocation& asked) {
    add_workspace_option(app, asked);
    add_id(app, job_id_help, asked)->required();
    app.add_flag("-f,--follow", asked.follow, "Go on printing until the job ends");
}

void define_job_run(CLI::App& run, invocation& asked) {
    add_view_options(run, asked);
    run.add_option("--name", asked.job_name, "A name to call it by")->type_name("NAME");
    run.add_option("--on", asked.on, "Run it on this executor of the settings")->type_name("NAME");
    const auto add_dependency = [&asked](const std::string& id) { asked.after.push_back(id); };
    run.add_option_function<std::string>("--after", add_dependency, "Start once this job has completed")
        ->type_name("ID")
        ->trigger_on_parse();
    add_setting(run, {"--timeout", "SECONDS", "Stop it this long after its start [86400]"}, asked);
    for (const auto& flag : setting_flags) {
        const std::string_view name = flag.name;
        if (name == "--max-jobs" || name == "--max-queued") add_setting(run, flag, asked);
    }
    add_setting(run, settings_file_flag, asked);
    run.add_option("COMMAND", asked.words, "After --: a program and its arguments, or one word of bash")
        ->type_name("")
        ->required()
        ->take_all();
}

void define_prune(CLI::App& prune, invocation& asked) {
    add_view_options(prune, asked);
    add_setting(prune, {"--older-than", "AGE", "Remove logs of this age, such as 90m, 12h or 7d [14d]"}, asked);
    add_setting(prune, {"--max-bytes", "N", "Remove the oldest until the rest fit [1073741824]"}, asked);
    prune.add_flag("--all", asked.all, "Remove records too, of any age unless --older-than is given");
}

void define_jobs(CLI::App& jobs, invocation& asked) {
    add_view_options(jobs, asked);
    jobs.footer("");
    add_command(jobs, "list", "List the jobs", command::list_jobs, asked, add_view_options);
    add_command(jobs, "show", "Show one job and its result", command::show_job, asked, define_job_view);
    add_command(jobs, "logs", "Print a job's output", command::job_logs, asked, define_job_logs);
    add_command(jobs, "wait", "Wait for a job, and exit with its exit code", command::wait_for_job, asked,
                define_job_view);
    add_command(jobs, "cancel", "Stop a job and all its processes", command::cancel_job, asked, define_job_view);
    add_command(jobs, "run", "Queue a command as a job, and print its handle", command::run_job, asked, define_job_run);
    add_command(jobs, "prune", "Remove old logs of finished, delivered jobs", command::prune_jobs, asked, define_prune);
}

void define_conversation_view(CLI::App& app, invocation& asked) {
    add_view_options(app, asked);
    add_id(app, conversation_id_help, asked)->required();
}

void define_conversations(CLI::App& app, invocation& asked) {
    add_view_options(app, asked);
    add_id(app, conversation_id_help, asked);
    app.footer("");
    add_command(app, "list", "List the conversations", command::conversations, asked, add_view_options);
    add_command(app, "show", "Print one conversation", command::conversations, asked, define_conversation_view);
}

void add_format_options(CLI::App& app, invocation& asked) {
    add_format_option(app, "--output-format", "jsonl prints all that happens, one object a line [text]",
                      asked.json_output);
    add_format_option(app, "--input-format", "jsonl reads messages from stdin whilst the agent works [text]",
                      asked.json_input);
}

void define_run(CLI::App& app, invocation& asked) {
    app.add_option("PROMPT", asked.text, "The task, in quotes; - reads it from stdin")->type_name("");
    add_agent_options(app, asked);
    add_format_options(app, asked);
}

void define_setup(CLI::App& app, invocation& asked) {
    for (const auto& flag : std::span(setting_flags).first(3)) add_setting(app, flag, asked);
}

void define_undo(CLI::App& app, invocation& asked) {
    add_workspace_option(app, asked);
    add_conversation_id(app, "Undo this conversation's steps [the one with the newest step]", asked);
    const auto take_steps = [&asked](const std::string& count) { asked.steps = parse_step_count(count, "--steps"); };
    app.add_option_function<std::string>("--steps", take_steps, "Take back the last N steps [1]")->type_name("N");
    app.add_flag("--list", asked.lists_steps, "Show the steps, and change nothing");
    app.add_flag("-y,--yes", asked.yes, "Do not ask first, and undo even what may be somebody else's");
    app.footer("");
}

void define_acp(CLI::App& app, invocation& asked) {
    add_agent_options(app, asked);
    app.add_flag_callback("--setup", [&asked] { asked.command = command::setup; })->group("");
}

void define_demo(CLI::App& app, invocation& asked) {
    app.add_option(doomed_agent_option, asked.id)->group("");
}

void add_commands(CLI::App& app, invocation& asked) {
    const auto add = [&](const char* name, const char* help, command chosen, definition define) {
        add_command(app, name, help, chosen, asked, define);
    };
    add("run", "Do one task: the answer goes to stdout and progress to stderr", command::run, define_run);
    add("jobs", "See and control the workspace's jobs", command::list_jobs, define_jobs);
    add("conversations", "List the conversations, or show one", command::conversations, define_conversations);
    add("trust", "Trust what the workspace's settings allow and run, as they are now", command::trust,
        add_workspace_option);
    add("setup", "Choose a provider and a model, try them and save them", command::setup, define_setup);
    add("doctor", "Say which settings, instructions, skills and rules are in force", command::doctor,
        add_agent_options);
    add("undo", "Take back a conversation's last changes to files", command::undo, define_undo);
    add("mcp", "Serve shell and the job tools to another agent, on stdio", command::mcp, add_agent_options);
    add("acp", "Be the agent of an editor, on stdio", command::acp, define_acp);
    add("demo", "Watch a scripted model drive real jobs; needs no key", command::demo, define_demo);
}

/// Whether `typed` has the letters of `name` in any order, with at most one missing or extra.
bool is_typo_of(std::string typed, std::string name) {
    if (typed.size() < 3 || typed.front() != name.front()) return false;
    std::ranges::sort(typed);
    std::ranges::sort(name);
    if (typed.size() < name.size()) std::swap(typed, name);
    return typed.size() <= name.size() + 1 && std::ranges::includes(typed, name);
}

}  // namespace

invocation parse_command_line(int argc, const char* const* argv) {
    invocation asked;
    CLI::App app("An agent that keeps working whilst its commands run.\nWith no subcommand, it holds a conversation.",
                 "whilst");
    app.option_defaults()->take_last();
    app.footer(help_footer);
    app.require_subcommand(0, 1);
    app.set_version_flag("--version", "whilst " WHILST_VERSION, "Print the version and exit");
    add_agent_options(app, asked);
    bool only_prints = false;
    app.add_flag("-p,--print", only_prints, "Do one task and exit, as whilst run does");
    add_format_options(app, asked);
    std::string first_message;
    const auto* prompt = app.add_option("PROMPT", first_message, "The first message, in quotes")->type_name("");

    add_commands(app, asked);

    try {
        app.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
        return {.text = app.help()};
    } catch (const CLI::CallForVersion& version) {
        return {.text = std::string(version.what()) + '\n'};
    } catch (const CLI::ParseError& failure) {
        const bool split_prompt = dynamic_cast<const CLI::ExtrasError*>(&failure) != nullptr &&
                                  (app.got_subcommand("run") || prompt->count() > 0);
        const char* hint = split_prompt ? "\nThe prompt is one argument, in quotes. See whilst run --help."
                                        : "\nAdd --help to see the usage.";
        throw usage_error(std::string(failure.what()) + hint);
    }

    if (asked.command != command::print) {
        if (prompt->count() > 0)
            throw usage_error("unexpected argument: " + first_message + "\nAdd --help to see the usage.");
        return asked;
    }
    // One short word that is nearly a command is more likely a typo than a message.
    for (const CLI::App* known : app.get_subcommands({})) {
        if (!only_prints && is_typo_of(first_message, known->get_name()))
            throw usage_error("there is no command " + first_message + "; did you mean " + known->get_name() + "?");
    }
    if (!only_prints && (asked.json_input || asked.json_output)) throw usage_error("JSON lines need whilst run, or -p");
    asked.text = first_message;
    asked.command = only_prints ? command::run : command::interactive;
    return asked;
}

std::size_t parse_step_count(std::string_view typed, std::string source) {
    constexpr std::uint64_t most_steps = 1'000'000;
    return setting{.value = std::string(trimmed(typed)), .source = std::move(source)}.whole_number(1, most_steps);
}

std::string rule_options(const invocation& asked) {
    std::string options;
    for (const rule& one : asked.rules) options.append(" ").append(one.source).append(" ").append(shell_word(one.text));
    return options;
}

}  // namespace whilst::cli
