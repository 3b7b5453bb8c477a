#include "apps/cli/commands/commands.hpp"
#include "store/state/state_folder.hpp"

#include <fmt/format.h>

#include <csignal>
#include <iostream>

#include <fcntl.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

void prepare_standard_streams() {
    // A reader that goes away must not end a run and strand its jobs.
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    // If a stream were left closed, a state file could take its number and be written over with progress.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
    }
}

/// A user in a subfolder may expect the project's jobs and conversations, as git would find its repository.
void name_state_above(const std::filesystem::path& folder) {
    try {
        const storage here = storage{.workspace = folder}.resolved();
        const std::filesystem::path found = store::nearest_with_state(*here.files, here.state_home, here.workspace);
        if (found.empty() || found == here.workspace) return;
        std::cerr << text::printable(
            fmt::format("whilst: this folder has no jobs or conversations, but a folder above it has: -C {}\n",
                        shell_word(found.native())));
    } catch (const error&) {
        // The command will report a folder that it cannot use.
    }
}

int with_host(awaitable<int> (*perform)(host&, const invocation&), const invocation& asked) {
    host program;
    return program.run(perform(program, asked));
}

int dispatch(const invocation& asked) {
    if (!asked.conversation.empty() && asked.command != command::undo) name_state_above(asked.workspace);
    switch (asked.command) {
        case command::interactive: return run_interactively(asked);
        case command::run: return with_host(run_task, asked);
        case command::demo: return with_host(run_demo, asked);
        case command::trust: return run_trust_command(asked);
        case command::setup: return run_setup_command(asked);
        case command::doctor: return with_host(run_doctor_command, asked);
        case command::mcp: return with_host(run_mcp_server, asked);
        case command::acp: return with_host(run_acp_agent, asked);
        case command::print: std::cout << asked.text; return exit_status::done;
        default: break;
    }
    // The other commands are about what is stored.
    name_state_above(asked.workspace);
    if (asked.command == command::conversations) return with_host(run_conversations_command, asked);
    return with_host(asked.command == command::undo ? run_undo_command : run_jobs_command, asked);
}

/// The last value of an option among words that may not parse. Empty if there is none.
std::string option_among(const std::vector<std::string>& words, const std::string& name) {
    std::string value;
    for (std::size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
        if (words[i - 1] == name) value = words[i];
        if (words[i].starts_with(name + '=')) value = words[i].substr(name.size() + 1);
    }
    return value;
}

/// For a failure outside a host, such as a command line that does not parse.
int refuse(const std::exception& failure, const std::vector<std::string>& words) {
    std::cerr << "whilst: " << text::printable(failure.what()) << '\n';
    run_outcome outcome{.status = exit_status::of(failure)};
    outcome.fail(failure);
    if (option_among(words, "--output-format") == "jsonl") std::cout << json_line(outcome.to_line());
    invocation job{.job_name = option_among(words, "--name")};
    if (const std::string folder = option_among(words, "-C"); !folder.empty()) job.workspace = folder;
    const auto has = [&words](const char* word) { return std::ranges::count(words, word) > 0; };
    if (has("jobs") && has("run")) with_host(clear_job_name, job);
    return outcome.status;
}

}  // namespace
}  // namespace whilst::cli

int main(int argc, char** argv) {
    using namespace whilst::cli;
    prepare_standard_streams();
    try {
        return dispatch(parse_command_line(argc, argv));
    } catch (const std::exception& failure) {
        return refuse(failure, {argv, argv + argc});
    }
}
