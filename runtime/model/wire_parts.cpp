#include "runtime/model/wire_parts.hpp"

#include "runtime/model/retry_policy.hpp"
#include "store/base/cut_characters.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace whilst {
namespace {

/// A number such as 1e999 parses as infinity, which would not be JSON once saved or sent back.
void null_infinities(json::value& value) {  // NOLINT(misc-no-recursion): the parser bounds the depth.
    if (auto* members = value.if_object()) {
        for (auto& member : *members) null_infinities(member.value());
    } else if (auto* items = value.if_array()) {
        for (auto& item : *items) null_infinities(item);
    } else if (value.is_double() && !std::isfinite(value.get_double())) {
        value = nullptr;
    }
}

}  // namespace

std::string open_request(const wire_setup& setup, json::object fields) {
    fields["model"] = text::valid_utf8(setup.model);
    fields["stream"] = true;
    for (const auto& extra : setup.extra_body) {
        json::value ours = std::exchange(fields[extra.key()], extra.value());
        // The effort shares its object with fields that only the user sets.
        const json::value& effort = field(ours, "effort");
        if (extra.value().is_object() && !effort.is_null()) fields[extra.key()].get_object()["effort"] = effort;
    }
    std::string body = json::serialize(fields);
    body.pop_back();
    return body;
}

std::string unknown_ending(std::string_view reason) {
    const std::string lower = text::lower_case(reason);
    for (const std::string_view ordinary : {"", "stop", "end_turn", "stop_sequence", "tool_calls", "tool_call",
                                            "tool_use", "function_call", "eos", "eos_token", "complete", "completed"}) {
        if (lower == ordinary) return {};
    }
    return std::string(reason);
}

void throw_if_refusal(std::string_view reason, std::string_view explanation) {
    const std::string lower = text::lower_case(reason);
    for (const char* refusal : {"content_filter", "refusal", "safety", "recitation", "prohibited_content", "blocklist",
                                "spii", "sensitive", "guardrail"}) {
        if (lower.find(refusal) == std::string::npos) continue;
        throw stream_failure({.message = fmt::format("the reply was stopped with the reason {}{}{}", reason,
                                                     explanation.empty() ? "" : ": ", explanation),
                              .code = "content_filter"});
    }
}

void close_list(std::string& body, char bracket) {
    if (body.ends_with(',')) body.pop_back();
    body += bracket;
}

void append_tools(std::string& body, std::span<const tool_spec> tools, std::string_view opening,
                  std::string_view schema_key, std::string_view closing) {
    if (tools.empty()) return;
    body += R"(,"tools":[)";
    for (const auto& tool : tools) {
        body += fmt::format(R"({}"name":{},"description":{},"{}":{}{},)", opening, json_string(tool.name),
                            json_string(tool.description), schema_key, json::serialize(tool.parameters), closing);
    }
    close_list(body, ']');
}

std::string json_string(std::string_view bytes) {
    return json::serialize(json::string_view(text::valid_utf8(bytes)));
}

std::string acceptable_arguments(std::string_view written) {
    if (written.empty()) return "{}";
    std::string arguments = text::valid_utf8(written);
    boost::system::error_code malformed;
    if (json::parse(arguments, malformed).is_object()) return arguments;
    return json::serialize(json::object{{"malformed_arguments", arguments}});
}

std::string acceptable_name(std::string_view written) {
    constexpr std::size_t longest = 64;
    std::string name(written.empty() ? "unnamed" : written.substr(0, longest));
    std::ranges::replace_if(name, std::not_fn(text::is_name_character), '_');
    return name;
}

std::string made_up_call_id() {
    std::string digits = store::random_uuid();
    std::erase(digits, '-');
    return "call_" + digits;
}

complaint::complaint(const model_failure& failure) {
    constexpr std::array<unsigned, 4> other_causes = {401, 402, 403, 429};
    const auto& details = failure.details();
    words_ = text::lower_case(details.cause.message + ' ' + details.cause.code + ' ' + details.cause.param);
    may_concern_encoding_ = details.kind == failure_kind::refused && failure.code() != errc::context_overflow &&
                            !is_transient(failure) &&
                            std::ranges::find(other_causes, details.status) == other_causes.end();
}

bool complaint::mentions_word(std::string_view lower_case) const {
    std::vector<std::string> words;
    return std::ranges::count(boost::split(words, words_, !boost::is_alpha()), lower_case) > 0;
}

json::value parse_event_object(std::string_view data, json::storage_ptr storage) {
    boost::system::error_code unreadable;
    auto payload = parse_payload(data, unreadable, std::move(storage));
    if (unreadable == json::error::too_deep) {
        check_reply_limit(payload_depth_limit + 1, payload_depth_limit, "levels of nesting");
    }
    if (!payload.is_object()) {
        throw model_failure(failure_kind::malformed,
                            "an event of the reply is not a JSON object: " + std::string(data));
    }
    null_infinities(payload);
    return payload;
}

}  // namespace whilst
