#pragma once

#include "apps/cli/frontends/session_view.hpp"
#include "apps/cli/terminal/console.hpp"
#include "runtime/async/semaphore.hpp"
#include "store/base/strings.hpp"

#include <set>

/// The formats of docs/json-lines.md.
namespace whilst::cli {

/// One line of valid UTF-8 and its newline, with `secrets` masked in every string.
std::string json_line(const json::object& fields, std::span<const std::string> secrets = {});

/// What the last line says.
struct run_outcome {
    int status = 0;
    std::string text;
    std::optional<std::string> conversation_id;
    token_usage usage;
    std::size_t unread_messages = 0;
    std::optional<error> failure;

    /// Keeps the first failure only, which is the cause of any other.
    void fail(const std::exception& cause);
    json::object to_line() const;
};

/// `--output-format jsonl`: a line for each thing that the agent does. None is dropped. Instead, whatever makes more
/// of them waits for `room`.
class json_lines_output : public session_view {
public:
    explicit json_lines_output(output& to) : to_(to) {}

    void show(const session_event& event) override;
    awaitable<void> room() override { return to_.room(); }
    void write(const json::object& line) { to_.write_always(json_line(line, secrets)); }
    /// Writes the last line.
    void finish(const run_outcome& outcome);

    std::vector<std::string> secrets;
    std::string conversation_id;

private:
    void write(std::string_view type, const json::object& fields);
    void write_text(const std::string& piece);
    void write_end(const job_record& job);
    void write_news(const events::delivered& batch);
    void write_held_ends();

    output& to_;
    /// We hear of a matched line only when the model does, so the end of a job that may have one waits until then.
    std::vector<json::object> held_ends_;
    /// Jobs whose end has been written whilst older news of them may still be on its way to the model.
    std::set<std::string> ended_;
};

/// `--input-format jsonl`.
class json_lines_input {
public:
    /// `lines` is null unless stdout is JSON lines too. `has_task`: there is a prompt, or a conversation to go on with.
    json_lines_input(const asio::any_io_executor& executor, console& screen, json_lines_output* lines,
                     std::vector<std::string> secrets, bool has_task)
        : screen_(screen), lines_(lines), secrets_(std::move(secrets)), has_task_(has_task), keyboard_(executor, 1) {}

    /// Sends the messages on stdin, and finishes the session when that ends. Throws `usage_error` if there has been
    /// nothing to do by then, or as `session::submit` does.
    awaitable<void> feed(session& current);
    /// Has `ask` put a question, whilst what is typed on a terminal is left for it to read.
    awaitable<approval> ask_undisturbed(const approver& ask, const approval_request& request);

private:
    awaitable<std::string> next_piece();
    awaitable<void> take_line(session& current, const text::line_splitter::line& line);
    void report(std::string_view cause);

    console& screen_;
    json_lines_output* lines_;
    std::vector<std::string> secrets_;
    bool has_task_;
    semaphore keyboard_;
    std::uint64_t line_number_ = 1;
};

}  // namespace whilst::cli
