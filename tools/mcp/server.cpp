#include "tools/mcp/server.hpp"

#include "runtime/net/failure.hpp"
#include "store/base/strings.hpp"
#include "tools/mcp/tool_list.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::mcp {
namespace {

constexpr const char* lost_call = "the server was lost, and may have done all, part or none of this: ";

json::object our_name() {
    return {{"name", "whilst"}, {"version", WHILST_VERSION}};
}

/// The parameters that answer a server's questions. whilst has nobody to put them to, so it declines each.
json::object declining(const json::value& asked) {
    json::object params;
    if (const auto* questions = field(asked, "inputRequests").if_object()) {
        for (const auto& one : *questions)
            object_in(object_in(params, "inputResponses"), one.key())["action"] = "decline";
    }
    if (field(asked, "requestState").is_string()) params["requestState"] = field(asked, "requestState");
    return params;
}

bool is_modern_refusal(const rpc::failure& refusal) {
    const auto supported = items_of(field(refusal.data, "supported"));
    if (!supported.empty()) return std::ranges::count(supported, json::value(modern_mcp)) > 0;
    return refusal.number <= -32020 && refusal.number >= -32022;
}

awaitable<json::value> answer_server(const json::value& request) {
    if (field(request, "method") != "ping") throw rpc::failure(rpc::method_not_found, "whilst does not offer this");
    co_return json::object();
}

}  // namespace

server::server(const mcp_server_options& given, const client_parts& parts, std::function<link_factory> make_link)
    : settings(given),
      parts_(parts),
      make_link_(std::move(make_link)),
      machine_(settings.url.empty()),
      peer_(parts.processes.get_executor(), {.post =
                                                 [this](const json::value& sent) {
                                                     if (link_) link_->post(sent);
                                                 },
                                             .on_request = answer_server,
                                             .on_notification = std::bind_front(&server::on_notification, this)}) {}

void server::start() {
    if (machine_.current() == state::idle) connection_.spawn(keep());
    if (!machine_.has_link()) tell(event::needed);
}

awaitable<void> server::close() {
    co_await first_of(cancellations_.join(), parts_.clock->sleep(std::chrono::seconds(1)));
    failure_ = "it has been stopped";
    tell(event::close);
    co_await connection_.stop();
    co_await peer_.stop();
}

std::string server::describe() const {
    if (machine_.is_ready()) {
        return fmt::format("{}: ready, {}, revision {}", settings.name, text::counted(tools_.size(), "tool"),
                           link_->version);
    }
    return settings.name + (machine_.is_starting() || failure_.empty() ? ": starting" : ": failed: " + failure_);
}

void server::tell(event happened, const std::string& why) {
    const bool has_failed = machine_.on(happened) == state::failed && !why.empty();
    if (machine_.is_ready()) failure_.clear();
    changed_.notify_all();
    // A server that is tried again and again is reported once for each cause.
    if (has_failed && std::exchange(failure_, why) != why) report("has failed: " + why);
}

void server::report(const std::string& problem) const {
    if (parts_.options.on_problem) parts_.options.on_problem("the MCP server " + settings.name + ' ' + problem);
}

awaitable<void> server::keep() {
    for (;;) {
        while (machine_.current() != state::connecting) co_await changed_.wait();
        co_await finally(connect(), disconnect());
    }
}

awaitable<void> server::connect() {
    try {
        if (!settings.problem.empty()) throw error(errc::invalid_configuration, settings.problem);
        if (const std::string objection = settings.check ? settings.check() : ""; !objection.empty())
            throw error(errc::permission_denied, objection);
        link_ = make_link_(peer_, settings, parts_);
        tell(event::done);
        co_await alongside(alongside(attend(), listen()), link_->run());
    } catch (const std::exception& failure) {
        tell(event::link_lost, text::valid_utf8(failure.what()));
        peer_.fail_requests(lost_call + failure_);
    }
}

awaitable<void> server::disconnect() {
    if (const auto old = std::exchange(link_, nullptr)) co_await old->close();
}

awaitable<void> server::attend() {
    while (machine_.has_link()) {
        const state step = machine_.current();
        if (step == state::ready) {
            co_await changed_.wait();
            continue;
        }
        event happened = event::timed_out;
        std::string why =
            step == state::listing ? "it has not listed its tools in 60 s" : "it has not answered in 60 s";
        co_await first_of(assign(happened, take_step(step, why)), parts_.clock->sleep(machine_.patience()));
        // Otherwise a lost session has overtaken the step.
        if (machine_.current() == step) tell(happened, why);
    }
}

awaitable<server::event> server::take_step(state step, std::string& why) {
    try {
        if (step == state::probing || step == state::discovering) {
            link_->version = modern_mcp;
            const json::value answer = co_await send("server/discover");
            if (step == state::probing && !field(answer, "supportedVersions").is_array()) co_return event::refused;
            capabilities_ = field(answer, "capabilities");
        }
        if (step == state::initializing) co_await initialize();
        if (step == state::listing || step == state::relisting) co_await list_tools();
        while (step == state::backing_off && machine_.current() == step) co_await changed_.wait();
        co_return event::done;
    } catch (const error& failure) {
        why = *failure.what() != '\0' ? failure.what() : "it gave no reason";
        const auto* refusal = dynamic_cast<const rpc::failure*>(&failure);
        const bool is_modern = refusal != nullptr && is_modern_refusal(*refusal);
        co_return is_modern ? event::refused_as_modern : event::refused;
    }
}

awaitable<void> server::initialize() {
    link_->version.clear();
    json::object hello{{"protocolVersion", "2025-11-25"}, {"capabilities", json::object()}, {"clientInfo", our_name()}};
    const json::value answer = co_await send("initialize", std::move(hello));
    // The revision goes into a header.
    const std::string_view version = text::head(string_of(field(answer, "protocolVersion")), 10);
    if (version.empty() || version.find_first_not_of("0123456789-") != std::string_view::npos)
        throw error(errc::tool_failed, "its answer to initialize has no revision");
    link_->version = version;
    capabilities_ = field(answer, "capabilities");
    peer_.notify("notifications/initialized", nullptr);
}

awaitable<void> server::list_tools() {
    constexpr std::size_t most_tools = 10'000;
    json::array listed;
    std::size_t bytes = 0;
    json::object params;
    for (std::size_t pages = 0; !field(capabilities_, "tools").is_null(); ++pages) {
        const json::value page = co_await send("tools/list", params);
        bytes += json::serialize(page).size();
        for (const json::value& one : items_of(field(page, "tools"))) {
            json::object headers;
            const bool can_be_sent = settings.url.empty() || add_headers(field(one, "inputSchema"), nullptr, headers);
            if (can_be_sent && !string_of(field(one, "name")).empty()) listed.push_back(one);
        }
        if (!field(page, "nextCursor").is_string()) break;
        if (listed.size() > most_tools || pages > most_tools / 10 || bytes > rpc::largest_message)
            throw error(errc::tool_failed, "its list of tools has no end");
        params["cursor"] = field(page, "nextCursor");
    }
    tools_ = std::move(listed);
}

awaitable<void> server::listen() {
    co_await until_settled();
    json::object wanted;
    object_in(wanted, "notifications")["toolsListChanged"] = true;
    try {
        while (machine_.is_ready() && field(field(capabilities_, "tools"), "listChanged") == true) {
            if (link_->version == modern_mcp) {
                co_await send("subscriptions/listen", wanted);
            } else if (const bool has_stream = co_await link_->listen(); !has_stream) {
                break;
            }
            co_await parts_.clock->sleep(std::chrono::seconds(30));
        }
    } catch (const error&) {
        co_return;  // The tools still work, though we will not hear of a change.
    }
}

awaitable<json::value> server::send(std::string method, json::object params, json::object headers) {
    const bool is_modern = link_->version == modern_mcp;
    if (is_modern) {
        json::object& meta = object_in(params, "_meta");
        meta[mcp_version_key] = modern_mcp;
        meta["io.modelcontextprotocol/clientInfo"] = our_name();
        object_in(object_in(object_in(meta, mcp_capabilities_key), "extensions"), mcp_tasks_extension);
    }
    std::function<void(std::int64_t)> on_cancel;
    // To a modern server, closing an HTTP stream is the cancellation.
    if (method == "tools/call" && (!is_modern || settings.url.empty()))
        on_cancel = [this](std::int64_t id) { peer_.notify("notifications/cancelled", {{"requestId", id}}); };
    rpc::peer::carrier exchange = std::bind_front(&link::exchange, link_, std::move(headers));
    return peer_.request(std::move(method), std::move(params), std::move(on_cancel), std::move(exchange));
}

/// Starts the server if need be. After a lost session it tries once more, unless `headers` name that very session.
awaitable<json::value> server::request(std::string method, json::object params, json::object headers) {
    for (bool may_retry = !headers.contains("mcp-session-id");; may_retry = false) {
        start();
        co_await until_settled();
        if (!machine_.is_ready())
            throw error(errc::interrupted, fmt::format("the MCP server {} has failed: {}", settings.name, failure_));
        const auto used = link_;
        try {
            json::value result = co_await send(method, params, headers);
            if (field(result, "task").is_object()) result = json::value(field(result, "task"));
            const json::value id = field(result, "taskId");
            used->has_tasks = used->has_tasks || id.is_string();
            if (id.is_string() && method == "tools/call")
                result = {{"server", settings.name}, {"taskId", id}, {"session", used->session}};
            co_return result;
        } catch (const session_lost&) {
            if (!may_retry) throw;
            if (link_ == used) tell(event::session_lost);
        } catch (const net_failure& failure) {
            throw error(errc::interrupted, lost_call + std::string(failure.what()));
        }
    }
}

awaitable<json::value> server::call(const json::value& tool, const json::object& arguments, job_output& log) {
    constexpr int most_rounds = 10;
    const std::int64_t token = ++last_token_;
    json::object headers;
    if (!settings.url.empty()) add_headers(field(tool, "inputSchema"), arguments, headers);
    json::value result;
    for (int round = 0; round < most_rounds; ++round) {
        json::object params = declining(result);
        params["name"] = field(tool, "name");
        params["arguments"] = arguments;
        object_in(params, "_meta")["progressToken"] = token;
        if (field(field(tool, "execution"), "taskSupport") == "required" && !field(capabilities_, "tasks").is_null())
            object_in(params, "task")["ttl"] = duration(std::chrono::hours(24)).count();
        progress_logs_[token] = &log;
        co_await finally(assign(result, request("tools/call", std::move(params), headers)),
                         [this, token] { progress_logs_.erase(token); });
        if (field(result, "resultType") != "input_required") co_return result;
    }
    throw error(errc::tool_failed, "the server keeps asking for input, which whilst cannot give");
}

awaitable<json::value> server::request_about(json::value task, std::string method, json::object params) {
    params["taskId"] = field(task, "taskId");
    json::object headers;
    // A legacy task belongs to the session that made it, which may be an earlier process's.
    if (!string_of(field(task, "session")).empty()) headers["mcp-session-id"] = field(task, "session");
    return request(std::move(method), std::move(params), std::move(headers));
}

/// Gives the task as it stands, with its `result` if it has one. Null if the server cannot be reached just now.
awaitable<json::value> server::poll(const json::value& task) {
    try {
        json::value seen = co_await request_about(task, "tasks/get");
        const json::value status = field(seen, "status");
        const bool is_over = status == "completed" || status == "failed" || status == "input_required";
        if (is_over && link_ && link_->version != modern_mcp) {
            json::value result = co_await request_about(task, "tasks/result");
            seen.as_object()["result"] = std::move(result);
        } else if (status == "input_required") {
            co_await request_about(task, "tasks/update", declining(seen));
        }
        co_return seen;
    } catch (const rpc::failure& refusal) {
        throw error(errc::tool_failed, std::string("the server cannot say how the task ended: ") + refusal.what());
    } catch (const error& failure) {
        // Only an HTTP server can come back with the task.
        if (settings.url.empty() || !settings.problem.empty() || failure.code() == errc::permission_denied) throw;
    }
    co_return nullptr;
}

awaitable<json::value> server::follow(json::value task, job_output& log) {
    for (std::string told;;) {
        const json::value seen = co_await poll(task);
        if (field(seen, "result").is_object()) co_return field(seen, "result");
        const std::string news(seen.is_null() ? "the server cannot be reached"
                                              : string_of(field(seen, "statusMessage")));
        const std::string_view status = string_of(field(seen, "status"));
        if (status == "failed" || status == "cancelled" || status == "completed") {
            const std::string_view cause = string_of(field(field(seen, "error"), "message"));
            throw error(errc::tool_failed,
                        fmt::format("the task has {} with no result: {}", status, cause.empty() ? news : cause));
        }
        if (std::exchange(told, news) != news && !news.empty()) log.write(news + '\n');
        std::uint64_t delay = std::max(count_of(field(seen, "pollIntervalMs")), count_of(field(seen, "pollInterval")));
        if (delay == 0) delay = seen.is_null() ? 10'000 : 1000;
        co_await parts_.clock->sleep(duration(std::clamp<std::uint64_t>(delay, 100, 30'000)));
    }
}

void server::cancel(json::value task) {
    // A child that has been lost has taken its tasks with it.
    const bool may_have_task = settings.url.empty() ? machine_.is_ready() : machine_.current() != state::closed;
    if (may_have_task) cancellations_.spawn(send_cancellation(std::move(task)));
}

awaitable<void> server::send_cancellation(json::value task) {
    try {
        co_await request_about(std::move(task), "tasks/cancel");
    } catch (const error& failure) {
        report(std::string("did not cancel a task: ") + failure.what());
    }
}

void server::on_notification(std::string_view method, const json::value& params) {
    if (method == "notifications/tools/list_changed") tell(event::changed);
    const auto log = progress_logs_.find(static_cast<std::int64_t>(count_of(field(params, "progressToken"))));
    if (method != "notifications/progress" || log == progress_logs_.end()) return;
    const auto number = [&](const char* name) {
        const json::value& given = field(params, name);
        return given.is_number() ? fmt::format("{:g}", given.to_number<double>()) : "?";
    };
    log->second->write(
        fmt::format("{}/{} {}\n", number("progress"), number("total"), string_of(field(params, "message"))));
}

}  // namespace whilst::mcp
