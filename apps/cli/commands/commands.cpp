#include "apps/cli/commands/commands.hpp"

#include "apps/cli/commands/conversations_command.hpp"
#include "apps/cli/commands/doctor.hpp"
#include "apps/cli/commands/job_run.hpp"
#include "apps/cli/commands/jobs_command.hpp"
#include "apps/cli/commands/setup.hpp"
#include "apps/cli/commands/trust.hpp"
#include "apps/cli/commands/undo.hpp"
#include "apps/cli/demo/demo.hpp"
#include "apps/cli/frontends/acp/acp_agent.hpp"
#include "apps/cli/frontends/interactive/interactive.hpp"
#include "apps/cli/frontends/mcp/mcp_server.hpp"
#include "apps/cli/frontends/run/run.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/settings/command_line.hpp"

#include <whilst/text.hpp>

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

int dispatch(const invocation& asked) {
    switch (asked.command) {
        case command::interactive: return run_interactively(asked);
        case command::run: return run_task(asked);
        case command::demo: return asked.id.empty() ? play_demo() : play_doomed_agent(asked.id);
        case command::conversations: return run_conversations_command(asked);
        case command::trust: return run_trust_command(asked);
        case command::setup: return run_setup_command(asked);
        case command::doctor: return run_doctor_command(asked);
        case command::run_job: return run_job_command(asked);
        case command::undo: return run_undo_command(asked);
        case command::mcp: return run_mcp_server(asked);
        case command::acp: return run_acp_agent(asked);
        case command::print: std::cout << asked.text; return exit_status::done;
        default: return run_jobs_command(asked);
    }
}

}  // namespace

int run_program(int argc, const char* const* argv) {
    prepare_standard_streams();
    try {
        return dispatch(parse_command_line(argc, argv));
    } catch (const std::exception& failure) {
        std::cerr << "whilst: " << text::printable(failure.what()) << '\n';
        run_outcome outcome{.status = exit_status::of(failure)};
        outcome.fail(failure);
        if (mentions_json_output(argc, argv)) std::cout << json_line(outcome.to_line());
        return outcome.status;
    }
}

}  // namespace whilst::cli
