#include "apps/cli/frontends/run/run.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/frontends/json_lines/json_lines_input.hpp"
#include "apps/cli/frontends/run/prompt.hpp"
#include "apps/cli/frontends/run/task.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {
namespace {

awaitable<int> prepare(const invocation& asked, console& screen, assembled_agent& assembled, task& work) {
    work.prompt = co_await gather_prompt(asked, screen);
    co_await assembled.start_servers();
    work.agent = std::move(assembled.options);
    work.agent.wait_for_jobs = !asked.detach;
    work.command_to_go_on = "whilst run" + rule_options(asked);
    co_return exit_status::done;
}

awaitable<int> prepare_and_perform(host& program, const invocation& asked, assembled_agent& assembled) {
    task work;
    int status = co_await program.interruptibly(prepare(asked, program.screen(), assembled, work));
    if (status != exit_status::done) co_return status;

    bool has_done_work = false;
    work.agent.audit = [&has_done_work, log = std::move(work.agent.audit)](const decision& made) {
        log(made);
        const bool is_work = made.action.effect == effect::writes || made.action.effect == effect::executes;
        has_done_work = has_done_work || (made.allowed && is_work && made.by != "look");
    };
    terminal_approver person(program.screen());
    work.ask = std::bind_front(&terminal_approver::ask, &person);
    json_lines_input input(program, work.agent.secrets, !work.prompt.empty() || !asked.conversation.empty());
    if (asked.json_input) {
        work.ask = std::bind_front(&json_lines_input::ask_undisturbed, &input, work.ask);
        work.input = std::bind_front(&json_lines_input::feed, &input);
        work.input_finishes = true;
    }
    status = co_await perform(program, std::move(work));
    if (status != exit_status::done || person.unasked() == 0 || has_done_work) co_return status;

    program.report(
        error(errc::approval_needed, fmt::format("{} call{} needed approval, with no terminal to ask on. Pass {}.",
                                                 person.unasked(), person.unasked() == 1 ? "" : "s", person.remedy())));
    co_return exit_status::unapproved;
}

awaitable<int> assemble_and_perform(host& program, const invocation& asked) {
    auto assembled = assemble(program, asked);
    co_await assembled.restore_mode();
    for (const auto& warning : assembled.warnings) program.screen().entry(tone::urgent, "whilst:", warning);
    int status = exit_status::failed;
    co_await finally(assign(status, prepare_and_perform(program, asked, assembled)), assembled.stop_servers());
    co_return status;
}

}  // namespace

int run_task(const invocation& asked) {
    host program;
    if (asked.json_output) program.use_json_lines();
    return program.run(assemble_and_perform(program, asked));
}

}  // namespace whilst::cli
