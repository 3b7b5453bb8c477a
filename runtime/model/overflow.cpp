#include "runtime/model/overflow.hpp"

#include "store/base/strings.hpp"

#include <re2/re2.h>

#include <string>

namespace whilst {

bool speaks_of_overflow(std::string_view words) {
    static const RE2 overflow(
        "(?is)context_length_exceeded|exceed_context_size_error|request_too_large|request too large|"
        "exceeds the context window|context window exceed|maximum (context|prompt|model|allowed input) length|"
        "(input|prompt|all messages)( is)? too long|exceed context limit|exceeded max context length|"
        "context size has been exceeded|exceeds the available context size|configured context size is|"
        "input token count.*exceeds the maximum|prompt token count.*exceeds the limit|"
        "reduce the length of the messages|(longer|greater) than the (model's )?context length|"
        "current length is.*while limit is|exceeded model token limit|range of input length should be|"
        "too many (input )?tokens[:.]|input tokens exceed|maximum context limit|`max_new_tokens` must be");
    return RE2::PartialMatch({words.data(), words.size()}, overflow);
}

// A limit on tokens a minute is no window, so a bare "Limit" is left out.
std::size_t stated_window(std::string_view message) {
    static const RE2 before(
        R"((?i)(?:(?:context|prompt|model|input) (?:length|size|window|limit)|tokens allowed|model token limit|)"
        R"(while limit|exceeds the limit|limit for this model)(?: is| of|:)? \(?(\d[\d,]*\d)(?:$|[^\d, ]| [^+]|, ))");
    static const RE2 compared(R"((?i)(?:too long|context limit): [\d,+ ]+(?:tokens )?> (\d[\d,]*\d))");
    static const RE2 after(R"((?i)with (\d[\d,]*\d) maximum context length)");
    static const RE2 range(R"((?i)input length should be \[1, (\d+)\])");
    static const RE2 sent(R"((?i)input length \(?\d)");
    std::string words(message);
    // A number after "input length" is the request's own, and no window.
    RE2::GlobalReplace(&words, sent, "");
    std::string digits;
    for (const RE2* form : {&compared, &after, &range, &before}) {
        if (RE2::PartialMatch(words, *form, &digits)) break;
    }
    std::erase(digits, ',');
    return text::parse_number<std::size_t>(digits).value_or(0);
}

}  // namespace whilst
