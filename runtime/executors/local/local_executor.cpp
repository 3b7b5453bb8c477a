#include "runtime/async/semaphore.hpp"
#include "runtime/executors/coroutine/recording_executor.hpp"
#include "runtime/linux/system.hpp"
#include "runtime/policy/shell/script.hpp"
#include "runtime/process/keeper_execution.hpp"
#include "runtime/process/keeper_pool.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>
#include <whilst/process.hpp>
#include <whilst/text.hpp>

#include <algorithm>
#include <array>

namespace whilst {
namespace {

// Nobody is there to page through output or to close an editor. An editor that fails is safer than one that accepts.
// Python would hold its output back, to come out of order with stderr, or never if it is stopped.
constexpr std::array<std::string_view, 11> unattended_settings{
    "PYTHONUNBUFFERED=1",   "PAGER=cat",    "GIT_PAGER=cat", "MANPAGER=cat",     "SYSTEMD_PAGER=cat",
    "GH_PAGER=cat",         "EDITOR=false", "VISUAL=false",  "GIT_EDITOR=false", "GIT_SEQUENCE_EDITOR=false",
    "GIT_MERGE_AUTOEDIT=no"};

// Enough to keep the processors busy. More would only crowd the host off the processors.
constexpr std::size_t most_starting = 16;
// For the keepers that have just been let go to exit.
constexpr duration pause_before_retry{100};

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

/// A launcher, and its keepers that stand by.
struct lane {
    lane(const asio::any_io_executor& executor, const process_options& options, std::span<const std::string> secrets,
         std::shared_ptr<clock> timer)
        : launcher(executor, options.keeper, command_environment(options, secrets), std::move(timer)) {}

    launcher_client launcher;
    keeper_pool standby{launcher};
};

class process_executor : public durable_executor {
public:
    process_executor(const asio::any_io_executor& executor, storage place, process_options options,
                     std::vector<std::string> secrets, std::shared_ptr<clock> timer)
        : executor_(executor),
          place_(std::move(place)),
          options_(std::move(options)),
          secrets_(std::move(secrets)),
          clock_(std::move(timer)),
          plain_(executor, options_, secrets_, clock_),
          confined_(executor, options_, secrets_, clock_) {}

    std::string type() const override { return "process"; }
    bool has_queue() const override { return true; }
    bool can_confine() const override { return true; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& job) override {
        if (job.spec.kind != shell_kind) throw error(errc::invalid_arguments, "a local process must be a shell job");
        if (job.spec.command.find('\0') != std::string::npos) {
            throw error(errc::invalid_arguments, "bash cannot run a command that holds a NUL character");
        }
        auto permit = starts_.request();
        co_await permit.wait();
        try {
            co_return co_await start_keeper(job);
        } catch (const error& failure) {
            // Nothing has run, and what was short may be the processes or descriptors that we have taken ahead.
            if (failure.code() != errc::shell_start_failed || !lane_of(job).standby.dismiss()) throw;
        }
        co_await clock_->sleep(pause_before_retry);
        co_return co_await start_keeper(job);
    }

    awaitable<probe_result> probe(const job_record& job) override {
        probe_result result = probe_by_claim(place_.jobs(), job.id());
        if (result.found != probe_result::state::gone) co_return result;
        // If somebody has deleted the log, its lock cannot be seen.
        if (os::connect_to(keeper::address_of(job.id()))) result.found = probe_result::state::running;
        co_return result;
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& job, bool as_owner) override {
        co_return co_await attach_to_keeper(job.id(), as_owner, clock_);
    }

    void forget(const std::string& job_id) override { tell_keeper_to_forget(job_id); }

    awaitable<void> close() override {
        plain_.standby.dismiss();
        confined_.standby.dismiss();
        co_await plain_.launcher.close(keepers_remain_);
        co_await confined_.launcher.close(keepers_remain_);
    }

private:
    lane& lane_of(const job_record& job) { return job.spec.bash.sandbox ? confined_ : plain_; }

    awaitable<std::unique_ptr<durable_execution>> start_keeper(const job_record& job) {
        lane& from = lane_of(job);
        // Only these can use a shell that was started before they were known.
        auto socket = job.spec.bash.has_usual_streams() && !job.queued ? from.standby.take() : store::descriptor();
        if (!socket) socket = co_await from.launcher.launch();
        auto started = std::make_unique<keeper_execution>(executor_, std::move(socket), clock_);
        started->on_staying = [this] { keepers_remain_ = true; };
        try {
            co_await started->open(start_order(job));
        } catch (const error& failure) {
            if (failure.code() != keeper_lost) throw;
            if (started->has_given_up()) from.launcher.abandon();
            if (may_have_begun(job)) co_return started;
            throw error(errc::shell_start_failed, failure.what());
        }
        if (starts_.size() == 1 && !job.queued && !(job.spec.bash.sandbox && job.spec.bash.input))
            from.standby.refill(setting(job));
        co_return started;
    }

    // A keeper that was lost between taking the job and greeting us has made a job all the same. A foreground command
    // leaves no trace, so it must be assumed to have begun, and is not started again.
    bool may_have_begun(const job_record& job) const {
        const store::job_store jobs = place_.jobs();
        return job.handle.empty() || jobs.is_claimed(job.id()) || jobs.load(job.id());
    }

    keeper::msg::prepare setting(const job_record& job) const {
        const auto& rules = job.spec.bash.sandbox;
        return {place_.workspace, options_.descriptor_limit, rules ? std::optional(*rules) : std::nullopt};
    }

    std::optional<keeper::message> start_order(const job_record& job) const {
        return keeper::msg::start{.setting = setting(job),
                                  .job = job,
                                  .script = shell_syntax::script_for(job.spec.command),
                                  .state_folder = place_.state_folder(),
                                  .max_log_bytes = options_.max_log_bytes,
                                  .stall_after_ms = options_.stall_after.count(),
                                  .secrets = secrets_,
                                  .is_filter = job.spec.bash.input.has_value(),
                                  .payload = job.spec.bash.input.value_or("")};
    }

    asio::any_io_executor executor_;
    storage place_;
    process_options options_;
    std::vector<std::string> secrets_;
    std::shared_ptr<clock> clock_;
    lane plain_;
    /// Confined commands may signal their launcher's other commands, so those must be confined too.
    lane confined_;
    semaphore starts_{executor_, most_starting};
    bool keepers_remain_ = false;
};

}  // namespace

std::shared_ptr<durable_executor> make_process_executor(const asio::any_io_executor& executor, const storage& place,
                                                        process_options options, std::vector<std::string> secrets,
                                                        std::shared_ptr<clock> timer) {
    return std::make_shared<process_executor>(executor, place.resolved(), std::move(options), std::move(secrets),
                                              std::move(timer));
}

}  // namespace whilst
