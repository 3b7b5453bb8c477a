#include "apps/cli/assembly/workspace.hpp"

#include "apps/cli/settings/configuration.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <set>

namespace whilst::cli {

workspace open_workspace(host& program, agent_options& options, problem_handler on_problem) {
    options.processes.descriptor_limit = program.descriptor_limit();
    workspace_options shared = take_workspace_options(options);
    shared.on_problem = std::move(on_problem);
    // Checkpoints expire whether or not this command saves any.
    shared.sweepers = {tools::expire_checkpoints};
    return {program.executor(), std::move(shared)};
}

workspace open_plain_workspace(host& program, const std::filesystem::path& folder) {
    agent_options options{.storage = {.workspace = folder}, .secrets = configuration::secrets_of(folder)};
    return open_workspace(program, options, problems_to_stderr(program));
}

problem_handler problems_to_stderr(host& program) {
    return [&program, told = std::make_shared<std::set<std::string>>()](std::string_view problem) {
        constexpr std::size_t most_remembered = 10'000;
        if (told->size() == most_remembered) told->clear();
        if (told->emplace(problem).second) program.screen().warn(problem);
    };
}

awaitable<void> leave_workspace(host& program, workspace home) {
    if (program.signal() == 0) co_await first_of(home.async_expire(), program.until_signalled());
    co_await home.async_close(close_mode::keep_jobs);
}

awaitable<int> work_and_leave(host& program, workspace home, awaitable<int> work) {
    const int status = co_await program.interruptibly(std::move(work));
    co_await leave_workspace(program, home);
    co_return status;
}

}  // namespace whilst::cli
