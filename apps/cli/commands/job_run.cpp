#include "apps/cli/commands/job_run.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/governance.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"

#include <whilst/rules.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

namespace whilst::cli {
namespace {

/// One word is a script. Several are a program and its arguments, which stay as they were typed.
std::string script_of(std::span<const std::string> words) {
    if (words.size() == 1) return words.front();
    std::string script;
    for (const std::string& word : words) {
        const bool is_plain = !word.empty() && std::ranges::all_of(word, boost::is_alnum(std::locale::classic()) ||
                                                                             boost::is_any_of("_-./=:,+@%"));
        script += (script.empty() ? "" : " ") + (is_plain ? word : shell_word(word));
    }
    return script;
}

awaitable<job_spec> spec_of(const invocation& asked, const configuration& settings, supervisor& jobs) {
    job_spec spec{.command = script_of(asked.words), .on = asked.on, .name = asked.job_name};
    if (trimmed(spec.command).empty()) throw usage_error("give a command, as in: whilst jobs run -- make test");
    if (const auto timeout = settings.find({"--timeout"})) spec.timeout = timeout->seconds();
    for (const std::string& list : asked.after) {
        std::vector<std::string> names;
        for (const std::string& name : boost::split(names, list, boost::is_any_of(","))) {
            const job_record earlier = co_await jobs.async_find(name);
            spec.after.push_back(earlier.id());
        }
    }
    co_return spec;
}

awaitable<int> submit_and_print(host& program, const invocation& asked, const configuration& settings,
                                supervisor& jobs) {
    job_spec spec;
    co_await on_failure(assign(spec, spec_of(asked, settings, jobs)), jobs.async_clear_name(asked.job_name));
    const job_record job = co_await jobs.async_submit(std::move(spec));
    std::string line = (asked.json ? layout_json(to_json(job)) : job.handle) + '\n';
    co_await program.print(std::move(line));
    co_return exit_status::done;
}

awaitable<int> submit_job(host& program, const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    agent_options agent = assemble_agent(settings, asked.workspace);
    if (!asked.on.empty()) {
        const governance in_force = govern(agent, settings, asked);
        for (const auto& warning : in_force.warnings) program.screen().entry(tone::urgent, "whilst:", warning);
        add_executors(program.executor(), agent, in_force);
    }
    const workspace home = open_workspace(program, agent, problems_to_stderr(program));
    co_return co_await work_and_leave(program, home, submit_and_print(program, asked, settings, home.jobs()));
}

}  // namespace

int run_job_command(const invocation& asked) {
    host program;
    return program.run(submit_job(program, asked));
}

}  // namespace whilst::cli
