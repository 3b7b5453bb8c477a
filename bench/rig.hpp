#pragma once

#include <whilst/agent.hpp>
#include <whilst/model.hpp>

#include <boost/asio/io_context.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <sys/types.h>

namespace whilst::bench {

std::filesystem::path sites_folder();

/// A workspace and a state folder under the current folder, so that they are on a real disk. Sites are removed
/// together at the end, because a disk is slow for a while after many deletions.
class site {
public:
    explicit site(const std::filesystem::path& parent = sites_folder());

    std::filesystem::path root() const { return root_; }
    storage place() const { return {root_ / "work", root_ / "state/whilst"}; }
    /// The standard agent, with everything allowed and no limit on jobs, turns or context.
    agent_options agent_settings(std::shared_ptr<model> script) const;

private:
    std::filesystem::path root_;
};

std::vector<tool_call> job_calls(std::size_t count, const std::string& command);

/// Runs the context until `task` is done.
template <typename T>
T run_to_end(asio::io_context& context, awaitable<T> task) {
    std::optional<std::exception_ptr> outcome;
    std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>> result;
    asio::co_spawn(context, std::move(task), [&](const std::exception_ptr& failure, auto&&... value) {
        outcome = failure;
        result.emplace(std::forward<decltype(value)>(value)...);
    });
    for (context.restart(); !outcome;) context.run_one();
    if (*outcome) std::rethrow_exception(*outcome);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// Starts a program with no input or output. An empty `environment` passes ours on.
pid_t spawn(std::vector<std::string> arguments, std::vector<std::string> environment = {});
/// Waits for a child, and throws unless it succeeded.
void reap(pid_t child);

}  // namespace whilst::bench
