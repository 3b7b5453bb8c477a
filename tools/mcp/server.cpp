#include "tools/mcp/server.hpp"

#include "tools/mcp/tool_list.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::mcp {
namespace {

json::object our_name() {
    return {{"name", "whilst"}, {"version", WHILST_VERSION}};
}

json::object& object_in(json::object& holder, std::string_view key) {
    return holder.emplace(key, json::object()).first->value().as_object();
}

/// whilst has nobody to put a server's questions to.
json::object declined(const json::value& questions) {
    json::object answers;
    if (!questions.is_object()) return answers;
    for (const auto& question : questions.get_object()) object_in(answers, question.key())["action"] = "decline";
    return answers;
}

bool is_modern_refusal(const rpc::failure& refusal) {
    return refusal.number <= -32020 && refusal.number >= -32022;
}

}  // namespace

server::server(whilst::processes& processes, mcp_server_options given, const mcp_options& options)
    : processes_(processes),
      settings_(std::move(given)),
      options_(options),
      changed_(processes.get_executor()),
      keeper_(processes.get_executor()),
      errands_(processes.get_executor()) {}

void server::start() {
    failure_.clear();
    keeper_.spawn(keep());
}

awaitable<void> server::until_settled() {
    while (!link_ && failure_.empty()) co_await changed_.wait();
}

awaitable<void> server::close() {
    is_closed_ = true;
    co_await first_of(errands_.join(), time_->sleep(std::chrono::seconds(1)));
    co_await keeper_.stop();
    failure_ = "it has been stopped";
    changed_.notify_all();
}

std::string server::state() const {
    if (!failure_.empty()) return "failed: " + failure_;
    return link_ ? fmt::format("ready, {} tool{}, revision {}", tools_.size(), tools_.size() == 1 ? "" : "s",
                               link_->version)
                 : "starting";
}

awaitable<void> server::keep() {
    // Some older servers die of the question that tells them from newer ones.
    for (bool probes = true; failure_.empty();) {
        try {
            if (!settings_.problem.empty()) throw error(errc::invalid_configuration, settings_.problem);
            if (const std::string objection = settings_.check ? settings_.check() : ""; !objection.empty())
                throw error(errc::permission_denied, objection);
            co_await connect(probes);
        } catch (const std::exception& failure) {
            if (is_cancellation(std::current_exception())) throw;
            const bool may_mind_probe = std::exchange(probes, false) && !has_answered_ && settings_.url.empty();
            if (!may_mind_probe)
                failure_ = text::valid_utf8(failure.what()) + (*failure.what() == '\0' ? "it failed" : "");
        }
    }
    if (options_.on_problem)
        options_.on_problem(fmt::format("the MCP server {} has failed: {}", settings_.name, failure_));
    changed_.notify_all();
}

/// Returns if the session has been lost.
awaitable<void> server::connect(bool probes) {
    link::listener hear = std::bind_front(&server::on_notification, this);
    const auto current = settings_.url.empty()
                             ? make_stdio_link(processes_, settings_, std::move(hear))
                             : make_http_link(processes_.get_executor(), settings_, options_, std::move(hear));
    has_answered_ = is_session_lost_ = false;
    try {
        co_await first_of(current->run(), attend(*current, probes));
        link_.reset();
    } catch (const std::exception& failure) {
        link_.reset();
        current->peer.fail_requests(
            fmt::format("the server was lost, and may have done all, part or none of this: {}", failure.what()));
        throw;
    }
}

awaitable<void> server::attend(link& current, bool probes) {
    const std::size_t first = co_await first_of(agree_on_version(current, probes), until_expired());
    if (first != 0) throw error(errc::tool_failed, "it has not answered in 60 s");
    co_await alongside(keep_list(current), listen(current));
}

awaitable<void> server::keep_list(link& current) {
    is_list_stale_ = false;
    const std::size_t first = co_await first_of(list_tools(current), until_expired());
    if (first != 0) throw error(errc::tool_failed, "it has not listed its tools in 60 s");
    link_ = current.shared_from_this();
    has_been_ready_ = true;
    changed_.notify_all();
    co_await alongside(until_session_is_lost(), refresh_list(current));
}

awaitable<void> server::until_session_is_lost() {
    while (!is_session_lost_) co_await changed_.wait();
}

awaitable<void> server::refresh_list(link& current) {
    for (duration pause(20);; co_await time_->sleep(pause)) {
        while (!is_list_stale_) co_await changed_.wait();
        is_list_stale_ = false;
        try {
            co_await list_tools(current);
        } catch (const error&) {
            // The old list stands, and the calls under way go on.
            is_list_stale_ = true;
            pause = std::chrono::seconds(30);
        }
    }
}

awaitable<void> server::until_expired() {
    co_await time_->sleep(std::chrono::seconds(60));
}

awaitable<void> server::agree_on_version(link& current, bool probes) {
    json::value answer;
    current.version = modern_mcp;
    try {
        if (probes)
            co_await first_of(assign(answer, send(current, "server/discover", {})),
                              time_->sleep(std::chrono::seconds(2)));
    } catch (const error& failure) {
        // Some older servers answer a method that they do not know with a fault of their own.
        const auto* known = dynamic_cast<const rpc::failure*>(&failure);
        if (known == nullptr && !std::string_view(failure.what()).starts_with("HTTP 5")) throw;
        const rpc::failure refusal = known != nullptr ? *known : rpc::failure(rpc::internal_error, failure.what());
        has_answered_ = true;
        if (std::ranges::count(items_of(field(refusal.data, "supported")), json::value(modern_mcp)) > 0) answer = true;
    }
    if (!field(answer, "supportedVersions").is_array() && answer != true) {
        current.version.clear();
        json::object hello{
            {"protocolVersion", "2025-11-25"}, {"capabilities", json::object()}, {"clientInfo", our_name()}};
        try {
            answer = co_await send(current, "initialize", std::move(hello));
            current.version = text::head(string_of(field(answer, "protocolVersion")), 10);
            if (current.version.empty() || current.version.find_first_not_of("0123456789-") != std::string::npos)
                throw error(errc::tool_failed, "its answer to initialize has no revision");
            current.peer.notify("notifications/initialized", nullptr);
        } catch (const rpc::failure& refusal) {
            // It was only slow to read the probe.
            if (!is_modern_refusal(refusal)) throw;
            answer = true;
        }
    }
    if (answer == true) {
        current.version = modern_mcp;
        answer = co_await send(current, "server/discover", {});
    }
    has_answered_ = true;
    capabilities_ = field(answer, "capabilities");
}

awaitable<void> server::list_tools(link& current) {
    constexpr std::size_t most_tools = 10'000;
    json::array listed;
    std::size_t bytes = 0;
    json::object params;
    for (std::size_t pages = 0; !field(capabilities_, "tools").is_null(); ++pages) {
        const json::value page = co_await send(current, "tools/list", params);
        bytes += json::serialize(page).size();
        for (const json::value& one : items_of(field(page, "tools"))) {
            const std::string name(string_of(field(one, "name")));
            const auto headers = header_arguments_of(field(one, "inputSchema"));
            if (name.empty() || (!headers && !settings_.url.empty())) continue;
            if (headers && !headers->empty()) current.header_arguments[name] = *headers;
            listed.push_back(one);
        }
        if (!field(page, "nextCursor").is_string()) break;
        if (listed.size() > most_tools || pages > most_tools / 10 || bytes > rpc::largest_message)
            throw error(errc::tool_failed, "its list of tools has no end");
        params["cursor"] = field(page, "nextCursor");
    }
    tools_ = std::move(listed);
}

awaitable<void> server::listen(link& current) {
    while (field(field(capabilities_, "tools"), "listChanged") == true) {
        try {
            json::object wanted;
            object_in(wanted, "notifications")["toolsListChanged"] = true;
            if (current.version != modern_mcp) co_await current.listen();
            if (current.version == modern_mcp) co_await send(current, "subscriptions/listen", std::move(wanted));
        } catch (const error&) {
            co_return;  // Its tools still work.
        }
        co_await time_->sleep(std::chrono::seconds(30));
    }
}

awaitable<json::value> server::send(link& current, std::string method, json::object params) const {
    const bool is_modern = current.version == modern_mcp;
    if (is_modern) {
        json::object& meta = object_in(params, "_meta");
        meta[mcp_version_key] = modern_mcp;
        meta["io.modelcontextprotocol/clientInfo"] = our_name();
        object_in(object_in(object_in(meta, mcp_capabilities_key), "extensions"), mcp_tasks_extension);
    }
    std::function<void(std::int64_t)> on_cancel;
    // To the newer revision, closing an HTTP stream says the same.
    if (method == "tools/call" && (!is_modern || settings_.url.empty())) {
        on_cancel = [&current](std::int64_t id) {
            current.peer.notify("notifications/cancelled", json::object{{"requestId", id}});
        };
    }
    co_return co_await current.peer.request(std::move(method), std::move(params), std::move(on_cancel));
}

/// A task of the older revision belongs to the `session` that made it.
awaitable<json::value> server::request(std::string method, json::object params, std::string session) {
    for (bool is_first = true;; is_first = false) {
        if (!failure_.empty() && has_been_ready_ && !is_closed_) start();
        co_await until_settled();
        if (!link_)
            throw error(errc::interrupted, fmt::format("the MCP server {} has failed: {}", settings_.name, failure_));
        const auto current = link_;
        if (!session.empty()) current->task_sessions[std::string(string_of(params["taskId"]))] = session;
        try {
            co_return co_await send(*current, method, params);
        } catch (const session_lost&) {
            if (!is_first || !session.empty()) throw;
        }
        if (link_ != current) continue;
        link_.reset();
        is_session_lost_ = true;
        changed_.notify_all();
    }
}

awaitable<json::value> server::call(json::value tool, json::object arguments, job_output& log) {
    constexpr int most_rounds = 10;
    const std::int64_t token = ++last_token_;
    json::object params;
    params["name"] = field(tool, "name");
    params["arguments"] = std::move(arguments);
    object_in(params, "_meta")["progressToken"] = token;
    if (field(field(tool, "execution"), "taskSupport") == "required" && !field(capabilities_, "tasks").is_null())
        object_in(params, "task")["ttl"] = duration(std::chrono::hours(24)).count();
    for (int round = 0; round < most_rounds; ++round) {
        json::value result;
        progress_logs_[token] = &log;
        std::function<void()> forget = [this, token] { progress_logs_.erase(token); };
        co_await finally(assign(result, request("tools/call", params)), std::move(forget));
        if (field(result, "task").is_object()) result = json::value(field(result, "task"));
        if (field(result, "taskId").is_string() && link_) result.as_object()["session"] = link_->session;
        if (field(result, "resultType") != "input_required") co_return result;
        params.erase("requestState");
        params.erase("inputResponses");
        if (field(result, "inputRequests").is_object())
            params["inputResponses"] = declined(field(result, "inputRequests"));
        if (field(result, "requestState").is_string()) params["requestState"] = field(result, "requestState");
    }
    throw error(errc::tool_failed, "the server keeps asking for input, which whilst cannot give");
}

/// Null if the server cannot be reached just now.
awaitable<json::value> server::poll(const json::value& task) {
    json::object params;
    params["taskId"] = field(task, "taskId");
    const std::string session(string_of(field(task, "session")));
    try {
        json::value state = co_await request("tasks/get", params, session);
        const json::value& status = field(state, "status");
        const bool is_over = status == "completed" || status == "failed" || status == "input_required";
        if (is_over && link_ && link_->version != modern_mcp) {
            json::value result = co_await request("tasks/result", params, session);
            state.as_object()["result"] = std::move(result);
        } else if (status == "input_required") {
            params["inputResponses"] = declined(field(state, "inputRequests"));
            co_await request("tasks/update", params, session);
        }
        co_return state;
    } catch (const rpc::failure& refusal) {
        throw error(errc::tool_failed, std::string("the server cannot say how the task ended: ") + refusal.what());
    } catch (const error& failure) {
        if (settings_.url.empty() || !settings_.problem.empty() || failure.code() == errc::permission_denied) throw;
        has_been_ready_ = true;
    }
    co_return nullptr;
}

awaitable<json::value> server::follow(json::value task, job_output& log) {
    for (std::string told;;) {
        const json::value state = co_await poll(task);
        if (field(state, "result").is_object()) co_return field(state, "result");
        const std::string news =
            state.is_null() ? "the server cannot be reached" : std::string(string_of(field(state, "statusMessage")));
        if (const json::value& status = field(state, "status");
            status == "failed" || status == "cancelled" || status == "completed") {
            const std::string_view cause = string_of(field(field(state, "error"), "message"));
            throw error(errc::tool_failed, fmt::format("the task has {} with no result: {}", string_of(status),
                                                       cause.empty() ? news : cause));
        }
        if (std::exchange(told, news) != news && !news.empty()) log.write(news + '\n');
        const std::uint64_t asked =
            std::max(count_of(field(state, "pollIntervalMs")), count_of(field(state, "pollInterval")));
        co_await time_->sleep(duration(std::clamp<std::uint64_t>(state.is_null() ? 10'000
                                                                 : asked == 0    ? 1000
                                                                                 : asked,
                                                                 100, 30'000)));
    }
}

void server::cancel(json::value task) {
    if (!is_closed_ && (link_ || !settings_.url.empty())) errands_.spawn(send_cancellation(std::move(task)));
}

awaitable<void> server::send_cancellation(json::value task) {
    json::object params;
    params["taskId"] = field(task, "taskId");
    try {
        co_await request("tasks/cancel", std::move(params), std::string(string_of(field(task, "session"))));
    } catch (const error& failure) {
        if (options_.on_problem)
            options_.on_problem(
                fmt::format("the MCP server {} did not cancel a task: {}", settings_.name, failure.what()));
    }
}

void server::on_notification(std::string_view method, const json::value& params) {
    if (method == "notifications/tools/list_changed") {
        is_list_stale_ = true;
        changed_.notify_all();
    }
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
