#pragma once

#include "apps/cli/frontends/json_lines/json_lines_format.hpp"
#include "apps/cli/host.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// `--input-format jsonl`: sends a session the messages on stdin, and finishes it when that ends.
class json_lines_input {
public:
    /// `has_task` says that there is a prompt, or a conversation to go on with.
    json_lines_input(host& program, std::vector<std::string> secrets, bool has_task);

    /// Throws `usage_error` if stdin ends and there has been nothing to do.
    awaitable<void> feed(session& current);
    /// Has `ask` put a question, whilst what is typed on a terminal is left for it to read.
    awaitable<approval> ask_undisturbed(const approver& ask, const approval_request& request);

private:
    awaitable<void> read_lines(session& current);
    awaitable<std::string> next_piece();
    awaitable<void> take_line(session& current, std::string line);
    void report(std::string_view cause);

    host& program_;
    std::vector<std::string> secrets_;
    condition answered_;
    std::uint64_t line_number_ = 1;
    bool has_task_;
    bool asking_ = false;
};

}  // namespace whilst::cli
