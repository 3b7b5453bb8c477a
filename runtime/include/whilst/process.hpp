#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>
#include <whilst/storage.hpp>

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whilst {

struct process_options {
    /// The most output kept on disk for one command: its start and its end.
    std::uint64_t max_log_bytes = std::uint64_t{64} << 20;
    /// How long output may end in a question before that is reported. Silence is reported after four times as long.
    duration stall_after = std::chrono::seconds(45);
    /// Commands inherit the host's environment, less these variables and any that holds a secret.
    std::vector<std::string> hidden_variables = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
                                                 "DEEPSEEK_API_KEY"};
    /// The limit on open descriptors that commands get, for a host that has raised its own.
    std::optional<std::uint64_t> descriptor_limit{};
    /// A keeper program to run in place of the one inside the library, where running from memory is forbidden.
    std::filesystem::path keeper{};

    bool operator==(const process_options&) const = default;
};

/// A program that whilst or its host runs for its own ends, such as a hook, git or an MCP server. It is no job: it has
/// no record and takes no slot, and its output is not meant for a model.
struct helper_spec {
    std::string script{};                                       ///< For bash.
    std::string input{};                                        ///< All of its stdin.
    std::optional<duration> timeout = std::chrono::minutes(2);  ///< Empty is no limit.
    std::shared_ptr<const sandbox_rules> sandbox{};             ///< From `confinement::rules_for`.
    /// To converse with it: descriptors for its stdin and stdout, in place of `input` and `helper_result::output`.
    /// They stay the caller's, and must be open until the run is over.
    std::optional<std::array<int, 2>> streams{};
    /// Whether what it has detached may run on after it, as a hook's notifier should.
    bool keeps_leftovers = true;
};

struct helper_result {
    job_status status = job_status::completed;  ///< Or `failed`, `timed_out` or `interrupted`.
    std::optional<int> exit_code{};
    std::optional<int> signal{};
    std::string output{};  ///< Its stdout, as it was written. Past 4 MiB, the pipe is closed.
    std::string errors{};  ///< Its stderr, as plain text with the secrets masked, or the two ends of that.

    bool succeeded() const { return status == job_status::completed; }
    /// Such as `exit code 2` or `timed_out`.
    std::string ending() const;
};

class keeper_source;
class working_folder;

/// Runs helper processes in a working folder. Each has a keeper, so it has no model key and none of the host's
/// descriptors, and all that it starts stops with it or with the host. Copies share their launcher.
class processes {
public:
    /// For a host with no `workspace`, which must close it.
    processes(const asio::any_io_executor& executor, const storage& place, process_options options = {},
              std::vector<std::string> secrets = {}, std::shared_ptr<clock> timer = real_clock());
    processes(asio::any_io_executor executor, std::shared_ptr<keeper_source> keepers,
              std::shared_ptr<working_folder> folder);

    const asio::any_io_executor& get_executor() const noexcept { return executor_; }

    /// Gives a `helper_result` once the process has ended. Cancelling stops it, and waits until it is gone.
    /// Fails with `shell_start_failed` or `sandbox_unavailable`.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_run(helper_spec spec, Token&& token = {}) const {
        return detail::launch(executor_, run(*this, std::move(spec)), std::forward<Token>(token));
    }

    /// Call this when no run is in flight. It waits for the launcher to exit, and cannot be cancelled.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_close(Token&& token = {}) const {
        return detail::launch(executor_, close(*this), std::forward<Token>(token), detail::cancellable::no);
    }

private:
    static awaitable<helper_result> run(processes self, helper_spec spec);
    static awaitable<void> close(processes self);

    asio::any_io_executor executor_;
    std::shared_ptr<keeper_source> keepers_;
    std::shared_ptr<working_folder> folder_;
};

}  // namespace whilst
