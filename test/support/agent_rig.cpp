#include "test/support/agent_rig.hpp"

#include <whilst/tools/standard.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>

#include <algorithm>

namespace whilst::test {

tool_call call(std::string id, std::string name, const json::object& arguments) {
    return {std::move(id), std::move(name), json::serialize(arguments)};
}

tool_call shell_call(std::string id, std::string_view command, json::object more) {
    more["command"] = command;
    return call(std::move(id), "shell", more);
}

tool_call job_call(std::string id, std::string_view command, json::object more) {
    more["run_in_background"] = true;
    return shell_call(std::move(id), command, std::move(more));
}

agent_rig::agent_rig() {
    options.storage.workspace = workspace.path();
    options.storage.state_home = state.path();
    options.executor = jobs;
    options.clock = time;
    options.approver = [](const approval_request&) -> awaitable<approval> { co_return approval{true}; };
    tools::add_standard(options);
}

agent_rig::~agent_rig() {
    if (agent_) run(agent_->async_close());
}

void agent_rig::use_processes() {
    if (!guard_) guard_.emplace();
    options.executor = nullptr;
    options.clock = real_clock();
}

agent& agent_rig::worker() {
    options.model = wrap_model ? wrap_model(model) : model;
    if (!agent_) agent_.emplace(executor(), options);
    return *agent_;
}

pending<run_result> agent_rig::begin(std::string prompt) {
    return start(worker().async_run(std::move(prompt)));
}

void agent_rig::restart(close_mode mode) {
    options.conversation = worker().conversation_id();
    run(worker().async_close(mode));
    agent_.reset();
    model = std::make_shared<scripted_model>();
}

void agent_rig::until_requests(std::size_t count) {
    until([&] { return model->request_count() >= count; });
    settle();
}

std::string agent_rig::result(std::string_view call_id) const {
    const auto& messages = model->last_request();
    const auto answers = [&](const message_ptr& one) { return one->call_id == call_id; };
    REQUIRE(std::ranges::count_if(messages, answers) == 1);
    return (*std::ranges::find_if(messages, answers))->text;
}

json::object agent_rig::result_json(std::string_view call_id) const {
    const std::string text = result(call_id);
    REQUIRE_MESSAGE(text.starts_with('{'), text);
    return json::parse(text).as_object();
}

bool agent_rig::failed_with(std::string_view call_id, std::string_view code) const {
    return result(call_id).starts_with("Error [" + std::string(code) + "]: ");
}

std::vector<std::string> agent_rig::user_texts() const {
    std::vector<std::string> texts;
    for (const auto& one : model->last_request()) {
        if (one->role == role::user) texts.push_back(one->text);
    }
    return texts;
}

std::vector<json::object> agent_rig::events(std::string_view kind) const {
    std::vector<json::object> found;
    for (const auto& text : user_texts()) {
        if (!text.starts_with(R"({"runtime_event")")) continue;
        const json::value whole = json::parse(text);
        json::object event = whole.at("runtime_event").as_object();
        event["batch"] = whole.at("batch");
        if (event.at("kind").as_string() == kind) found.push_back(std::move(event));
    }
    return found;
}

std::size_t agent_rig::record_count() const {
    std::error_code missing;
    const std::filesystem::directory_iterator entries(records().records_folder(), missing);
    return static_cast<std::size_t>(
        std::count_if(entries, {}, [](const auto& entry) { return entry.path().extension() == ".json"; }));
}

std::string agent_rig::log_named_in(const std::string& shortened) const {
    const std::size_t name = shortened.find(records().logs_folder().native());
    REQUIRE(name != std::string::npos);
    return state.read(shortened.substr(name, shortened.find(' ', name) - name));
}

}  // namespace whilst::test
