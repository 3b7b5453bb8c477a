#include "async/turnstile.hpp"
#include "process/keeper_execution.hpp"
#include "process/launcher_client.hpp"

#include <whilst/process_executor.hpp>
#include <whilst/text.hpp>

#include <algorithm>
#include <array>

namespace whilst {
namespace {

// Nobody is there to page through output or to close an editor. An editor that fails is safer than one that accepts.
constexpr std::array<std::string_view, 10> unattended_settings{
    "PAGER=cat",    "GIT_PAGER=cat", "MANPAGER=cat",     "SYSTEMD_PAGER=cat",         "GH_PAGER=cat",
    "EDITOR=false", "VISUAL=false",  "GIT_EDITOR=false", "GIT_SEQUENCE_EDITOR=false", "GIT_MERGE_AUTOEDIT=no"};

// Enough to overlap their waits for the disk. More would only crowd the host off the processors.
constexpr std::size_t most_starting = 8;

std::string_view variable_name(std::string_view variable) {
    return variable.substr(0, variable.find('='));
}

std::vector<std::string> command_environment(const process_options& options, std::span<const std::string> secrets) {
    std::vector<std::string> kept(unattended_settings.begin(), unattended_settings.end());
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string variable = *entry;
        const auto name = variable_name(variable);
        const bool hidden = std::ranges::count(options.hidden_variables, name) > 0 ||
                            std::ranges::count(unattended_settings, name, variable_name) > 0 ||
                            text::mask(variable, secrets) != variable;
        if (!hidden) kept.push_back(variable);
    }
    return kept;
}

/// Empty if the job has no keeper that can be reached.
store::descriptor connect_to_keeper(const std::string& job_id) {
    const keeper::address place(job_id);
    store::descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket || ::connect(socket.get(), place.get(), place.size) < 0 || !keeper::is_same_user(socket.get()))
        return {};
    return socket;
}

class process_executor : public job_executor {
public:
    process_executor(const asio::any_io_executor& executor, const storage& place, process_options options,
                     std::vector<std::string> secrets)
        : executor_(executor),
          workspace_(place.workspace),
          state_folder_(place.state_folder()),
          options_(std::move(options)),
          secrets_(std::move(secrets)),
          launcher_(executor, options_.keeper, command_environment(options_, secrets_)) {}

    bool is_durable() const override { return true; }

    awaitable<std::unique_ptr<execution>> start(const job_record& job) override {
        if (job.spec.command.find('\0') != std::string::npos) {
            throw error("invalid_arguments", "bash cannot run a command that holds a NUL character");
        }
        const json::object order{{"type", "start"},
                                 {"job", to_json(job)},
                                 {"is_filter", job.spec.input.has_value()},
                                 {"workspace", workspace_.native()},
                                 {"state_folder", state_folder_.native()},
                                 {"max_log_bytes", options_.max_log_bytes},
                                 {"stall_after_ms", options_.stall_after.count()},
                                 {"descriptor_limit", store::or_null(options_.descriptor_limit)},
                                 {"secrets", json::array(secrets_.begin(), secrets_.end())}};
        std::string opening = keeper::encode(order, job.spec.input.value_or(""));
        auto turn = starts_.join();
        co_await turn.come();
        auto socket = co_await launcher_.launch();
        auto started = connection(std::move(socket));
        co_await started->open(std::move(opening));
        co_return started;
    }

    awaitable<std::unique_ptr<execution>> attach(const job_record& job, bool as_owner) override {
        auto socket = connect_to_keeper(job.id());
        if (!socket) co_return nullptr;
        std::string opening = as_owner ? keeper::encode({{"type", "own"}}) : "";
        auto found = connection(std::move(socket));
        try {
            co_await found->open(std::move(opening));
        } catch (const error&) {
            co_return nullptr;
        }
        co_return found;
    }

    void forget(const std::string& job_id) override {
        if (const auto socket = connect_to_keeper(job_id)) {
            keeper::stream{.unsent = keeper::encode({{"type", "forget"}})}.flush(socket.get());
        }
    }

    awaitable<void> close() override { return launcher_.close(keepers_remain_); }

private:
    std::unique_ptr<keeper_execution> connection(store::descriptor socket) {
        return std::make_unique<keeper_execution>(executor_, std::move(socket), [this] { keepers_remain_ = true; });
    }

    asio::any_io_executor executor_;
    std::filesystem::path workspace_;
    std::filesystem::path state_folder_;
    process_options options_;
    std::vector<std::string> secrets_;
    launcher_client launcher_;
    turnstile starts_{executor_, most_starting};
    bool keepers_remain_ = false;
};

}  // namespace

std::shared_ptr<job_executor> make_process_executor(const asio::any_io_executor& executor, const storage& place,
                                                    process_options options, std::vector<std::string> secrets) {
    return std::make_shared<process_executor>(executor, place.resolved(), std::move(options), std::move(secrets));
}

}  // namespace whilst
