#include "runtime/process/keeper_source.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/policy/shell/script.hpp"
#include "store/records/job_store.hpp"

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
// One keeper takes the next command whilst the other's shell is loading.
constexpr std::size_t most_standing_by = 2;
// A helper's log is only its stderr, of which its result has the two ends.
constexpr std::uint64_t largest_helper_log = std::uint64_t{1} << 20U;
// Time for the standby keepers to exit, once they have been dismissed.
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

}  // namespace

keeper_source::keeper_source(const asio::any_io_executor& executor, storage place, process_options options,
                             std::vector<std::string> secrets, std::shared_ptr<clock> timer)
    : executor_(executor),
      place_(std::move(place)),
      options_(std::move(options)),
      secrets_(std::move(secrets)),
      clock_(std::move(timer)),
      plain_{{executor, options_.keeper, command_environment(options_, secrets_), clock_}},
      confined_{{executor, options_.keeper, command_environment(options_, secrets_), clock_}},
      starts_(executor, most_starting) {}

store::descriptor keeper_source::lane::take_standby() {
    // Without their launcher, nothing would clear up after these keepers if they were killed.
    if (!standing_by.empty() && !launcher.is_running()) standing_by.clear();
    store::descriptor socket;
    for (; !socket && !standing_by.empty(); standing_by.pop_front()) {
        if (!os::has_hung_up(standing_by.front().get())) socket = std::move(standing_by.front());
    }
    return socket;
}

void keeper_source::lane::refill(const keeper::msg::prepare& setting) {
    while (standing_by.size() < most_standing_by) {
        auto socket = launcher.try_launch();
        if (!socket) return;
        keeper::stream order;
        order.send(socket.get(), setting);
        if (!order.unsent.empty()) return;
        standing_by.push_back(std::move(socket));
    }
}

awaitable<std::unique_ptr<keeper_execution>> keeper_source::start(const job_record& job, std::span<const int> streams) {
    if (job.spec.command.find('\0') != std::string::npos) {
        throw error(errc::invalid_arguments, "bash cannot run a command that holds a NUL character");
    }
    auto permit = starts_.request();
    co_await permit.wait();
    try {
        co_return co_await start_once(job, streams);
    } catch (const error& failure) {
        // Nothing has run, and what was short may be the processes or descriptors that the standby keepers hold.
        if (failure.code() != errc::shell_start_failed || std::exchange(lane_of(job).standing_by, {}).empty()) throw;
    }
    co_await clock_->sleep(pause_before_retry);
    co_return co_await start_once(job, streams);
}

awaitable<std::unique_ptr<keeper_execution>> keeper_source::start_once(const job_record& job,
                                                                       std::span<const int> streams) {
    lane& from = lane_of(job);
    const bool is_command_now = streams.empty() && !job.queued;
    auto socket = is_command_now && keeper::has_plain_streams(job.spec) ? from.take_standby() : store::descriptor();
    if (!socket) socket = co_await from.launcher.launch();
    for (const int stream : streams) {
        keeper::check_start(os::send_with_descriptor(socket.get(), keeper::encode(keeper::msg::descriptor{}), stream),
                            "pass a stream to the keeper");
    }
    auto started = std::make_unique<keeper_execution>(executor_, std::move(socket), clock_);
    started->on_staying = [this] { keepers_remain_ = true; };
    const auto& rules = job.spec.bash.sandbox;
    const keeper::msg::prepare setting{job.spec.folder, options_.descriptor_limit,
                                       rules ? std::optional(*rules) : std::nullopt};
    std::optional<keeper::message> order =
        keeper::msg::start{.setting = setting,
                           .job = job,
                           .limits = job.limits,
                           .script = shell_syntax::script_for(job.spec.command),
                           .state_folder = place_.state_folder(),
                           .max_log_bytes = streams.empty() ? options_.max_log_bytes : largest_helper_log,
                           .stall_after_ms = options_.stall_after.count(),
                           .secrets = secrets_};
    try {
        co_await started->open(std::move(order));
    } catch (const error& failure) {
        if (failure.code() != keeper_lost) throw;
        if (started->has_given_up()) from.launcher.abandon();
        // A keeper that was lost between taking the job and greeting us has made a job all the same. A foreground
        // command leaves no trace, so it must be assumed to have begun, and is not started again.
        if (job.handle.empty() || place_.jobs().is_claimed(job.id()) || place_.jobs().load(job.id())) co_return started;
        throw error(errc::shell_start_failed, failure.what());
    }
    if (is_command_now && starts_.size() == 1) from.refill(setting);
    co_return started;
}

awaitable<void> keeper_source::close() {
    plain_.standing_by.clear();
    confined_.standing_by.clear();
    co_await plain_.launcher.close(keepers_remain_);
    co_await confined_.launcher.close(keepers_remain_);
}

}  // namespace whilst
