#include <whilst/model.hpp>

#include <fmt/format.h>

namespace whilst {

scripted_model& scripted_model::say(std::string text) {
    return call({}, std::move(text));
}

scripted_model& scripted_model::call(std::vector<tool_call> calls, std::string text) {
    model_reply reply;
    reply.message.text = std::move(text);
    reply.message.calls = std::move(calls);
    return then([reply](const model_request&) -> awaitable<model_reply> { co_return reply; });
}

scripted_model& scripted_model::then(step next) {
    steps_.push_back(std::move(next));
    return *this;
}

awaitable<model_reply> scripted_model::complete(const model_request& request) {
    ++request_count_;
    last_request_.assign(request.messages.begin(), request.messages.end());
    if (steps_.empty()) say("done");
    const step next = std::move(steps_.front());
    steps_.pop_front();

    co_await yield();
    model_reply reply = co_await next(request);
    for (std::size_t i = 0; i < reply.message.calls.size(); ++i) {
        auto& id = reply.message.calls[i].id;
        if (id.empty()) id = fmt::format("call_{}_{}", request_count_, i + 1);
    }
    if (!reply.message.text.empty()) request.on_text(reply.message.text);
    co_return reply;
}

}  // namespace whilst
