#include "apps/cli/commands/commands.hpp"
#include "apps/cli/frontends/run/piped_input.hpp"
#include "apps/cli/frontends/run/task.hpp"
#include "apps/cli/frontends/timeline.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

#include <csignal>

#include <unistd.h>

namespace whilst::cli {
namespace {

awaitable<void> close_when_signalled(host& program, session_owner& owner) {
    co_await program.until_signalled();
    program.screen().warn("stopping");
    // Ctrl-C is the user's own wish, which a later --continue must respect. SIGTERM is not.
    if (program.signal() == SIGINT) owner.current().submit(commands::stop{.holds = true});
    co_await owner.close(close_mode::cancel);
}

awaitable<void> feed_until_closed(session& current, const task& work) {
    try {
        if (!work.input) co_return current.submit(commands::finish{});
        co_await work.input(current);
    } catch (const error& failure) {
        // The session ends by itself, and may have a stop to store first.
        if (failure.code() != errc::agent_closed) throw;
    }
}

awaitable<void> work_and_close(host& program, session_owner& owner, session_view& view, task& work, int& status) {
    session& current = owner.current();
    run_result result;
    try {
        auto running = alongside(assign(result, current.async_run(work.prompt)), feed_until_closed(current, work));
        co_await alongside(std::move(running), close_when_signalled(program, owner));
        view.catch_up(current);
        program.print_answer(std::move(result.text));
    } catch (const std::exception& failure) {
        view.catch_up(current);
        status = program.report(failure, owner.options().secrets);
    }
    const close_mode if_jobs_may_stay = status != exit_status::done     ? close_mode::keep_jobs
                                        : owner.options().wait_for_jobs ? close_mode::cancel
                                                                        : close_mode::detach;
    co_await owner.close(program.signal() != 0 || work.is_temporary ? close_mode::cancel : if_jobs_may_stay);
}

awaitable<int> open_and_work(host& program, const invocation& asked, session_owner& owner, task& work) {
    const session_options how{.ends_on_failure = true};
    int status = co_await program.interruptibly(owner.open(asked.conversation, how));
    if (status != exit_status::done) co_return status;

    timeline progress(program.screen(), owner.options().secrets);
    session_view* view = &progress;
    if (json_lines_output* lines = program.lines()) {
        lines->secrets = owner.options().secrets;
        lines->conversation_id = owner.conversation_id();
        view = lines;
    }
    co_await alongside(work_and_close(program, owner, *view, work, status), view->follow(owner.current(), work.ask));
    run_outcome& outcome = program.outcome();
    outcome.conversation_id = owner.conversation_id();
    outcome.usage = owner.usage();
    outcome.unread_messages = owner.unread_messages();
    if (!work.is_temporary) owner.report(program.screen(), status != exit_status::done && program.signal() == 0);
    co_return status;
}

awaitable<std::string> gather_prompt(const invocation& asked, piped_input& piped) {
    std::string prompt = text::spelled_utf8(asked.text);
    if (prompt == "-") {
        if (asked.json_input) throw usage_error("stdin cannot hold both the prompt (-) and --input-format jsonl");
        prompt = co_await piped.read_all();
    } else if (!asked.json_input && (!trimmed(prompt).empty() || !asked.conversation.empty())) {
        const std::string data = co_await piped.read_first();
        if (!data.empty()) prompt += (prompt.empty() ? "" : "\n\n") + data;
    }
    if (!trimmed(prompt).empty()) co_return prompt;
    if (asked.conversation.empty() && !asked.json_input)
        throw usage_error("there is no prompt: give one in quotes, or give - and send it to stdin");
    co_return "";
}

}  // namespace

awaitable<int> perform(host& program, const invocation& asked, assembled_agent parts, task work) {
    session_owner owner(program, asked, std::move(parts), std::bind_front(&console::warn, &program.screen()));
    int status = exit_status::failed;
    co_await finally(assign(status, open_and_work(program, asked, owner, work)), owner.leave());
    co_return status;
}

awaitable<int> run_task(host& program, const invocation& asked) {
    if (asked.json_output) program.use_json_lines();
    assembled_agent parts = assemble_for_session(program.executor(), asked);
    parts.options.wait_for_jobs = !asked.detach;
    piped_input piped(STDIN_FILENO, program.screen());
    task work{.input = std::bind_front(&piped_input::feed, &piped)};
    int status = co_await program.interruptibly(assign(work.prompt, gather_prompt(asked, piped)));
    if (status != exit_status::done) co_return status;

    bool has_done_work = false;
    parts.options.audit = [&has_done_work, log = std::move(parts.options.audit)](const decision& made) {
        log(made);
        const bool is_work = made.action.effect == effect::writes || made.action.effect == effect::executes;
        has_done_work = has_done_work || (made.allowed && is_work && made.by != decided_by::look);
    };
    std::size_t unasked = 0;
    std::string remedy;
    work.ask = [&](const approval_request& request) {
        if (!has_keyboard()) ++unasked;
        remedy = flags_allowing(request);
        return approve_on_terminal(program.screen(), request);
    };
    json_lines_input input(program.executor(), program.screen(), program.lines(), parts.options.secrets,
                           !work.prompt.empty() || !asked.conversation.empty());
    if (asked.json_input) {
        work.ask = std::bind_front(&json_lines_input::ask_undisturbed, &input, work.ask);
        work.input = std::bind_front(&json_lines_input::feed, &input);
    }
    status = co_await perform(program, asked, std::move(parts), std::move(work));
    if (status != exit_status::done || unasked == 0 || has_done_work) co_return status;

    program.report(error(errc::approval_needed, fmt::format("{} needed approval, with no terminal to ask on. Pass {}.",
                                                            text::counted(unasked, "call"), remedy)));
    co_return exit_status::unapproved;
}

}  // namespace whilst::cli
