#include "runtime/model/wire.hpp"

#include "runtime/model/formats.hpp"

#include <fmt/format.h>

#include <initializer_list>

namespace whilst {
namespace {

void refuse_extra_fields(const json::object& extra_body, std::initializer_list<std::string_view> names) {
    for (const auto name : names) {
        if (!extra_body.contains(name)) continue;
        throw error(errc::invalid_configuration,
                    fmt::format("the extra body field \"{}\" cannot be set, since the protocol depends on it", name));
    }
}

}  // namespace

http_headers wire::headers(std::string_view key) const {
    if (key.empty()) return {};
    return {{"authorization", "Bearer " + std::string(key)}};
}

std::string wire::models_target(const endpoint& where) const {
    const std::size_t base = where.path.size() - (where.path.ends_with(route()) ? route().size() : 0);
    return where.path.substr(0, base) + "/models" + where.query;
}

std::unique_ptr<wire> make_wire(const http_model_options& options, const endpoint& where, std::string_view model_name) {
    // The port is no part of a provider's label, since a local server may come back on another.
    const auto setup = [&](const char* api) {
        return wire_setup{api + (' ' + where.host),
                          where.host,
                          where.path,
                          std::string(model_name),
                          options.extra_body,
                          options.effort,
                          options.cache_lifetime,
                          options.is_bearer_token};
    };
    refuse_extra_fields(options.extra_body,
                        {"model", "messages", "input", "system", "instructions", "tools", "stream"});
    if (options.api == model_api::anthropic) return make_anthropic_wire(setup("anthropic"));
    if (options.api == model_api::responses) {
        refuse_extra_fields(options.extra_body, {"previous_response_id", "conversation", "background"});
        return make_responses_wire(setup("responses"));
    }
    refuse_extra_fields(options.extra_body, {"n", "functions"});
    return make_chat_wire(setup("chat"));
}

}  // namespace whilst
