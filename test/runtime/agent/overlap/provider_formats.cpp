#include "test/runtime/agent/overlap/provider_formats.hpp"

#include "store/base/json_fields.hpp"
#include "test/support/http_server.hpp"

#include <boost/json.hpp>

namespace whilst::test {
namespace {

std::string framed(const json::value& payload) {
    return "data: " + json::serialize(payload) + "\n\n";
}

struct event_writer {
    void add(const json::value& payload) { events.push_back({framed(payload), calls}); }

    std::vector<stream_event> events;
    std::size_t calls = 0;
};

std::string upper(char mark) {
    return {static_cast<char>(mark - 'a' + 'A')};
}

std::array<std::string, 2> argument_pieces(char mark) {
    return {R"({"mark")", std::string(":\"") + mark + "\"}"};
}

void expect(reply_sent_back& found, bool holds, std::string_view rule) {
    if (!holds) found.flaws.append(rule).append("; ");
}

void note_call(reply_sent_back& found, const json::value& id, const json::value& arguments) {
    found.calls += string_of(id);
    boost::system::error_code flaw;
    const json::value parsed = arguments.is_string() ? json::parse(string_of(arguments), flaw) : arguments;
    expect(found, field(parsed, "mark") == id, "a call's arguments are whole");
}

std::vector<stream_event> chat_stream(std::string_view marks) {
    event_writer out;
    const auto delta = [&](const char* key, const json::value& value) {
        out.add({{"choices", json::array(1, json::object{{"delta", json::object{{key, value}}}})}});
    };
    delta("reasoning_details", json::array(1, json::object{{"type", "reasoning.text"}, {"text", "hm"}}));
    delta("reasoning_details", json::array(1, json::object{{"type", "reasoning.text"}, {"signature", "signed"}}));
    for (const char mark : marks) {
        delta("content", json::value(upper(mark)));
        const std::size_t index = out.calls++;
        const json::object start{{"index", index}, {"id", std::string(1, mark)}, {"function", {{"name", "step"}}}};
        delta("tool_calls", json::array(1, start));
        for (const std::string& piece : argument_pieces(mark))
            delta("tool_calls", json::array(1, json::object{{"index", index}, {"function", {{"arguments", piece}}}}));
    }
    return out.events;
}

std::string chat_ending(stream_ending how) {
    if (how == stream_ending::answer) return chat_events("done");
    const char* reason = how == stream_ending::calls    ? "tool_calls"
                         : how == stream_ending::length ? "length"
                                                        : "content_filter";
    return framed({{"choices", json::array(1, json::object{{"finish_reason", reason}})}}) + "data: [DONE]\n\n";
}

reply_sent_back read_chat(const json::value& request) {
    reply_sent_back found;
    for (const json::value& one : items_of(field(request, "messages"))) {
        if (field(one, "role") == "tool") {
            found.results += string_of(field(one, "tool_call_id"));
            continue;
        }
        expect(found, found.calls == found.results, "results follow their calls at once");
        if (field(one, "role") != "assistant") continue;
        found.text += string_of(field(one, "content"));
        for (const json::value& detail : items_of(field(one, "reasoning_details"))) {
            found.has_reasoning = true;
            expect(found, field(detail, "signature") == "signed", "reasoning is signed");
        }
        for (const json::value& made : items_of(field(one, "tool_calls")))
            note_call(found, field(made, "id"), field(field(made, "function"), "arguments"));
    }
    return found;
}

std::vector<stream_event> anthropic_stream(std::string_view marks) {
    event_writer out;
    std::size_t index = 0;
    const auto block = [&](const json::object& start, const std::vector<json::object>& deltas) {
        out.add({{"type", "content_block_start"}, {"index", index}, {"content_block", start}});
        for (const auto& delta : deltas) out.add({{"type", "content_block_delta"}, {"index", index}, {"delta", delta}});
        out.add({{"type", "content_block_stop"}, {"index", index++}});
    };
    block({{"type", "thinking"}, {"thinking", ""}},
          {json::object{{"thinking", "hm"}}, json::object{{"signature", "signed"}}});
    for (const char mark : marks) {
        block({{"type", "text"}, {"text", ""}}, std::vector(1, json::object{{"text", upper(mark)}}));
        ++out.calls;
        const auto pieces = argument_pieces(mark);
        block({{"type", "tool_use"}, {"id", std::string(1, mark)}, {"name", "step"}, {"input", json::object()}},
              {json::object{{"partial_json", pieces[0]}}, json::object{{"partial_json", pieces[1]}}});
    }
    return out.events;
}

std::string anthropic_ending(stream_ending how) {
    const char* reason = how == stream_ending::length    ? "max_tokens"
                         : how == stream_ending::refusal ? "refusal"
                                                         : "end_turn";
    const json::object answer{{"type", "content_block_start"}, {"content_block", {{"type", "text"}, {"text", "done"}}}};
    return (how == stream_ending::answer ? framed(answer) : "") +
           framed({{"type", "message_delta"}, {"delta", {{"stop_reason", reason}}}}) +
           framed({{"type", "message_stop"}});
}

reply_sent_back read_anthropic(const json::value& request) {
    reply_sent_back found;
    bool was_users = false;
    for (const json::value& turn : items_of(field(request, "messages"))) {
        const bool is_users = field(turn, "role") == "user";
        expect(found, is_users != std::exchange(was_users, is_users), "turns alternate");
        const auto blocks = items_of(field(turn, "content"));
        expect(found, !blocks.empty() && field(blocks.back(), "type") != "thinking",
               "a turn ends in more than thinking");
        for (const json::value& block : blocks) {
            const json::value& type = field(block, "type");
            if (type == "tool_use") note_call(found, field(block, "id"), field(block, "input"));
            if (type == "tool_result") found.results += string_of(field(block, "tool_use_id"));
            if (type == "text") expect(found, field(block, "text") != "", "no text is empty");
            if (type == "text" && is_users) expect(found, found.calls == found.results, "results come first");
            if (type == "text" && !is_users) found.text += string_of(field(block, "text"));
            if (type != "thinking") continue;
            found.has_reasoning = true;
            expect(found, field(block, "signature") == "signed" && &block == blocks.data(),
                   "thinking is signed, and first");
        }
    }
    expect(found, was_users, "the user has the last turn");
    return found;
}

std::vector<stream_event> responses_stream(std::string_view marks) {
    event_writer out;
    std::size_t index = 0;
    const auto item = [&](json::object fields, const char* delta_type, const std::vector<std::string>& pieces,
                          const char* key, const json::value& content) {
        fields["id"] = "item" + std::to_string(index);
        out.add({{"type", "response.output_item.added"}, {"output_index", index}, {"item", fields}});
        for (const auto& piece : pieces) out.add({{"type", delta_type}, {"output_index", index}, {"delta", piece}});
        fields[key] = content;
        out.add({{"type", "response.output_item.done"}, {"output_index", index++}, {"item", fields}});
    };
    item({{"type", "reasoning"}}, "response.reasoning_summary_text.delta", {"hm"}, "encrypted_content", "signed");
    for (const char mark : marks) {
        item({{"type", "message"}}, "response.output_text.delta", {upper(mark)}, "content",
             json::array(1, json::object{{"text", upper(mark)}}));
        ++out.calls;
        const auto pieces = argument_pieces(mark);
        item({{"type", "function_call"}, {"call_id", std::string(1, mark)}, {"name", "step"}},
             "response.function_call_arguments.delta", {pieces.begin(), pieces.end()}, "arguments",
             json::value(pieces[0] + pieces[1]));
    }
    return out.events;
}

std::string responses_ending(stream_ending how) {
    if (how == stream_ending::length || how == stream_ending::refusal) {
        const json::object details{{"reason", how == stream_ending::length ? "max_output_tokens" : "content_filter"}};
        return framed({{"type", "response.incomplete"}, {"response", {{"incomplete_details", details}}}});
    }
    return (how == stream_ending::answer ? framed({{"type", "response.output_text.delta"}, {"delta", "done"}}) : "") +
           framed({{"type", "response.completed"}, {"response", {{"status", "completed"}}}});
}

reply_sent_back read_responses(const json::value& request) {
    reply_sent_back found;
    bool is_after_reasoning = false;
    for (const json::value& item : items_of(field(request, "input"))) {
        const json::value& type = field(item, "type");
        const bool has_id = field(item, "id").is_string();
        if (std::exchange(is_after_reasoning, type == "reasoning"))
            expect(found, has_id, "reasoning is followed by the item that it led to");
        if (type == "reasoning") expect(found, field(item, "encrypted_content") == "signed", "reasoning is whole");
        found.has_reasoning = found.has_reasoning || type == "reasoning";
        expect(found, !has_id || found.has_reasoning, "an item with an id has its reasoning");
        if (type == "function_call") note_call(found, field(item, "call_id"), field(item, "arguments"));
        if (type == "function_call_output") found.results += string_of(field(item, "call_id"));
        if (field(item, "role") == "user") expect(found, found.calls == found.results, "each call has its output");
        if (field(item, "role") != "assistant") continue;
        found.text += string_of(field(item, "content"));
        for (const json::value& part : items_of(field(item, "content"))) found.text += string_of(field(part, "text"));
    }
    return found;
}

}  // namespace

std::vector<provider_format> provider_formats() {
    return {{model_api::chat, chat_stream, chat_ending, read_chat},
            {model_api::anthropic, anthropic_stream, anthropic_ending, read_anthropic},
            {model_api::responses, responses_stream, responses_ending, read_responses}};
}

}  // namespace whilst::test
