#include "runtime/model/prompt_cache.hpp"

#include "runtime/model/wire_parts.hpp"

#include <boost/algorithm/string/predicate.hpp>

namespace whilst {

cache_dialect cache_dialect_for(std::string_view model, cache_dialect usual) {
    const bool is_claude = boost::icontains(model, "claude") || boost::icontains(model, "anthropic/");
    return is_claude ? cache_dialect::claude : usual;
}

json::value prompt_cache::marker(const model_request& request) const {
    // Writing to the cache costs extra, which a lone question never repays.
    if (dialect_ != cache_dialect::claude || (request.tools.empty() && request.messages.size() <= 1)) return nullptr;
    json::object control{{"type", "ephemeral"}};
    if (lifetime_ == cache_lifetime::automatic ? request.may_idle : lifetime_ == cache_lifetime::hour)
        control["ttl"] = "1h";
    return control;
}

void prompt_cache::add_fields(json::object& fields, const model_request& request, const json::object& users) const {
    if (json::value control = marker(request); !control.is_null()) fields["cache_control"] = std::move(control);
    if (lifetime_ != cache_lifetime::hour || users.contains("prompt_cache_retention")) return;
    if (dialect_ == cache_dialect::openai) fields["prompt_cache_options"].emplace_object()["ttl"] = "12h";
    if (dialect_ == cache_dialect::openai_retention) fields["prompt_cache_retention"] = "24h";
}

bool prompt_cache::adapt(const complaint& said, const json::object& users) {
    const auto names_ours = [&](std::string_view name) { return said.mentions(name) && !users.contains(name); };
    const auto before = std::pair(dialect_, lifetime_);
    if (dialect_ == cache_dialect::claude) {
        if (users.contains("cache_control")) return false;
        if (said.mentions_word("ttl") && lifetime_ != cache_lifetime::five_minutes) {
            lifetime_ = cache_lifetime::five_minutes;
        } else if (said.mentions("cache_control")) {
            dialect_ = cache_dialect::none;
            has_lost_cache_ = true;
        }
    } else if (lifetime_ == cache_lifetime::hour &&
               (names_ours("prompt_cache_options") || names_ours("prompt_cache_retention"))) {
        dialect_ = dialect_ == cache_dialect::openai ? cache_dialect::openai_retention : cache_dialect::none;
    }
    return before != std::pair(dialect_, lifetime_);
}

std::optional<std::chrono::milliseconds> prompt_cache::short_cache_for(const model_request& request) const {
    if (lifetime_ != cache_lifetime::automatic || request.may_idle || marker(request).is_null()) return std::nullopt;
    return std::chrono::minutes(5);
}

std::string prompt_cache::take_notice() {
    if (std::exchange(has_lost_cache_, false)) {
        owes_notice_ = false;
        return "this provider refused cache_control, so requests go without it, and may each be billed in full";
    }
    const bool is_asked_for = dialect_ != cache_dialect::none && lifetime_ == cache_lifetime::hour;
    if (is_asked_for || !std::exchange(owes_notice_, false)) return {};
    return "this provider has no long cache to ask for, so it caches as it does by default";
}

}  // namespace whilst
