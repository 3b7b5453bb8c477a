#include "frontends/json_lines/json_lines_input.hpp"

#include "terminal/input.hpp"
#include "terminal/readiness.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {

// Messages leave the agent's queue just before a request, so that is when there is room for more.
class json_lines_input::watched_model : public model {
public:
    watched_model(std::shared_ptr<model> inner, json_lines_input& input) : inner_(std::move(inner)), input_(input) {}

    awaitable<model_reply> complete(const model_request& request) override {
        input_.requested_ = true;
        input_.changed_.notify_all();
        return inner_->complete(request);
    }

private:
    std::shared_ptr<model> inner_;
    json_lines_input& input_;
};

json_lines_input::json_lines_input(host& program, agent_options& options)
    : program_(program),
      secrets_(options.secrets),
      changed_(program.executor()),
      has_task_(!options.conversation.empty()) {
    options.model = std::make_shared<watched_model>(std::move(options.model), *this);
    if (options.approver && ::isatty(STDIN_FILENO) != 0) {
        approver_ = std::exchange(options.approver, std::bind_front(&json_lines_input::ask_undisturbed, this));
    }
}

awaitable<run_result> json_lines_input::conduct(agent& worker, std::string prompt) {
    has_task_ = has_task_ || !prompt.empty();
    task_group reader(program_.executor());
    reader.spawn(read_all(worker));
    run_result result;
    std::exception_ptr failure;
    try {
        result = co_await work_until_end(worker, std::move(prompt));
    } catch (...) {
        failure = std::current_exception();
    }
    co_await ignore_cancellation();
    reader.cancel();
    co_await reader.join();
    if (failure) std::rethrow_exception(failure);
    if (!has_task_) throw usage_error("there is no prompt: stdin ended without a message");
    co_return result;
}

awaitable<run_result> json_lines_input::work_until_end(agent& worker, std::string prompt) {
    run_result whole;
    std::string since_idle;
    for (bool has_work = true; has_work || sent_;) {
        sent_ = false;
        auto latest = co_await worker.async_run(std::move(prompt));
        prompt = {};
        if (!latest.text.empty()) since_idle = whole.text = std::move(latest.text);
        whole.usage += latest.usage;
        changed_.notify_all();
        has_work = false;
        // A message can arrive just too late for a run, and a run with nothing to do costs nothing.
        if (sent_ || ended_) continue;

        if (std::exchange(requested_, false) && program_.lines() != nullptr) {
            program_.lines()->write({{"type", "idle"},
                                     {"text", std::exchange(since_idle, {})},
                                     {"conversation_id", worker.conversation_id()}});
        }
        const std::size_t first = co_await first_of(worker.async_wait_for_work(), until_end());
        has_work = first == 0;
    }
    co_return whole;
}

awaitable<void> json_lines_input::until_end() {
    while (!ended_) co_await changed_.wait();
}

awaitable<void> json_lines_input::read_all(agent& worker) {
    try {
        co_await read_lines(worker);
    } catch (const std::exception& failure) {
        if (is_cancellation(std::current_exception())) throw;
        report(failure.what());
    }
    ended_ = true;
    changed_.notify_all();
}

awaitable<void> json_lines_input::read_lines(agent& worker) {
    std::string line;
    // A line that is too long is refused as soon as that is known, and the rest of it is skipped.
    bool skipping = false;
    for (;;) {
        const std::string piece = co_await next_piece();
        if (piece.empty()) break;
        for (std::string_view rest = piece; !rest.empty();) {
            const std::size_t size = std::min(rest.find('\n'), rest.size());
            const bool is_whole = size < rest.size();
            if (!skipping) line += rest.substr(0, size);
            rest.remove_prefix(is_whole ? size + 1 : size);
            if (!is_whole && line.size() <= longest_line_mib << 20U) continue;
            co_await take_line(worker, std::move(line));
            line = {};
            skipping = !is_whole;
            if (is_whole) ++line_number_;
        }
    }
    co_await take_line(worker, std::move(line));
}

awaitable<std::string> json_lines_input::next_piece() {
    for (;;) {
        co_await until_ready(STDIN_FILENO, ready_to::read);
        while (asking_) co_await changed_.wait();
        if (auto piece = read_if_ready(STDIN_FILENO, "stdin")) co_return std::move(*piece);
    }
}

awaitable<void> json_lines_input::take_line(agent& worker, std::string line) {
    std::optional<user_line> said;
    try {
        said = parse_user_line(line);
    } catch (const error& failure) {
        report(failure.what());
    }
    if (said) {
        co_await send(worker, *said);
    } else if (program_.lines() != nullptr) {
        co_await program_.lines()->room();
    }
}

awaitable<void> json_lines_input::send(agent& worker, const user_line& said) {
    for (;;) {
        try {
            worker.send(said.text, said.when);
            sent_ = has_task_ = true;
            co_return;
        } catch (const error& failure) {
            if (failure.code() != errc::inbox_full) throw;
        }
        co_await changed_.wait();
    }
}

void json_lines_input::report(std::string_view cause) {
    if (auto* lines = program_.lines()) {
        lines->write({{"type", "input_error"}, {"line", line_number_}, {"message", cause}});
    }
    program_.screen().entry(tone::bad,
                            "whilst:", text::mask(fmt::format("input line {}: {}", line_number_, cause), secrets_));
}

awaitable<approval> json_lines_input::ask_undisturbed(const approval_request& request) {
    asking_ = true;
    approval answer;
    std::exception_ptr failure;
    try {
        answer = co_await approver_(request);
    } catch (...) {
        failure = std::current_exception();
    }
    asking_ = false;
    changed_.notify_all();
    if (failure) std::rethrow_exception(failure);
    co_return answer;
}

}  // namespace whilst::cli
