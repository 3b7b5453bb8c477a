#include "frontends/run/run.hpp"

#include "config/assembly.hpp"
#include "frontends/json_lines/json_lines_input.hpp"
#include "frontends/run/task.hpp"
#include "host.hpp"
#include "terminal/approval.hpp"
#include "terminal/input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {
namespace {

awaitable<int> read_prompt(const invocation& asked, std::string& prompt) {
    constexpr std::size_t limit_mib = 8;
    prompt = asked.text;
    if (asked.text == "-") {
        if (asked.json_input) throw usage_error("stdin cannot hold both the prompt (-) and --input-format jsonl");
        prompt = co_await async_read_text(STDIN_FILENO, "the prompt", limit_mib);
    }
    prompt = trimmed(prompt).empty() ? "" : text::valid_utf8(prompt);
    if (prompt.empty() && asked.conversation.empty() && !asked.json_input) {
        throw usage_error("there is no prompt: give one in quotes, or give - and send it to stdin");
    }
    co_return exit_status::done;
}

awaitable<int> prepare_and_perform(host& program, const invocation& asked) {
    auto assembled = assemble(program.executor(), asked);
    if (!assembled.warning.empty()) program.screen().entry(tone::urgent, "whilst:", assembled.warning);
    task work{std::move(assembled.options)};
    work.agent.wait_for_jobs = !asked.detach;
    int status = co_await program.interruptibly(read_prompt(asked, work.prompt));
    if (status != exit_status::done) co_return status;

    terminal_approver person(program.screen(), work.agent.policy);
    work.ask = std::bind_front(&terminal_approver::ask, &person);
    json_lines_input input(program, work.agent.secrets, !work.prompt.empty() || !asked.conversation.empty());
    if (asked.json_input) {
        work.ask = std::bind_front(&json_lines_input::ask_undisturbed, &input, work.ask);
        work.input = std::bind_front(&json_lines_input::feed, &input);
        work.input_finishes = true;
    }
    status = co_await perform(program, std::move(work));
    if (status != exit_status::done || person.unasked() == 0 || assembled.allows_something) co_return status;

    program.report(
        error(errc::approval_needed, fmt::format("{} call{} needed approval, with no terminal to ask on. Pass {}.",
                                                 person.unasked(), person.unasked() == 1 ? "" : "s", person.remedy())));
    co_return exit_status::unapproved;
}

}  // namespace

int run_task(const invocation& asked) {
    host program;
    if (asked.json_output) program.use_json_lines();
    return program.run(prepare_and_perform(program, asked));
}

}  // namespace whilst::cli
