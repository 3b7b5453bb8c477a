#include "apps/cli/commands/conversations_command.hpp"

#include "apps/cli/host.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/fields.hpp"

#include <whilst/text.hpp>
#include <whilst/workspace.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string conversation_state(const conversation_summary& one) {
    if (one.in_use) return "in use";
    if (!one.undelivered_jobs.empty()) return layout_count(one.undelivered_jobs.size(), "undelivered job");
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

std::string_view message_label(const json::object& said) {
    if (said.at("role") == "assistant") return "[MODEL]";
    if (said.at("role") == "tool") return "[RESULT]";
    const auto from = store::optional_field<std::string>(said, "from");
    if (from == "event") return "[EVENT]";
    return from == "runtime" ? "[RUNTIME]" : "[USER]";
}

std::string message_text(const json::object& said) {
    using store::field;
    const auto words = field<std::string>(said, "text");
    const auto* calls = said.if_contains("calls");
    std::string shown;
    if (!words.empty() || calls == nullptr) shown = fmt::format("{}\n{}", message_label(said), layout_quote(words));
    if (calls == nullptr) return shown;
    for (const auto& call : calls->as_array()) {
        shown += fmt::format("[TOOL] {}\n{}", text::printable(excerpt(field<std::string>(call.as_object(), "name"))),
                             layout_quote(field<std::string>(call.as_object(), "arguments")));
    }
    return shown;
}

std::string transcript_text(const transcript& read) {
    std::string shown = fmt::format("conversation {}: {}, last changed {} ago\n", read.summary.id,
                                    conversation_state(read.summary), layout_age(read.summary.modified_at));
    for (const auto& said : read.messages) shown += message_text(said.as_object());
    return shown;
}

std::string transcript_json(transcript read) {
    json::value whole = conversation_json(read.summary);
    whole.as_object()["messages"] = std::move(read.messages);
    return layout_json(whole) + '\n';
}

awaitable<int> print_conversations(host& program, const invocation& asked) {
    const storage place{.workspace = asked.workspace};
    std::string shown;
    if (!asked.id.empty()) {
        transcript read = co_await read_conversation(place, asked.id);
        shown = asked.json ? transcript_json(std::move(read)) : transcript_text(read);
    } else {
        problem_handler warn = [&](std::string_view line) { program.screen().entry(tone::urgent, "whilst:", line); };
        const auto all = co_await list_conversations(place, std::move(warn));
        shown = asked.json ? conversations_json(all) : conversations_table(all, program.out().columns());
    }
    co_await program.print(std::move(shown));
    co_return exit_status::done;
}

}  // namespace

int run_conversations_command(const invocation& asked) {
    host program;
    return program.run(program.interruptibly(print_conversations(program, asked)));
}

}  // namespace whilst::cli
