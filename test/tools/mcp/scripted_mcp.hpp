#pragma once

#include "store/base/json_fields.hpp"
#include "test/support/http_server.hpp"

#include <whilst/mcp.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <ranges>
#include <set>

namespace whilst::test {

/// The answers of an MCP server. It opens a connection and lists its tools by itself, and leaves the rest to the test.
struct scripted_mcp {
    /// The next request for `method` gets `answer`, which is JSON with a `result` or an `error`.
    void will_answer(const std::string& method, std::string_view answer) {
        script.emplace(method, json::parse(answer).as_object());
    }

    /// Null if the request is left for the test to answer.
    json::value hear(const json::value& message) {
        heard.push_back(message);
        const std::string method(string_of(field(message, "method")));
        if (method.empty() || field(message, "id").is_null() || ignored.contains(method)) return nullptr;
        const auto next = script.lower_bound(method);
        json::object answer =
            next != script.end() && next->first == method ? script.extract(next).mapped() : usual(method);
        if (answer.empty()) return nullptr;
        answer["jsonrpc"] = "2.0";
        answer["id"] = message.at("id");
        return answer;
    }

    std::size_t count(std::string_view method) const {
        return static_cast<std::size_t>(std::ranges::count_if(
            heard, [&](const json::value& one) { return string_of(field(one, "method")) == method; }));
    }

    json::value last(std::string_view method) const {
        for (const json::value& one : heard | std::views::reverse) {
            if (string_of(field(one, "method")) == method) return one;
        }
        throw std::runtime_error("the server has not heard " + std::string(method));
    }

    bool is_modern = false;
    json::value capabilities = json::parse(R"({"tools":{}})");
    json::value tools = json::parse(R"([{"name":"act"}])");
    std::set<std::string> ignored;
    std::vector<json::value> heard;

private:
    json::object usual(const std::string& method) const {
        if (method == "tools/list") return {{"result", {{"tools", tools}}}};
        if (method == "initialize" && is_modern) return {{"error", {{"code", -32022}, {"message", "modern"}}}};
        if (method == "initialize")
            return {{"result", {{"protocolVersion", "2025-11-25"}, {"capabilities", capabilities}}}};
        if (method != "server/discover") return {};
        if (!is_modern) return {{"error", {{"code", -32601}, {"message", "no"}}}};
        return {{"result",
                 {{"supportedVersions", json::array(1, json::value(modern_mcp))}, {"capabilities", capabilities}}}};
    }

    std::multimap<std::string, json::object> script;
};

inline constexpr const char* text_answer = R"({"result":{"content":[{"type":"text","text":"THE-RESULT"}]}})";
inline constexpr const char* task_answer = R"({"result":{"resultType":"task","taskId":"T","status":"working"}})";
inline constexpr const char* task_working = R"({"result":{"taskId":"T","status":"working","statusMessage":"busy"}})";
inline constexpr const char* task_completed =
    R"({"result":{"taskId":"T","status":"completed","result":{"content":[{"type":"text","text":"THE-RESULT"}]}}})";

/// That server on loopback. A request that it does not answer takes the next of `http.responses`, or waits.
struct scripted_http_mcp : scripted_mcp {
    explicit scripted_http_mcp(loop& events) : http(events) {
        http.answer_first = std::bind_front(&scripted_http_mcp::respond, this);
    }

    std::optional<scripted_response> respond(const received_request& request) {
        if (request.line.starts_with("DELETE")) return scripted_response{http_reply(200, "")};
        const json::value message = request.body.empty() ? json::value() : json::parse(request.body);
        const auto given = request.headers.find("mcp-session-id");
        if (given != request.headers.end() && !sessions.contains(given->second))
            return scripted_response{http_reply(status_of_lost_session, "who?")};
        const json::value answer = hear(message);
        std::string headers = "Content-Type: application/json\r\n";
        if (field(message, "method") == "initialize")
            headers += "Mcp-Session-Id: " + *sessions.insert("s" + std::to_string(count("initialize"))).first + "\r\n";
        if (!answer.is_null()) return scripted_response{http_reply(200, json::serialize(answer), headers)};
        const bool wants_answer =
            message.is_null() || (!field(message, "method").is_null() && !field(message, "id").is_null());
        if (!wants_answer) return scripted_response{http_reply(202, "")};
        waiting = request.connection;
        return std::nullopt;
    }

    /// Answers the request that came last of those that wait.
    void answer_now(std::string_view answer) { http.send(waiting, http_reply(200, answer)); }

    http_server http;
    std::set<std::string> sessions;
    int status_of_lost_session = 404;
    std::size_t waiting = 0;  ///< The connection of that request.
};

}  // namespace whilst::test
