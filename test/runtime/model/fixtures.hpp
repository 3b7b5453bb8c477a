#pragma once

#include "runtime/model/failure.hpp"
#include "test/support/http_server.hpp"
#include "test/support/manual_clock.hpp"
#include "test/support/scratch.hpp"

#include <whilst/http_model.hpp>

#include <doctest/doctest.h>

#include <stdexcept>

namespace whilst::test {

inline model_failure failure_from(const std::function<void()>& attempt) {
    try {
        attempt();
    } catch (const model_failure& failure) {
        return failure;
    }
    throw std::logic_error("no model_failure was thrown");
}

/// A model, and the loopback server that it talks to.
struct client_rig {
    static constexpr const char* key = "sk-test-0123456789abcdef";

    /// With `identity` the server speaks TLS, and the model trusts it.
    explicit client_rig(const certificate* identity = nullptr) : server(events, identity) {
        options = {.base_url = server.url(), .api_key = key, .model = "scripted", .max_retries = 0, .clock = time};
        if (identity != nullptr) options.ca_file = files.write("trusted.pem", identity->pem);
        request.on_text = [this](std::string_view piece) { streamed += piece; };
    }

    /// The first request makes the model from `options`.
    pending<model_reply> start() {
        if (!client) client = make_http_model(events.executor(), options);
        return events.start(client->complete(request));
    }

    /// Starts a request and runs until the server has it.
    pending<model_reply> start_and_deliver() {
        const std::size_t before = server.requests.size();
        auto started = start();
        events.until([&] { return server.requests.size() > before; });
        return started;
    }

    std::string answer_to(std::string response, bool then_close = false) {
        server.responses.push_back({std::move(response), then_close});
        return events.finish(start()).message.text;
    }

    model_failure failure_of(const std::string& response, bool then_close = false) {
        return failure_from([&] { answer_to(response, then_close); });
    }

    loop events;
    scratch files;
    http_server server;
    std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>(events.executor());
    http_model_options options;
    std::shared_ptr<model> client;
    model_request request;
    std::string streamed;
};

/// An event that adds `text` and leaves the reply unfinished.
inline std::string text_event(const std::string& text) {
    return R"(data: {"choices":[{"delta":{"content":")" + text + "\"}}]}\n\n";
}

}  // namespace whilst::test
