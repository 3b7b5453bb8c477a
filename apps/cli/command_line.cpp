#include "command_line.hpp"

#include "exit_status.hpp"
#include "input.hpp"

#include <whilst/agent.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <array>

namespace whilst::cli {
namespace {

struct setting_flag {
    const char* name;
    const char* value;
    const char* help;
};

constexpr std::array setting_flags{
    setting_flag{"--base-url", "URL", "The model's API [OPENAI_BASE_URL]"},
    setting_flag{"--model", "NAME", "The model [OPENAI_MODEL]"},
    setting_flag{"--max-jobs", "N", "Jobs running at once; 0 is no limit [32]"},
    setting_flag{"--job-timeout", "SECONDS", "A job's deadline when its call gives none [86400]"},
    setting_flag{"--max-log-bytes", "N", "Most output kept on disk for one command [67108864]"},
    setting_flag{"--max-turns", "N", "Model requests for one prompt [200]"},
    setting_flag{"--event-format", "json|xml", "How the model is told of a job's end [json]"},
};

constexpr const char* help_footer =
    "The key comes from OPENAI_API_KEY or DEEPSEEK_API_KEY, in the environment or the workspace's .env.\n"
    "Exit status: 0 done, 1 failed, 2 usage or configuration, 3 approval needed, 130 or 143 after a signal.";

void add_workspace_option(CLI::App& app, invocation& asked) {
    const auto store = [&asked](const std::string& folder) { asked.workspace = folder; };
    app.add_option_function<std::string>("-C", store, "The workspace [.]")->type_name("DIR");
}

void add_conversation_options(CLI::App& app, invocation& asked) {
    const auto take_newest = [&asked] { asked.conversation = newest_conversation; };
    const auto take_named = [&asked](const std::string& id) {
        asked.conversation = typed_id(id);
        if (asked.conversation.empty()) throw usage_error("--conversation needs an id; see whilst conversations");
    };
    auto* newest = app.add_flag_callback("--continue", take_newest, "Go on with the newest conversation");
    app.add_option_function<std::string>("--conversation", take_named, "Go on with the one whose id starts like this")
        ->type_name("ID")
        ->excludes(newest);
    app.add_flag("--detach", asked.detach, "Exit when the model stops, and leave the jobs running");
}

void add_agent_options(CLI::App& app, invocation& asked) {
    add_workspace_option(app, asked);
    add_conversation_options(app, asked);
    app.add_flag("-y,--yes", asked.yes, "Allow every command and write without asking");
    for (const auto& flag : setting_flags) {
        const auto store = [&asked, name = flag.name](const std::string& value) { asked.flags[name] = value; };
        app.add_option_function<std::string>(flag.name, store, flag.help)->type_name(flag.value);
    }
}

}  // namespace

invocation parse_command_line(int argc, const char* const* argv) {
    invocation asked;
    CLI::App app("An agent that keeps working whilst its commands run.", "whilst");
    app.option_defaults()->take_last();
    app.footer(help_footer);
    app.require_subcommand(0, 1);
    app.set_version_flag("--version", "whilst " WHILST_VERSION, "Print the version and exit");
    add_workspace_option(app, asked);

    auto* run = app.add_subcommand("run", "Do one task: the answer goes to stdout and progress to stderr");
    run->add_option("PROMPT", asked.text, "The task, in quotes; - reads it from stdin")->type_name("");
    add_agent_options(*run, asked);
    const auto* demo = app.add_subcommand("demo", "Watch a scripted model drive real jobs; needs no key");

    try {
        app.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
        return {.text = app.help()};
    } catch (const CLI::CallForVersion& version) {
        return {.text = std::string(version.what()) + '\n'};
    } catch (const CLI::ParseError& failure) {
        const char* hint =
            run->parsed() ? "\nThe prompt is one argument, in quotes. See whilst run --help." : "\nSee whilst --help.";
        throw usage_error(std::string(failure.what()) + hint);
    }

    if (!run->parsed() && !demo->parsed()) {
        throw usage_error("name a command: whilst run \"PROMPT\" or whilst demo. See whilst --help.");
    }
    asked.command = run->parsed() ? command::run : command::demo;
    return asked;
}

}  // namespace whilst::cli
