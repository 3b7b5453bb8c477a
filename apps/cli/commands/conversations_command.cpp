#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string conversation_state(const conversation_summary& one) {
    if (one.in_use) return "in use";
    if (!one.undelivered_jobs.empty()) return text::counted(one.undelivered_jobs.size(), "undelivered job");
    if (one.stopped) return "stopped";
    return one.unfinished ? "unfinished" : "done";
}

json::object conversation_json(const conversation_summary& one) {
    return {{"id", one.id},
            {"modified_at", one.modified_at},
            {"in_use", one.in_use},
            {"unfinished", one.unfinished},
            {"stopped", one.stopped},
            {"message_count", one.messages},
            {"job_count", one.jobs},
            {"undelivered_jobs", json::array(one.undelivered_jobs.begin(), one.undelivered_jobs.end())},
            {"first_prompt", one.first_prompt}};
}

std::string conversations_json(const std::vector<conversation_summary>& all) {
    json::array listed;
    for (const auto& one : all) listed.push_back(conversation_json(one));
    return layout_json(listed) + '\n';
}

std::string conversations_table(const std::vector<conversation_summary>& all, std::size_t width) {
    std::vector<table_row> rows{{"ID", "AGE", "STATE", "PROMPT"}};
    for (const auto& one : all) {
        rows.push_back({one.id, layout_age(one.modified_at), conversation_state(one), one.first_prompt});
    }
    return layout_table(rows, width);
}

std::string_view message_label(const json::value& said) {
    if (field(said, "role") == "assistant") return "[MODEL]";
    if (field(said, "role") == "tool") return "[RESULT]";
    if (field(said, "from") == "event") return "[EVENT]";
    return field(said, "from") == "runtime" ? "[RUNTIME]" : "[USER]";
}

std::string transcript_text(const transcript& read) {
    std::string shown = fmt::format("conversation {}: {}, last changed {} ago\n", read.summary.id,
                                    conversation_state(read.summary), layout_age(read.summary.modified_at));
    for (const json::value& said : read.messages) {
        const std::string_view words = string_of(field(said, "text"));
        const auto calls = calls_in(said);
        if (!words.empty() || calls.empty()) shown += fmt::format("{}\n{}", message_label(said), layout_quote(words));
        for (const tool_call& call : calls)
            shown += fmt::format("[TOOL] {}\n{}", text::printable(excerpt(call.name)), layout_quote(call.arguments));
    }
    return shown;
}

std::string transcript_json(transcript read) {
    json::value whole = conversation_json(read.summary);
    whole.as_object()["messages"] = std::move(read.messages);
    return layout_json(whole) + '\n';
}

awaitable<int> print_conversations(host& program, const invocation& asked, const workspace& home) {
    const storage& place = home.options().storage;
    std::string shown;
    if (!asked.id.empty()) {
        transcript read = co_await read_conversation(place, typed_id(asked.id));
        shown = asked.json ? transcript_json(std::move(read)) : transcript_text(read);
    } else {
        const auto all = co_await list_conversations(place, home.options().on_problem);
        shown = asked.json ? conversations_json(all) : conversations_table(all, program.out().columns());
    }
    co_await program.print(std::move(shown));
    co_return exit_status::done;
}

}  // namespace

awaitable<int> run_conversations_command(host& program, const invocation& asked) {
    const workspace home = open_plain_workspace(program, asked.workspace);
    co_return co_await work_and_leave(program, home, print_conversations(program, asked, home));
}

}  // namespace whilst::cli
