#pragma once

#include "apps/cli/frontends/foreground_tasks.hpp"
#include "apps/cli/frontends/interactive/live_screen.hpp"
#include "apps/cli/terminal/markdown.hpp"

#include <whilst/session.hpp>

#include <set>

namespace whilst::cli {

/// The conversation as it scrolls by: the model's words, what it did, and what came of that.
class chat_log {
public:
    explicit chat_log(live_screen& screen);

    void show(const session_event& event);
    void show_message(std::string_view text);
    /// Shows the end of a stored conversation, as `read_conversation` gives it.
    void show_history(const json::array& messages);
    /// Prints what there is of the model's open block.
    void end_prose();
    /// Shows the last lines of `output`.
    void show_output(std::string_view output, std::size_t most_lines);
    /// Shows all of the last output or diff that was shortened.
    void show_the_whole();

    bool shows_reasoning = false;

private:
    void show_now(const session_event& event);
    void show_call(const tool_call& call);
    void show_result(const events::result& event);
    void show_job_end(const job_record& job);
    void write_prose(std::string_view piece, bool is_reasoning);
    std::vector<styled_text> toned(std::vector<styled_text> rows) const;
    void keep_whole(std::string_view text, bool is_diff, bool was_shortened);
    void show_heading(const tool_call& call);
    void show_diff(std::string_view diff);
    void show_todos(const tool_call& call);
    /// Wraps `text` at words, beside `mark` and the name of the subagent whose event it is.
    void show_item(tone colour, std::string_view mark, const styled_text& text);
    void show_detail(tone colour, std::string_view line);

    live_screen& screen_;
    markdown_stream prose_;
    bool is_reasoning_ = false;
    std::map<std::string, std::string> subagents_;  ///< Names, by id, of those in the background.
    foreground_tasks tasks_;
    std::string maker_;  ///< The id of the subagent whose event is being shown. Its call ids may be another's too.
    std::string actor_;
    std::string headed_call_;                ///< The call whose heading is the last thing shown.
    std::set<std::string> previewed_calls_;  ///< Until they have their results.
    std::string changed_call_;
    bool is_asking_ = false;
    std::vector<session_event> put_off_;
    bool is_whole_owed_ = false;  ///< The screen has said that Ctrl-O shows `whole_`.
    std::string whole_;
    bool is_whole_a_diff_ = false;
};

}  // namespace whilst::cli
