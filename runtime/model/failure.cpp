#include "runtime/model/failure.hpp"

#include "runtime/model/overflow.hpp"
#include "store/base/cut_characters.hpp"
#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr std::size_t longest_failure_message = 2000;
// A shorter key is a local server's placeholder, such as "ollama", and would match the provider's own words.
constexpr std::size_t shortest_real_key = 8;

bool is_overflow(const failure_details& details) {
    const auto& cause = details.cause;
    if (details.kind != failure_kind::refused && cause.message.empty()) return false;
    return details.status == 413 || speaks_of_overflow(cause.code + ' ' + cause.type + ' ' + cause.message);
}

std::string scalar_text(const json::value& value) {
    return value.is_number() ? json::serialize(value) : std::string(string_of(value));
}

/// The text of a page on one line, without its tags, styles and scripts.
std::string words_of_page(std::string_view page) {
    if (!text::strip(page).starts_with('<')) return text::one_line(page);
    const std::string lower = text::lower_case(page);
    std::string words;
    for (std::size_t at = 0; at < page.size(); ++at) {
        words += page[at] == '<' ? ' ' : page[at];
        const auto rest = std::string_view(lower).substr(at);
        if (rest.starts_with("<style")) at = lower.find("</style", at);
        if (rest.starts_with("<script")) at = lower.find("</script", at);
        if (rest.starts_with('<')) at = std::min(lower.find('>', at), page.size());
    }
    return text::one_line(words);
}

}  // namespace

model_failure::model_failure(failure_kind kind, const std::string& message)
    : model_failure(failure_details{.kind = kind}, message) {}

model_failure::model_failure(const net_failure& cause)
    : model_failure(failure_details{cause.kind, cause.status}, cause.what()) {}

model_failure::model_failure(failure_details details, const std::string& message)
    : error(is_overflow(details) ? errc::context_overflow : errc::model_failed, message),
      details_(std::move(details)) {}

model_failure model_failure::presentable(std::span<const std::string> secrets) const {
    std::string message = what();
    // Masking comes first, since a cut could leave half of the key.
    for (const auto& secret : secrets) {
        if (secret.size() >= shortest_real_key) boost::replace_all(message, secret, "[masked]");
    }
    return {details_, text::printable(text::keep_ends(message, longest_failure_message))};
}

provider_error read_provider_error(const json::value& payload) {
    // Gemini wraps its error in an array.
    const auto& outer = items_of(payload).empty() ? payload : items_of(payload).front();
    const auto& inner = field(outer, "error");
    const auto& source = inner.is_object() ? inner : outer;
    provider_error cause{.message = std::string(string_of(field(source, "message"))),
                         .type = scalar_text(field(source, "type")),
                         .code = scalar_text(field(source, "code")),
                         .param = scalar_text(field(source, "param"))};
    if (cause.code.empty()) cause.code = string_of(field(field(source, "details"), "error_code"));
    cause.window = count_of(field(source, "n_ctx"));
    if (cause.message.empty()) cause.message = string_of(inner);
    if (cause.message.empty()) cause.message = string_of(field(outer, "detail"));
    if (cause.message.empty()) cause.message = json::serialize(source);
    // OpenRouter's own message says only that the provider behind it failed.
    const auto upstream = string_of(field(field(source, "metadata"), "raw"));
    if (!upstream.empty()) cause.message.append(": ").append(upstream);
    return cause;
}

provider_error read_error_body(std::string_view body) {
    boost::system::error_code not_json;
    const auto payload = parse_payload(body, not_json);
    return not_json ? provider_error{.message = words_of_page(body)} : read_provider_error(payload);
}

model_failure status_failure(unsigned status, http_headers headers, std::string_view body) {
    auto cause = read_error_body(body);
    std::string message = fmt::format("the provider answered HTTP {}", status);
    if (const auto location = headers.find("location"); status / 100 == 3 && location != headers.end()) {
        message += fmt::format(", a redirect to {}, which is not followed; check the base URL", location->second);
    } else if (!cause.message.empty()) {
        message += ": " + cause.message;
    }
    return {{failure_kind::refused, status, std::move(headers), std::move(cause)}, message};
}

model_failure stream_failure(provider_error cause) {
    const std::string message = "the provider reported an error: " + cause.message;
    return {{.kind = failure_kind::refused, .cause = std::move(cause)}, message};
}

bool is_refused_reply(const model_failure& failure) {
    return failure.details().status == 0 && failure.details().cause.code == "content_filter";
}

void throw_if_error(const json::value& payload) {
    if (!field(payload, "error").is_null() || string_of(field(payload, "object")) == "error")
        throw stream_failure(read_provider_error(payload));
}

model_failure incomplete_reply() {
    return {failure_kind::connection, "the reply ended before it was complete"};
}

}  // namespace whilst
