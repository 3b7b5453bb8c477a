#pragma once

#include "runtime/model/message_cache.hpp"
#include "runtime/model/prompt_cache.hpp"
#include "runtime/model/reply_decoder.hpp"
#include "runtime/net/endpoint.hpp"

#include <whilst/http_model.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace whilst {

struct wire_setup {
    std::string provider;  ///< Labels the state of replies, which goes back only under the same label.
    std::string host;
    std::string path;
    std::string model;
    json::object extra_body;
    std::string effort;
    whilst::cache_lifetime cache_lifetime = cache_lifetime::automatic;
    bool is_bearer_token = false;
};

/// One provider API's format. It does no I/O.
class wire {
public:
    using decoder_factory = std::unique_ptr<reply_decoder> (*)(decoder_setup);

    wire(wire_setup setup, decoder_factory make_decoder, cache_dialect dialect)
        : setup_(std::move(setup)), make_decoder_(make_decoder), prompt_cache_(dialect, setup_.cache_lifetime) {}
    wire(const wire&) = delete;
    wire& operator=(const wire&) = delete;
    virtual ~wire() = default;

    /// What follows the base URL.
    virtual std::string_view route() const = 0;
    /// The headers that the API needs. By default, `key` goes as a bearer token.
    virtual http_headers headers(std::string_view key) const;
    virtual std::string encode(const model_request& request) = 0;
    /// The decoder calls the request's `on_text`, and must not outlive it.
    std::unique_ptr<reply_decoder> decoder(const model_request& request, const reply_limits& limits) const {
        return make_decoder_({setup_.provider, request, limits});
    }
    /// Returns true if `refusal` has changed how requests are encoded, so that the same one is worth making again at
    /// once. That happens only a bounded number of times.
    virtual bool adapt(const model_failure& refusal) = 0;

    /// Called when a reply has run to its length limit.
    virtual void make_room() {}

    /// Something that the user should know of how requests are made, if there is news. Each is given once.
    std::string take_notice() { return notice_.empty() ? prompt_cache_.take_notice() : std::exchange(notice_, {}); }

    const prompt_cache& caching() const { return prompt_cache_; }

    /// The request target for the list of models.
    virtual std::string models_target(const endpoint& where) const;

protected:
    virtual std::string encode_message(const message& item) const = 0;
    /// Whether the message's state came from this provider, and so may go back.
    bool is_ours(const message& item) const { return item.state.provider == setup_.provider; }

    wire_setup setup_;
    decoder_factory make_decoder_;
    prompt_cache prompt_cache_;
    std::string notice_;
    message_cache cache_{[this](const message& item) { return encode_message(item); }};
};

/// The format of `options.api`. Throws `invalid_configuration` for an extra field that would break the protocol.
std::unique_ptr<wire> make_wire(const http_model_options& options, const endpoint& where, std::string_view model_name);

}  // namespace whilst
