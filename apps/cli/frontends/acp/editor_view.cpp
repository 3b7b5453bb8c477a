#include "apps/cli/frontends/acp/editor_view.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "store/base/ids.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace whilst::cli {
namespace {

json::object text_block(std::string_view text) {
    return {{"type", "text"}, {"text", text::valid_utf8(text)}};
}

/// Editors draw it as Markdown, so it goes in a fence that nothing inside can close.
json::array as_output(std::string_view text) {
    std::string fence = "```";
    while (text.find(fence) != std::string_view::npos) fence += fence;
    const json::object block{
        {"type", "content"},
        {"content", text_block(fmt::format("{0}\n{1}{2}{0}", fence, text, text.ends_with('\n') ? "" : "\n"))}};
    json::array blocks;
    blocks.push_back(block);
    return blocks;
}

const char* kind_of_tool(std::string_view name) {
    if (name == "shell") return "execute";
    if (name == "edit_file" || name == "write_file") return "edit";
    if (name == "glob" || name == "grep") return "search";
    return name == "read_file" ? "read" : "other";
}

}  // namespace

void editor_view::update(std::string_view kind, json::object fields) const {
    fields["sessionUpdate"] = kind;
    editor_.notify("session/update", json::object{{"sessionId", session_id}, {"update", std::move(fields)}});
}

void editor_view::say(std::string_view kind, std::string_view text) const {
    json::object chunk;
    chunk["content"] = text_block(text);
    if (!text.empty()) update(kind, std::move(chunk));
}

awaitable<void> editor_view::replay(json::array messages) {
    for (const json::value& one : messages) {
        const std::string text(string_of(field(one, "text")));
        if (field(one, "from") == "person") say("user_message_chunk", text);
        if (field(one, "role") == "assistant") say("agent_message_chunk", text);
        for (const json::value& call : items_of(field(one, "calls"))) {
            const auto part = [&call](const char* name) { return std::string(string_of(field(call, name))); };
            // Today's file is not what a past write replaced.
            is_replaying_ = true;
            on_tool_call({part("id"), part("name"), part("arguments")});
            is_replaying_ = false;
        }
        if (field(one, "role") == "tool")
            on_tool_result({std::string(string_of(field(one, "call_id")))},
                           {.text = text, .is_error = field(one, "is_error") == true});
        co_await yield();
        co_await until_read_();
    }
}

awaitable<approval> editor_view::ask(const approval_request& request) {
    const open_call call = calls_[request.call_id];
    json::object about{{"toolCallId", call.id}};
    if (!call.has_diff)
        about["content"] =
            as_output(request.preview + (request.ruling.reason.empty() ? "" : "\n\n" + request.ruling.reason));
    json::object params{{"sessionId", session_id}, {"toolCall", std::move(about)}};
    json::array& options = params["options"].emplace_array();
    options.push_back(json::object{{"optionId", "yes"}, {"name", "Allow"}, {"kind", "allow_once"}});
    options.push_back(json::object{
        {"optionId", "always"}, {"name", "Allow " + meaning_of_always(request)}, {"kind", "allow_always"}});
    options.push_back(json::object{{"optionId", "no"}, {"name", "Refuse"}, {"kind", "reject_once"}});
    const json::value answer = co_await editor_.request("session/request_permission", std::move(params));
    const approval given = decision_from(string_of(field(field(answer, "outcome"), "optionId")), request);
    if (given.granted) update("tool_call_update", {{"toolCallId", call.id}, {"status", "in_progress"}});
    co_return given;
}

void editor_view::on_text(std::string_view piece) {
    has_streamed_ = true;
    unfinished_character_ += piece;
    const std::string_view whole = text::whole_characters(unfinished_character_);
    say("agent_message_chunk", whole);
    unfinished_character_.erase(0, whole.size());
}

void editor_view::on_text_discarded() {
    unfinished_character_.clear();
    if (std::exchange(has_streamed_, false)) say("agent_message_chunk", "\n\n*(that reply was broken off)*\n\n");
}

void editor_view::on_reply(const message& reply, const token_usage& usage) {
    if (!std::exchange(has_streamed_, false)) say("agent_message_chunk", reply.text);
    if (usage.input > 0 && window() > 0)
        update("usage_update", {{"used", usage.input + usage.output}, {"size", window()}});
}

json::object editor_view::diff_of(const tool_call& call, const json::value& arguments) const {
    constexpr std::uintmax_t largest_compared = 1'000'000;
    if (std::string_view(kind_of_tool(call.name)) != "edit") return {};
    const std::filesystem::path file = (workspace_ / string_of(field(arguments, "path"))).lexically_normal();
    json::object diff{{"type", "diff"}, {"path", text::valid_utf8(file.native())}};
    diff["newText"] = string_of(field(arguments, call.name == "edit_file" ? "new_text" : "content"));
    if (call.name == "edit_file") diff["oldText"] = string_of(field(arguments, "old_text"));
    std::error_code missing;
    if (call.name == "edit_file" || is_replaying_ || !is_regular_file(file, missing)) return diff;
    if (file_size(file, missing) > largest_compared) return {};
    std::ostringstream before;
    before << std::ifstream(file).rdbuf();
    diff["oldText"] = text::valid_utf8(before.view());
    return diff;
}

void editor_view::on_tool_call(const tool_call& call) {
    const json::value arguments = arguments_of(call);
    const json::object diff = diff_of(call, arguments);
    const open_call& open = calls_[call.id] = {store::random_uuid(), !diff.empty()};
    json::object fields{{"toolCallId", open.id},
                        {"kind", kind_of_tool(call.name)},
                        {"status", "pending"},
                        {"title", call.name == "shell"        ? gist_of(call)
                                  : call.name == "todo_write" ? "Update the plan"
                                                              : call.name + ' ' + gist_of(call)}};
    fields["rawInput"] = arguments;
    if (!diff.empty()) fields["content"].emplace_array().push_back(diff);
    if (const std::string_view path = string_of(field(arguments, "path")); !path.empty())
        fields["locations"].emplace_array().emplace_back(json::object()).get_object()["path"] =
            text::valid_utf8((workspace_ / path).lexically_normal().native());
    update("tool_call", std::move(fields));
}

void editor_view::on_tool_result(const tool_call& call, const message& result) {
    const auto found = calls_.extract(call.id);
    if (!found || found.mapped().is_job) return;
    json::object fields{{"toolCallId", found.mapped().id}, {"status", result.is_error ? "failed" : "completed"}};
    if (result.is_error || !found.mapped().has_diff) fields["content"] = as_output(result.text);
    update("tool_call_update", std::move(fields));
    if (call.name != "todo_write" || result.is_error) return;
    const json::value arguments = arguments_of(call);
    json::object plan;
    json::array& entries = plan["entries"].emplace_array();
    for (const json::value& todo : items_of(field(arguments, "todos")))
        entries.push_back(json::object{{"content", string_of(field(todo, "content"))},
                                       {"status", string_of(field(todo, "status"))},
                                       {"priority", "medium"}});
    update("plan", std::move(plan));
}

void editor_view::on_job_started(const job_record& job) {
    const auto found = calls_.find(job.spec.source_tool_call_id);
    if (found == calls_.end()) return;
    found->second.is_job = true;
    calls_of_jobs_[job.id()] = found->second.id;
    update("tool_call_update", {{"toolCallId", found->second.id},
                                {"status", "in_progress"},
                                {"content", as_output("This is the job " + job.handle)}});
}

void editor_view::on_job_ended(const job_record& job) {
    const auto known = calls_of_jobs_.extract(job.id());
    if (!job.end) return;
    // One from an earlier process has no call on this screen.
    update(known ? "tool_call_update" : "tool_call",
           {{"toolCallId", known ? known.mapped() : job.id()},
            {"title", gist_of_end(job, title_of(job))},
            {"status", job.status() == job_status::completed ? "completed" : "failed"},
            {"content", as_output(job.end->content)}});
}

void editor_view::on_notice(std::string_view line) {
    update("tool_call", {{"toolCallId", store::random_uuid()},
                         {"title", "whilst: " + text::valid_utf8(line)},
                         {"kind", "other"},
                         {"status", "completed"}});
}

}  // namespace whilst::cli
