#include "runtime/model/cost.hpp"

#include "store/base/json_fields.hpp"

namespace whilst {
namespace {

std::optional<double> dollars_in(const json::value& amount) {
    constexpr double beyond_belief = 1e6;
    if (!amount.is_number()) return std::nullopt;
    const auto dollars = amount.to_number<double>();
    return dollars >= 0 && dollars < beyond_belief ? std::optional(dollars) : std::nullopt;
}

}  // namespace

std::optional<double> reported_cost(const json::value& usage) {
    const auto cost = dollars_in(field(usage, "cost"));
    if (!cost || field(usage, "is_byok") != true) return cost;
    // With the user's own key, OpenRouter's cost is only its fee.
    return *cost + dollars_in(field(field(usage, "cost_details"), "upstream_inference_cost")).value_or(0);
}

double cost_at(const token_prices& prices, const token_usage& used) {
    const auto millions = [](std::uint64_t tokens) { return static_cast<double>(tokens) / 1e6; };
    const std::uint64_t uncached = used.input - std::min(used.input, used.cache_read + used.cache_write);
    return millions(uncached) * prices.input + millions(used.output) * prices.output +
           millions(used.cache_read) * prices.cache_read.value_or(prices.input) +
           millions(used.cache_write) * prices.cache_write.value_or(prices.input);
}

}  // namespace whilst
