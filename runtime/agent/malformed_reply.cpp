#include "runtime/agent/malformed_reply.hpp"

#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst {
namespace {

/// The markup that chat templates put round a call, at the start of a line and outside code blocks.
bool has_call_markup(const std::string& answer) {
    static const RE2 code_block("(?s)```.*?```");
    static const RE2 whole(R"((?s)^(?:<tool_call>|<function[=_]|<invoke |\[TOOL_CALLS\]|<\|python_tag\|>|)"
                           R"(<\|tool_call|<｜tool▁call|<tool_use>|<minimax:tool_call>))");
    static const RE2 ending(R"((?s)(?:^|[\n.:] ?)<(?:tool_call>|function[=_]).*</(?:tool_call|function\w*)>$)");
    std::string prose = answer;
    RE2::GlobalReplace(&prose, code_block, "[code]");
    return RE2::PartialMatch(prose, whole) || RE2::PartialMatch(prose, ending);
}

bool is_bare_call(const std::string& answer, const tool_set& tools) {
    static const RE2 fenced("(?s)(?:```(?:json)?)?\\s*\\[?\\s*(\\{.*\\})\\s*\\]?\\s*(?:```)?");
    std::string inner;
    if (!RE2::FullMatch(answer, fenced, &inner)) return false;
    boost::system::error_code not_json;
    const json::value parsed = json::parse(inner, not_json);
    const auto* call = parsed.if_object();
    if (call == nullptr || (!call->contains("arguments") && !call->contains("parameters"))) return false;
    const auto* name = call->if_contains("name");
    return name != nullptr && name->is_string() && tools.find(std::string(name->get_string())) != nullptr;
}

}  // namespace

std::optional<malformed_reply> malformation_of(const model_reply& reply, const tool_set& tools, bool may_wait) {
    if (reply.cut_short || !reply.message.calls.empty()) return std::nullopt;
    if (!reply.unknown_ending.empty()) {
        return malformed_reply{fmt::format("the reply ended with the reason {}", text::head(reply.unknown_ending, 200)),
                               "Your reply did not arrive whole. Make your call, or give your answer, again."};
    }
    const std::string answer = std::string(text::strip(reply.message.text));
    if (answer.empty()) {
        if (may_wait) return std::nullopt;
        return malformed_reply{"the reply was empty",
                               "Your reply was empty. Go on with the work, or give your answer."};
    }
    const bool may_hold_call = answer.find_first_of("<[{") != std::string::npos;
    if (!may_hold_call || (!has_call_markup(answer) && !is_bare_call(answer, tools))) return std::nullopt;
    return malformed_reply{
        "the model wrote a tool call as text, so check that the server has a tool parser for this model",
        "Your tool call came as plain text, so it was not run. Make it as a real tool call."};
}

int repeat_counter::count(const history& past) {
    std::string round;
    auto item = past.messages().rbegin();
    if ((*item)->role == role::user) ++item;
    if ((*item)->is_error) last_failure_ = (*item)->text;
    for (; (*item)->role == role::tool; ++item) {
        if (!(*item)->is_error) {
            last_.clear();
            return repeats_ = 0;
        }
        round += (*item)->text;
    }
    for (const tool_call& call : (*item)->calls) round += call.name + call.arguments;
    // Each long output is saved under a name of its own, and spacing means nothing.
    static const RE2 incidental(R"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\s+| in \d+\.\d+s)");
    RE2::GlobalReplace(&round, incidental, "");
    repeats_ = round == last_ ? repeats_ + 1 : 1;
    last_ = std::move(round);
    return repeats_;
}

}  // namespace whilst
