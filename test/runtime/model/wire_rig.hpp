#pragma once

#include "runtime/model/reply_stream.hpp"
#include "test/runtime/model/fixtures.hpp"

#include <boost/json/parse.hpp>

#include <fstream>
#include <sstream>

namespace whilst::test {

/// A reply with reasoning, the text 汉字 and the call `a`.
inline std::string sample_stream(const std::string& format) {
    std::ostringstream bytes;
    bytes << std::ifstream(WHILST_SAMPLE_STREAMS "/" + format + "/reply.sse").rdbuf();
    return bytes.str();
}

inline std::string stream_of(std::initializer_list<std::string> payloads) {
    std::string bytes;
    for (const auto& payload : payloads) bytes += "data: " + payload + "\n\n";
    return bytes;
}

/// A wire, and a history to send over it.
struct wire_rig {
    explicit wire_rig(model_api api, const std::string& url = "https://one.test/v1") : options{.api = api} {
        connect(url);
    }

    void connect(const std::string& url) { format = make_wire(options, parse_endpoint(url), "m"); }
    void add(message item) { history.push_back(std::make_shared<const message>(std::move(item))); }

    void add_exchange(const std::string& id) {
        add({.role = role::assistant, .calls = {{id, "f", "{}"}}});
        add({.role = role::tool, .text = "ok", .call_id = id});
    }

    model_reply decode(std::string_view bytes, const reply_limits& limits = {}) const {
        std::string shown;
        model_request request;
        request.on_text = [&](std::string_view piece) { shown += piece; };
        reply_stream stream(format->decoder(request, limits));
        stream.feed(bytes);
        auto reply = stream.finish();
        CHECK(shown == reply.message.text);
        return reply;
    }

    model_failure failure(std::string_view bytes, const reply_limits& limits = {}) const {
        return failure_from([&] { decode(bytes, limits); });
    }

    std::string bytes() const { return format->encode({.system = system, .tools = tools, .messages = history}); }
    json::object sent() const { return json::parse(bytes()).as_object(); }
    bool adapts(unsigned status, std::string_view body) const {
        return format->adapt(status_failure(status, {}, body));
    }

    http_model_options options;
    std::unique_ptr<wire> format;
    std::string system;
    std::vector<tool_spec> tools;
    std::vector<message_ptr> history;
};

}  // namespace whilst::test
