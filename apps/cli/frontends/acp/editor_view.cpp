#include "apps/cli/frontends/acp/editor_view.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "store/base/ids.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace whilst::cli {
namespace {

json::object text_block(std::string_view text) {
    return {{"type", "text"}, {"text", text::valid_utf8(text)}};
}

/// Editors draw output as Markdown, so it goes in a fence that nothing inside can close.
json::array as_output(std::string_view text) {
    std::string fence = "```";
    while (text.find(fence) != std::string_view::npos) fence += fence;
    const std::string fenced = fmt::format("{0}\n{1}{2}{0}", fence, text, text.ends_with('\n') ? "" : "\n");
    return json::array(1, json::object{{"type", "content"}, {"content", text_block(fenced)}});
}

const char* kind_of_tool(tool_display display) {
    if (display == tool_display::edit || display == tool_display::write) return "edit";
    if (display == tool_display::command) return "execute";
    return display == tool_display::search ? "search" : display == tool_display::read ? "read" : "other";
}

/// Empty unless the call changes a file. The session holds a write back until we have seen its call, so the file is
/// still as it was, unless the call `is_past`.
json::object diff_of(tool_display tool, const json::value& arguments, const std::filesystem::path& file, bool is_past) {
    constexpr std::uintmax_t largest_compared = 1'000'000;
    if (tool != tool_display::edit && tool != tool_display::write) return {};
    json::object diff{{"type", "diff"}, {"path", text::valid_utf8(file.native())}};
    diff["newText"] = string_of(field(arguments, tool == tool_display::edit ? "new_text" : "content"));
    if (tool == tool_display::edit) diff["oldText"] = string_of(field(arguments, "old_text"));
    std::error_code missing;
    if (tool == tool_display::edit || is_past || !is_regular_file(file, missing)) return diff;
    if (file_size(file, missing) > largest_compared) return {};
    std::ostringstream before;
    before << std::ifstream(file).rdbuf();
    diff["oldText"] = text::valid_utf8(before.view());
    return diff;
}

}  // namespace

void editor_view::show(const session_event& event) {
    if (!concerns_user(event)) return;
    visit_event(
        event,
        [&](const events::text& text) {
            const std::string_view whole = text::whole_characters(unfinished_character_ += text.piece);
            say("agent_message_chunk", whole);
            unfinished_character_.erase(0, whole.size());
        },
        [&](const events::text_discarded&) {
            unfinished_character_.clear();
            say("agent_message_chunk", "\n\n*(that reply was broken off)*\n\n");
        },
        [&](const events::reply& reply) { show_usage(reply.usage); },
        [&](const events::reasoning& reasoning) { say("agent_thought_chunk", reasoning.piece); },
        [&](const events::call& call) { show_call(call.made, false, event.subagent); },
        [&](const events::result& result) { show_result(result, event.subagent); },
        [&](const events::result_held& held) {
            update("tool_call_update", {{"toolCallId", calls_[event.subagent + held.call_id].id},
                                        {"status", held.is_error ? "failed" : "completed"}});
        },
        [&](const events::job_started& started) { show_job_start(started.job); },
        [&](const events::job_ended& ended) { show_job_end(ended.job); },
        [&](const events::notice& notice) { show_notice(notice.line); },
        [&](const events::unsent& unsent) {
            show_notice("not sent: " + excerpt(text::mask(unsent.text, owner_.options().secrets)));
        },
        [&](const events::failed& failed) { failure.emplace(failed.code, failed.message); });
}

void editor_view::update(std::string_view kind, json::object fields) const {
    fields["sessionUpdate"] = kind;
    editor_.notify("session/update",
                   json::object{{"sessionId", owner_.conversation_id()}, {"update", std::move(fields)}});
}

void editor_view::say(std::string_view kind, std::string_view text) const {
    json::object chunk;
    chunk["content"] = text_block(text);
    if (!text.empty()) update(kind, std::move(chunk));
}

awaitable<void> editor_view::replay() {
    const transcript past = co_await read_conversation(owner_.options().storage, owner_.conversation_id());
    std::multimap<std::string, job_record> unheard;
    for (const std::string& handle : past.summary.undelivered_jobs) {
        // A job whose record cannot be read is shown by its placeholder.
        try_to([&] {
            const job_record job = owner_.jobs().resolve(handle);
            unheard.emplace(job.spec.source_tool_call_id, job);
        });
    }
    for (const json::value& one : past.messages) {
        const std::string text(string_of(field(one, "text")));
        if (field(one, "from") == "person") say("user_message_chunk", text);
        if (field(one, "role") == "assistant") say("agent_message_chunk", text);
        for (tool_call& call : calls_in(one)) {
            const auto& tools = owner_.options().tools;
            const auto called = std::ranges::find(tools, call.name, [](const tool& known) { return known.spec.name; });
            if (called != tools.end()) call.display = called->display;
            show_call(call, true);
        }
        const std::string call_id(string_of(field(one, "call_id")));
        // Providers repeat call ids, so only its text tells a job's placeholder.
        const auto [first, last] = unheard.equal_range(call_id);
        const auto made =
            std::find_if(first, last, [&](const auto& job) { return text.find(job.second.id()) != std::string::npos; });
        if (made != last) show_job_start(made->second);
        if (field(one, "role") == "tool")
            show_result({{call_id}, {.text = text, .is_error = field(one, "is_error") == true}, made != last});
        co_await yield();
        co_await room();
    }
}

awaitable<approval> editor_view::ask(const approval_request& request) {
    const open_call call = calls_[(request.asker.empty() ? "" : request.agent_id) + request.call_id];
    json::object about{{"toolCallId", call.id}, {"status", "pending"}};
    if (!call.has_diff)
        about["content"] =
            as_output(request.preview + (request.ruling.reason.empty() ? "" : "\n\n" + request.ruling.reason));
    json::object params{{"sessionId", owner_.conversation_id()}, {"toolCall", std::move(about)}};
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

void editor_view::show_call(const tool_call& call, bool is_past, const std::string& subagent) {
    const json::value arguments = arguments_of(call);
    const std::string_view path = string_of(field(arguments, "path"));
    const std::filesystem::path file = (owner_.options().storage.workspace / path).lexically_normal();
    const json::object diff = diff_of(call.display, arguments, file, is_past);
    const open_call& open = calls_[subagent + call.id] = {store::random_uuid(), !diff.empty()};
    // A call is announced only when its turn has come, so it is pending only whilst the user is asked.
    json::object fields{{"toolCallId", open.id},
                        {"kind", kind_of_tool(call.display)},
                        {"status", is_past ? "pending" : "in_progress"},
                        {"title", call.display == tool_display::command ? gist_of(call)
                                  : call.display == tool_display::plan  ? "Update the plan"
                                                                        : call.name + ' ' + gist_of(call)}};
    fields["rawInput"] = arguments;
    if (!diff.empty()) fields["content"].emplace_array().push_back(diff);
    if (!path.empty())
        fields["locations"].emplace_array().emplace_back(json::object()).get_object()["path"] =
            text::valid_utf8(file.native());
    update("tool_call", std::move(fields));
}

void editor_view::show_usage(const token_usage& last) const {
    const std::size_t window = owner_.options().window();
    if (last.input == 0 || window == 0) return;
    json::object fields{{"used", last.input + last.output}, {"size", window}};
    if (const auto cost = owner_.usage().cost_usd) fields["cost"] = {{"amount", *cost}, {"currency", "USD"}};
    update("usage_update", std::move(fields));
}

void editor_view::show_result(const events::result& event, const std::string& subagent) {
    const tool_call& call = event.call;
    const message& result = event.message;
    const auto found = calls_.extract(subagent + call.id);
    if (!found || event.is_placeholder) return;
    json::object fields{{"toolCallId", found.mapped().id}, {"status", result.is_error ? "failed" : "completed"}};
    if (result.is_error || !found.mapped().has_diff) fields["content"] = as_output(result.text);
    update("tool_call_update", std::move(fields));
    if (call.display != tool_display::plan || result.is_error) return;
    const json::value arguments = arguments_of(call);
    json::object plan;
    json::array& entries = plan["entries"].emplace_array();
    for (const json::value& todo : items_of(field(arguments, "todos")))
        entries.push_back(json::object{{"content", string_of(field(todo, "content"))},
                                       {"status", string_of(field(todo, "status"))},
                                       {"priority", "medium"}});
    update("plan", std::move(plan));
}

void editor_view::show_job_start(const job_record& job) {
    const auto found = calls_.find(job.spec.source_tool_call_id);
    if (found == calls_.end()) return;
    calls_of_jobs_[job.id()] = found->second.id;
    update("tool_call_update", {{"toolCallId", found->second.id},
                                {"status", "in_progress"},
                                {"content", as_output("This is the job " + job.handle)}});
}

void editor_view::show_job_end(const job_record& job) {
    const auto known = calls_of_jobs_.extract(job.id());
    // A job from an earlier process has no call in the editor.
    update(known ? "tool_call_update" : "tool_call",
           {{"toolCallId", known ? known.mapped() : job.id()},
            {"title", gist_of_end(job, title_of(job))},
            {"status", job.status() == job_status::completed ? "completed" : "failed"},
            {"content", as_output(job.end.value().content)}});
}

void editor_view::show_notice(std::string_view line) const {
    update("tool_call", {{"toolCallId", store::random_uuid()},
                         {"title", "whilst: " + text::valid_utf8(line)},
                         {"kind", "other"},
                         {"status", "completed"}});
}

}  // namespace whilst::cli
