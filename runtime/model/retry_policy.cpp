#include "runtime/model/retry_policy.hpp"

#include "runtime/net/headers.hpp"
#include "store/base/strings.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

namespace whilst {
namespace {

bool is_labelled(const provider_error& cause, std::initializer_list<std::string_view> signs) {
    return std::ranges::any_of(signs, [&](std::string_view sign) {
        return boost::icontains(cause.type, sign) || boost::icontains(cause.code, sign);
    });
}

/// Inside a stream, gateways give the status that they would have sent as the error's code. 0 if there is none.
unsigned effective_status(const failure_details& details) {
    if (details.status != 0) return details.status;
    const unsigned status = text::parse_number<unsigned>(details.cause.code).value_or(0);
    return status >= 400 && status < 600 ? status : 0;
}

bool is_out_of_quota(const provider_error& cause) {
    return is_labelled(cause, {"insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing"}) ||
           boost::icontains(cause.message, "API usage limits") || boost::icontains(cause.message, "spend limit");
}

bool blames_request(const provider_error& cause) {
    if (is_labelled(cause, {"rate_limit", "overloaded", "server_error"})) return false;
    return is_labelled(cause, {"invalid", "bad_request", "badrequest", "authentication", "permission", "not_found",
                               "too_large", "unsupported", "content_filter", "policy", "refusal"});
}

bool is_overload(const failure_details& details) {
    const unsigned status = effective_status(details);
    return status == 503 || status == 529 || is_labelled(details.cause, {"overloaded", "insufficient_system_resource"});
}

}  // namespace

bool is_transient(const model_failure& failure) {
    const auto& details = failure.details();
    if (details.kind == failure_kind::connection || details.kind == failure_kind::timeout) return true;
    if (details.kind != failure_kind::refused) return false;
    // Both come under statuses that are otherwise retried: llama.cpp's 500 and OpenAI's 429.
    if (failure.code() == errc::context_overflow || is_out_of_quota(details.cause)) return false;
    // The server could not parse the model's call, and another sample may do better.
    if (is_labelled(details.cause, {"tool_use_failed", "output_parse_failed"})) return true;
    if (const auto advice = details.headers.find("x-should-retry"); advice != details.headers.end()) {
        if (boost::iequals(advice->second, "true")) return true;
        if (boost::iequals(advice->second, "false")) return false;
    }
    const unsigned status = effective_status(details);
    if (status == 0) return !blames_request(details.cause);
    return status == 408 || status == 409 || status == 429 || status >= 500;
}

retry_step retry_policy::after(const model_failure& failure, bool can_fall_back,
                               std::chrono::system_clock::time_point now) {
    ++failures_;
    if (failures_ > max_retries_ || !is_transient(failure)) return give_up();

    overloads_in_a_row_ = is_overload(failure.details()) ? overloads_in_a_row_ + 1 : 0;
    const auto asked = requested_wait(failure.details().headers, now);
    const bool asks_too_much = asked && *asked > longest_requested_wait;
    if (can_fall_back && overloads_in_a_row_ >= (asks_too_much ? 1 : overloads_before_fallback)) {
        return {.next = retry_step::action::fall_back};
    }
    if (!asked) return {.next = retry_step::action::wait, .delay = backoff()};
    if (asks_too_much) {
        return give_up(fmt::format("it asks for a wait of {:g} s, and the limit is {} s", asked->count(),
                                   longest_requested_wait.count()));
    }
    return {.next = retry_step::action::wait, .delay = std::chrono::round<std::chrono::milliseconds>(*asked)};
}

retry_step retry_policy::give_up(std::string reason) const {
    if (failures_ > 1) reason += fmt::format("{}tried {} times", reason.empty() ? "" : "; ", failures_);
    return {.remark = std::move(reason)};
}

std::chrono::milliseconds retry_policy::backoff() {
    constexpr unsigned most_doublings = 16;
    const auto step = std::min(first_backoff * (1U << std::min(failures_ - 1, most_doublings)), longest_backoff);
    // Within a quarter of the step, and never outside the stated range.
    const auto least = std::max(step - step / 4, first_backoff);
    const auto most = std::min(step + step / 4, longest_backoff);
    return std::chrono::milliseconds(std::uniform_int_distribution(least.count(), most.count())(jitter_));
}

}  // namespace whilst
