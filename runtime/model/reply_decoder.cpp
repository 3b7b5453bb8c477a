#include "runtime/model/reply_decoder.hpp"

#include "store/base/strings.hpp"

#include <boost/json/monotonic_resource.hpp>

namespace whilst {

void reply_decoder::report_calls() {
    while (text_after_calls_.size() > 1) {
        auto next = take_whole_call();
        if (!next) return;
        size_found_wanting_ = times_found_wanting_ = 0;
        mend_strings(next->state);
        provider_state state;
        if (!next->state.is_null()) state = {setup_.provider, std::move(next->state)};
        relay_.finish();
        setup_.request.on_call(mended(next->call), std::move(state));
        relay_.add(text_after_calls_.front());
        text_after_calls_.pop_front();
    }
}

bool reply_decoder::is_whole_object(std::string_view arguments) {
    // Where calls are interleaved, parsing the arguments after each piece would take quadratic time.
    constexpr unsigned most_tries = 32;
    if (!text::strip(arguments).ends_with('}') || arguments.size() == size_found_wanting_ ||
        times_found_wanting_ == most_tries)
        return false;
    boost::system::error_code not_json;
    json::monotonic_resource storage;
    if (parse_payload(arguments, not_json, &storage).is_object()) return true;
    size_found_wanting_ = arguments.size();
    ++times_found_wanting_;
    return false;
}

void reply_decoder::finish_showing() {
    for (const std::string& held : std::exchange(text_after_calls_, {})) relay_.add(held);
    relay_.finish();
}

tool_call mended(const tool_call& call) {
    return {mended(call.id), mended(call.name), mended(call.arguments)};
}

}  // namespace whilst
