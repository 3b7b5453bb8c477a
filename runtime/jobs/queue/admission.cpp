#include "runtime/jobs/queue/admission.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <algorithm>
#include <set>

#include <fcntl.h>

namespace whilst {
namespace {

// A waiter that has gone stays in a beacon's backlog, so a slot's is kept short. Past it, waiters look now and then.
constexpr int most_dependents = 4096;
constexpr int most_slot_watchers = 512;
constexpr std::size_t most_slots_watched = 256;
constexpr duration longest_blind_wait = std::chrono::seconds(1);
constexpr std::uint64_t bytes_per_line = std::uint64_t{1} << 32U;

std::string beacon_address(const std::string& id) {
    return "whilst/" + id + "/end";
}

std::string scope_of(const store::job_store& jobs, const job_spec& job) {
    return store::derived_uuid(jobs.records_folder().native() + job.conversation_id);
}

std::string address_in(const std::string& scope, std::string_view kind, std::uint64_t number) {
    return "whilst/" + scope + '/' + std::string(kind) + '/' + std::to_string(number);
}

/// Whether a dependency has failed a queued job that nobody is there to skip, such as a paused subagent.
bool is_bound_to_be_skipped(const store::job_store& jobs, const job_record& job) {
    std::set<std::string> seen;
    for (std::vector<std::string> ids = job.queued ? job.spec.after : std::vector<std::string>(); !ids.empty();) {
        const std::string id = std::move(ids.back());
        ids.pop_back();
        const auto earlier = seen.insert(id).second ? jobs.load(id) : std::nullopt;
        if (earlier && earlier->end && earlier->status() != job_status::completed) return true;
        if (earlier && earlier->queued) ids.insert(ids.end(), earlier->spec.after.begin(), earlier->spec.after.end());
    }
    return false;
}

}  // namespace

store::descriptor watch_job(const std::string& id) {
    return os::connect_to(beacon_address(id));
}

bool has_free_slot(const store::job_store& jobs, const job_spec& job, queue_limits limits) {
    const std::string scope = scope_of(jobs, job);
    for (std::size_t slot = 0; slot < limits.max_jobs; ++slot) {
        if (!os::connect_to(address_in(scope, "slot", slot)) && errno == ECONNREFUSED) return true;
    }
    return limits.max_jobs == 0;
}

admission::admission(store::job_store jobs, const job_record& job)
    : jobs_(std::move(jobs)),
      limits_(job.limits),
      number_(store::parse_handle(job.handle).value_or(0) % bytes_per_line),
      scope_(scope_of(jobs_, job.spec)),
      first_byte_(std::stoull(scope_.substr(0, 7), nullptr, 16) * 2 * bytes_per_line),
      beacon_(os::listen_on(beacon_address(job.id()), most_dependents)) {
    for (const std::string& id : job.spec.after) unmet_[id];
}

admission::state admission::advance() {
    signal_ = {};
    watched_.clear();
    is_blind_ = false;
    if (are_dependencies_met() && take_slot()) {
        // The lock goes first, or the next in line would wake to find it still there.
        locks_ = {};
        line_beacon_ = {};
        return state::admitted;
    }
    if (!skip_reason_.empty()) return state::skipped;

    std::vector<int> sockets;
    sockets.reserve(unmet_.size() + watched_.size());
    for (const auto& [id, beacon] : unmet_) sockets.push_back(beacon.get());
    for (const auto& one : watched_) sockets.push_back(one.get());
    std::erase(sockets, -1);
    signal_ = os::watch_hang_ups(sockets);
    const duration last = retry_after_.value_or(duration{});
    retry_after_.reset();
    if (is_blind_ || !signal_) retry_after_ = std::clamp(2 * last, duration(1), longest_blind_wait);
    return state::waiting;
}

bool admission::are_dependencies_met() {
    for (auto one = unmet_.begin(); one != unmet_.end() && skip_reason_.empty();) {
        one = is_met(one->first, one->second) ? unmet_.erase(one) : std::next(one);
    }
    return unmet_.empty();
}

bool admission::is_met(const std::string& id, store::descriptor& beacon) {
    if (beacon && !os::has_hung_up(beacon.get())) return false;
    // In this order: a runner that lets go between the steps has written its end.
    beacon = watch_job(id);
    std::optional<job_record> job;
    bool is_claimed = true;
    try {
        is_claimed = beacon || jobs_.is_claimed(id);
        job = jobs_.load(id);
    } catch (const error& failure) {
        if (!is_claimed && failure.code() != errc::storage_error) skip_reason_ = failure.what();
        is_blind_ = true;
        return false;
    }
    const auto skip = [&](std::string_view fate) {
        const std::string name = job->spec.name.empty() ? "" : " (" + job->spec.name + ")";
        skip_reason_ = "it waited for " + job->handle + name + ", which ended as " + std::string(fate);
    };
    if (job && job->status() == job_status::completed && (job->ready || !job->spec.service)) return true;
    if (job && job->end) {
        skip(job->status() == job_status::completed ? "completed, but was never ready" : to_string(job->status()));
    } else if (!is_claimed && !job) {
        skip_reason_ = "it waited for the job " + id + ", whose record has gone";
    } else if (!is_claimed && job->lives_by_claim) {
        skip("interrupted");
    } else if (!is_claimed && is_bound_to_be_skipped(jobs_, *job)) {
        skip("skipped");
    } else if (job && job->ready) {
        return true;
    }
    is_blind_ = is_blind_ || !beacon;
    return false;
}

bool admission::take_slot() {
    if (limits_.max_jobs == 0 || slot_) return true;
    if (const auto ahead = job_ahead()) {
        join_line();
        watch(address_in(scope_, "line", *ahead));
        return false;
    }
    for (std::size_t tried = 0; tried < limits_.max_jobs; ++tried) {
        slot_ = os::listen_on(address_in(scope_, "slot", (number_ + tried) % limits_.max_jobs), most_slot_watchers);
        if (slot_) return true;
        if (errno != EADDRINUSE)
            throw error(errc::shell_start_failed, "cannot take a slot: " + std::generic_category().message(errno));
    }
    join_line();
    for (std::size_t slot = 0; slot < std::min(limits_.max_jobs, most_slots_watched); ++slot)
        watch(address_in(scope_, "slot", slot));
    is_blind_ = is_blind_ || limits_.max_jobs > most_slots_watched;
    return false;
}

// Any earlier job will do, but a near one spares a wake-up for each of those between.
std::optional<std::uint64_t> admission::job_ahead() {
    if (!locks_) locks_ = os::open_without_links(jobs_.records_folder().parent_path() / "queue.lock", O_RDWR);
    for (std::uint64_t span = 1; locks_ && number_ > 0; span *= 8) {
        const std::uint64_t reach = std::min(span, number_);
        if (const auto byte = os::locked_byte(locks_.get(), first_byte_ + number_ - reach, reach))
            return *byte - first_byte_;
        if (reach == number_) break;
    }
    return std::nullopt;
}

void admission::join_line() {
    if (line_beacon_) return;
    open_locks();
    line_beacon_ = os::listen_on(address_in(scope_, "line", number_), most_dependents);
    os::lock_byte(locks_.get(), first_byte_ + number_);
}

bool admission::enter(bool may_wait) {
    const state first = advance();
    if (first != state::admitted && !may_wait) throw error(errc::background_capacity, "there is no free slot");
    if (first == state::waiting) join_queue();
    return first == state::admitted;
}

void admission::join_queue() {
    open_locks();
    for (std::size_t tried = 0; tried < limits_.max_queued; ++tried) {
        if (os::lock_byte(locks_.get(), first_byte_ + bytes_per_line + (number_ + tried) % limits_.max_queued)) return;
    }
    const std::string cause =
        limits_.max_queued > 0 ? std::to_string(limits_.max_queued) + " jobs are queued, which is the limit"
        : unmet_.empty()       ? std::to_string(limits_.max_jobs) + " jobs are running, which is the limit"
                               : "it would have to wait, and no job may be queued";
    throw error(errc::background_capacity, cause + ". Wait for one to end, or cancel one.");
}

void admission::watch(const std::string& address) {
    is_blind_ = !watched_.emplace_back(os::connect_to(address)) || is_blind_;
}

void admission::open_locks() {
    const auto name = jobs_.records_folder().parent_path() / "queue.lock";
    if (!locks_) locks_ = os::open_without_links(name, O_RDWR | O_CREAT, 0600);
    if (!locks_)
        throw error(errc::storage_error,
                    "cannot open " + name.native() + ": " + std::generic_category().message(errno));
}

job_end admission::skipped_end() const {
    return {.status = job_status::skipped, .content = skip_reason_ + ", so it was not run\n"};
}

}  // namespace whilst
