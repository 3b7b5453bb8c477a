#include "apps/cli/demo/demo_script.hpp"

#include "apps/cli/terminal/input.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <map>

namespace whilst::cli {
namespace {

class demo_model : public model {
public:
    demo_model(demo_script script, std::function<void()> on_stop)
        : script_(std::move(script)), on_stop_(std::move(on_stop)) {}

    awaitable<model_reply> complete(const model_request& request) override {
        co_await yield();
        model_reply reply;
        reply.message = script_(sightings(request));
        std::size_t number = request.messages.size();
        for (auto& call : reply.message.calls) call.id = fmt::format("call_{}", number++);
        request.on_text(reply.message.text);
        if (reply.message.calls.empty()) on_stop_();
        co_return reply;
    }

private:
    demo_script script_;
    std::function<void()> on_stop_;
};

}  // namespace

sightings::sightings(const model_request& request) {
    std::map<std::string, std::string> tool_of_call;
    for (const auto& one : request.messages) {
        if (one->is_error) throw error(errc::model_failed, "the demo cannot go on: " + one->text);
        for (const auto& call : one->calls) tool_of_call[call.id] = call.name;
        if (one->role == role::tool) results.emplace_back(tool_of_call.at(one->call_id), one->text);
        if (one->role != role::user) continue;
        if (!one->text.starts_with('{')) {
            said.push_back(one->text);
        } else if (auto event = json::parse(one->text).at("runtime_event"); event.at("kind") == "background_job") {
            ends.push_back(std::move(event));
        }
    }
}

std::vector<std::string> sightings::results_of(std::string_view tool) const {
    std::vector<std::string> found;
    for (const auto& [name, result] : results) {
        if (name == tool) found.push_back(result);
    }
    return found;
}

std::shared_ptr<model> make_demo_model(demo_script script, std::function<void()> on_stop) {
    return std::make_shared<demo_model>(std::move(script), std::move(on_stop));
}

message saying(std::string text, std::vector<tool_call> calls) {
    return {.role = role::assistant, .text = std::move(text), .calls = std::move(calls)};
}

tool_call shell_call(std::string_view command, bool in_background) {
    const json::object arguments{{"command", command}, {"run_in_background", in_background}};
    return {.name = "shell", .arguments = json::serialize(arguments)};
}

tool_call call_with(std::string tool, std::string_view argument, std::string_view value) {
    json::object arguments;
    arguments[argument] = value;
    return {.name = std::move(tool), .arguments = json::serialize(arguments)};
}

std::string string_at(const json::value& object, std::string_view key) {
    return std::string(object.at(key).as_string());
}

double seconds_of(const json::value& end) {
    return end.at("duration_ms").to_number<double>() / 1000;
}

std::string last_line_of(const json::value& job) {
    const auto& result = job.at("result");
    const auto printed = result.is_null() ? string_at(job, "output") : string_at(result, "content");
    const auto lines = trimmed(printed);
    return std::string(lines.substr(lines.rfind('\n') + 1));
}

void expect_status(const json::value& job, std::string_view status) {
    if (string_at(job, "status") == status) return;
    throw error(errc::model_failed, fmt::format("the demo cannot go on: {} is {}, not {}: {}", string_at(job, "handle"),
                                                string_at(job, "status"), status, last_line_of(job)));
}

}  // namespace whilst::cli
