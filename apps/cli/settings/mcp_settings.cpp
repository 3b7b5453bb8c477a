#include "apps/cli/settings/mcp_settings.hpp"

#include "apps/cli/settings/settings_node.hpp"

#include <cstdlib>

namespace whilst::cli {
namespace {

/// `${NAME}` and `${NAME:-default}`.
std::string expanded(const settings_node& node) {
    std::string text = node.text();
    for (std::size_t at = 0; (at = text.find("${", at)) != std::string::npos;) {
        const std::size_t end = text.find('}', at);
        if (end == std::string::npos) break;
        const std::string inside = text.substr(at + 2, end - at - 2);
        const std::size_t mark = inside.find(":-");
        const char* set = std::getenv(inside.substr(0, mark).c_str());
        if (set == nullptr && mark == std::string::npos) node.reject(inside + " is not set");
        const std::string value =
            set != nullptr && (*set != '\0' || mark == std::string::npos) ? set : inside.substr(mark + 2);
        text.replace(at, end + 1 - at, value);
        at += value.size();
    }
    return text;
}

void read_server(const settings_node& entry, mcp_server_options& server) {
    const std::string type = entry["type"].text();
    if (!type.empty() && type != "stdio" && type != "http" && type != "streamable-http")
        entry["type"].reject("must be stdio or http");
    if (entry["command"].is_given() == entry["url"].is_given()) entry.reject("needs either a command or a url");
    server.url = expanded(entry["url"]);
    if (server.url.empty()) server.command.push_back(expanded(entry["command"]));
    for (const auto& argument : entry["args"].items()) server.command.push_back(expanded(argument));
    for (const auto& name : entry["env"].keys()) server.environment[name] = expanded(entry["env"][name]);
    for (const auto& name : entry["headers"].keys()) server.headers[name] = expanded(entry["headers"][name]);
    // It is in milliseconds, as in Claude Code.
    if (entry["timeout"].is_given()) server.timeout = std::max(entry["timeout"].seconds() / 1000, duration(1000));
}

}  // namespace

std::vector<mcp_server_options> servers_in(const settings_file& file) {
    const settings_node listed(file, "mcpServers");
    std::vector<mcp_server_options> servers;
    for (const std::string& name : listed.keys()) {
        mcp_server_options server{.name = name};
        try {
            if (listed[name]["disabled"].is(true)) continue;
            read_server(listed[name], server);
        } catch (const error& flaw) {
            server.problem = flaw.what();
        }
        servers.push_back(std::move(server));
    }
    return servers;
}

std::shared_ptr<mcp_client> make_mcp_client(const workspace& home, std::vector<mcp_server_options> servers,
                                            const configuration& settings, problem_handler on_problem) {
    if (servers.empty()) return nullptr;
    mcp_options options{.servers = std::move(servers), .on_problem = std::move(on_problem)};
    if (const auto promote = settings.find({"--promote-after"})) options.promote_after = promote->seconds();
    settings.fill_route(options);
    return std::make_shared<mcp_client>(home, std::move(options));
}

}  // namespace whilst::cli
