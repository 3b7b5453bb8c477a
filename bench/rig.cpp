#include "bench/rig.hpp"

#include "store/base/ids.hpp"

#include <whilst/tools/standard.hpp>

#include <boost/json/serialize.hpp>

#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace whilst::bench {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    return pointers;
}

}  // namespace

std::filesystem::path sites_folder() {
    return std::filesystem::current_path() / ("bench-sites-" + std::to_string(::getpid()));
}

site::site(const std::filesystem::path& parent) : root_(parent / ("whilst-bench-" + store::random_uuid())) {
    create_directories(place().workspace);
}

agent_options site::agent_settings(std::shared_ptr<model> script) const {
    agent_options options{.model = std::move(script), .storage = place()};
    options.policy = [](const action&) { return ruling{permission::allow}; };
    options.limits.max_jobs = 0;
    options.context_tokens = 0;
    options.max_turns = std::numeric_limits<std::size_t>::max();
    tools::add_standard(options);
    return options;
}

std::vector<tool_call> job_calls(std::size_t count, const std::string& command) {
    const json::object arguments{{"command", command}, {"run_in_background", true}};
    return {count, {"", "shell", json::serialize(arguments)}};
}

pid_t spawn(std::vector<std::string> arguments, std::vector<std::string> environment) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    for (const int stream : {0, 1, 2}) ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    pid_t child = 0;
    const int failure = ::posix_spawnp(&child, arguments[0].c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                       environment.empty() ? environ : pointers_to(environment).data());
    ::posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) throw std::system_error(failure, std::generic_category(), "cannot start " + arguments[0]);
    return child;
}

void reap(pid_t child) {
    int status = 0;
    if (::waitpid(child, &status, 0) != child || status != 0) throw std::runtime_error("a child failed");
}

}  // namespace whilst::bench
