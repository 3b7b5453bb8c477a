#include "async/semaphore.hpp"
#include "executors/process/burst.hpp"
#include "executors/process/keeper_execution.hpp"
#include "executors/process/keeper_pool.hpp"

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
constexpr std::size_t most_starting = 16;
// Fewer than this load too quickly for a hold to be worth it.
constexpr std::size_t smallest_burst = 9;

// For the keepers and short commands that have just been let go to exit.
constexpr duration pause_before_retry{100};

// Held commands all load together, which a tight deadline would feel.
bool can_wait(const job_record& job) {
    constexpr duration tight = std::chrono::seconds(10);
    return !job.handle.empty() && job.spec.timeout.value_or(tight) >= tight;
}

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
          keepers_(executor, options_.keeper, command_environment(options_, secrets_), order("prepare")) {}

    bool is_durable() const override { return true; }

    awaitable<std::unique_ptr<execution>> start(const job_record& job) override {
        if (job.spec.command.find('\0') != std::string::npos) {
            throw error(errc::invalid_arguments, "bash cannot run a command that holds a NUL character");
        }
        if (job.handle.empty()) co_await burst_.catch_up();
        if (starts_.size() == 0) burst_.end();
        auto turn = starts_.join();
        if (starts_.size() >= smallest_burst) burst_.begin();
        co_await turn.come();
        try {
            co_return co_await start_keeper(job);
        } catch (const error& failure) {
            // Nothing has run, and what was short may be the processes or descriptors that we have taken ahead.
            if (failure.code() != errc::shell_start_failed || !(keepers_.dismiss_idle() || burst_.is_behind())) throw;
        }
        co_await burst_.catch_up();
        const auto timer = real_clock();
        co_await timer->sleep(pause_before_retry);
        co_return co_await start_keeper(job);
    }

    awaitable<void> catch_up() override { return burst_.catch_up(); }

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

    awaitable<void> close() override { return keepers_.close(keepers_remain_); }

private:
    awaitable<std::unique_ptr<execution>> start_keeper(const job_record& job) {
        // Only these can use a shell that was started before they were known.
        const bool is_plain = !job.spec.interactive && !job.spec.input;
        auto socket = is_plain ? keepers_.take_idle() : store::descriptor();
        const duration hold = is_plain && !socket && can_wait(job) ? burst_.hold() : duration{};
        if (!socket) socket = co_await keepers_.launch();
        auto started = connection(std::move(socket));
        co_await started->open(start_order(job, hold));

        if (hold > duration{}) started->count_as_held(burst_);
        if (starts_.size() == 1) {
            burst_.end();
            keepers_.stand_by();
        }
        co_return started;
    }

    json::object order(std::string_view type) const {
        return {{"type", type},
                {"workspace", workspace_.native()},
                {"descriptor_limit", store::or_null(options_.descriptor_limit)}};
    }

    std::string start_order(const job_record& job, duration hold) const {
        json::object fields = order("start");
        fields["job"] = to_json(job);
        fields["is_filter"] = job.spec.input.has_value();
        fields["state_folder"] = state_folder_.native();
        fields["max_log_bytes"] = options_.max_log_bytes;
        fields["stall_after_ms"] = options_.stall_after.count();
        fields["secrets"] = json::array(secrets_.begin(), secrets_.end());
        fields["in_burst"] = starts_.waiting() > 0;
        fields["hold_ms"] = hold.count();
        return keeper::encode(fields, job.spec.input.value_or(""));
    }

    std::unique_ptr<keeper_execution> connection(store::descriptor socket) {
        keeper_execution::callbacks tell{[this] { keepers_remain_ = true; },
                                         [this](store::descriptor idle) { take_back(std::move(idle)); }};
        return std::make_unique<keeper_execution>(executor_, std::move(socket), std::move(tell));
    }

    void take_back(store::descriptor idle) {
        // The jobs are proving short: the sooner they run, the sooner their keepers can take others.
        burst_.stop_holding();
        keepers_.put_back(std::move(idle), starts_.waiting());
        if (starts_.size() == 0) keepers_.stand_by();
    }

    asio::any_io_executor executor_;
    std::filesystem::path workspace_;
    std::filesystem::path state_folder_;
    process_options options_;
    std::vector<std::string> secrets_;
    keeper_pool keepers_;
    burst burst_{executor_};
    turnstile starts_{executor_, most_starting};
    bool keepers_remain_ = false;
};

}  // namespace

std::shared_ptr<job_executor> make_process_executor(const asio::any_io_executor& executor, const storage& place,
                                                    process_options options, std::vector<std::string> secrets) {
    return std::make_shared<process_executor>(executor, place.resolved(), std::move(options), std::move(secrets));
}

}  // namespace whilst
