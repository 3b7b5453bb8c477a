#pragma once

#include "runtime/model/failure.hpp"
#include "runtime/model/reply_limits.hpp"
#include "runtime/net/endpoint.hpp"
#include "runtime/net/sse_parser.hpp"

#include <whilst/http_model.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace whilst {

/// Builds one reply from its events. Both steps throw `model_failure`.
class reply_decoder {
public:
    virtual ~reply_decoder() = default;

    /// Returns true if the API says that no event follows this one.
    virtual bool take(const sse_event& event) = 0;
    /// Called once, when there are no more events.
    virtual model_reply finish() = 0;

    /// Takes a reply that came as one JSON object, in place of events. False if it is no reply.
    virtual bool take_whole(const json::value& reply) = 0;

    /// Grows with the reply, and not with keep-alives or empty deltas.
    virtual std::size_t progress() const = 0;

    std::function<void(std::string_view)> on_reasoning = [](std::string_view) {};
};

/// One provider API's format. It does no I/O.
class wire {
public:
    virtual ~wire() = default;

    /// What follows the base URL.
    virtual std::string_view route() const = 0;
    /// The headers that the API needs, such as the one that carries `key`.
    virtual http_headers headers(std::string_view key) const = 0;
    virtual std::string encode(const model_request& request) = 0;
    /// The decoder calls the request's `on_text`, and must not outlive it.
    virtual std::unique_ptr<reply_decoder> decoder(const model_request& request, const reply_limits& limits) const = 0;
    /// Returns true if `refusal` has changed how requests are encoded, so that the same one is worth making again at
    /// once. That happens only a bounded number of times.
    virtual bool adapt(const model_failure& refusal) = 0;

    /// Told that a reply ran to its length limit.
    virtual void make_room() {}

    /// What the user should know of the last adaptation. It is given once.
    virtual std::string take_notice() { return {}; }

    /// The request target for the list of models.
    virtual std::string models_target(const endpoint& where) const;
};

/// The format of `options.api`. Throws `invalid_configuration` for an extra field that would break the protocol.
std::unique_ptr<wire> make_wire(const http_model_options& options, const endpoint& where, std::string_view model_name);

}  // namespace whilst
