#include "runtime/agent/delivery.hpp"

#include "runtime/agent/event_text.hpp"
#include "runtime/jobs/recovery.hpp"
#include "store/base/ids.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr std::size_t batch_budget = 200'000;
// What an event takes with its output cut to the least.
constexpr std::size_t shortest_event = 1000;
constexpr std::size_t events_between_yields = 32;

const job_record* job_of(const runtime_event& event) {
    if (const auto* ended = std::get_if<job_ended>(&event.what)) return &ended->job;
    if (const auto* news = std::get_if<job_news>(&event.what)) return &news->job;
    return nullptr;
}

const job_record* service_that_matched(const runtime_event& event) {
    const auto* news = std::get_if<job_news>(&event.what);
    const bool is_match = news != nullptr && news->job.spec.service && news->notice.what == job_notice::kind::matched;
    return is_match ? &news->job : nullptr;
}

std::string raw_output(const runtime_event& event) {
    if (const auto* ended = std::get_if<job_ended>(&event.what)) return ended->job.end.value().content;
    return std::get<job_news>(event.what).notice.text;
}

std::string notice_event_id(const job_record& job, const job_notice& notice) {
    const int number = notice.what == job_notice::kind::silent ? 0 : notice.number;
    return store::derived_uuid(fmt::format("{}/{}/{}", job.id(), static_cast<int>(notice.what), number));
}

}  // namespace

delivery::delivery(guest& owner)
    : owner_(owner),
      history_(owner.past()),
      watcher_(*owner.options().observer),
      queue_(owner.jobs().get_executor()),
      noticed_(owner.jobs().get_executor()) {}

awaitable<void> delivery::adopt_jobs() {
    auto jobs = history_.undelivered_jobs();
    std::erase_if(jobs, [this](const job_record& job) { return queue_.has(job.event_id()); });
    for (const job_record& job : jobs) expect(job);
    catching_up_ = true;
    if (!jobs.empty()) co_await owner_.jobs().async_adopt(std::move(jobs));
    catching_up_ = false;
}

/// A service with nothing to announce holds no run open.
void delivery::expect(const job_record& job) {
    graph_.add(job);
    if (!job.spec.service || !job.spec.bash.notify_on.empty()) pending_.insert(job.id());
}

void delivery::on_start(const job_record& job) {
    expect(job);
    watcher_.on_job_started(job);
}

void delivery::on_end(const job_record& job) {
    stalled_services_.erase(job.id());
    pending_.erase(job.id());
    silent_.erase(job.id());
    expect_consequences(job);
    unreachable_.erase(job.id());
    if (!job.end.value().storage_problem.empty()) unstored_.push_back(job);
    const bool is_part_of_a_stop = job.spec.service || history_.is_stopped();
    const bool stopped_with_its_run = catching_up_ && is_part_of_a_stop && job.status() == job_status::cancelled;
    queue_.push({job.event_id(), job_ended{job}, stopped_with_its_run});
    watcher_.on_job_ended(job);
}

// A failure and the skips that follow from it come from different processes, in any order.
void delivery::expect_consequences(const job_record& ended) {
    ending_.erase(ended.id());
    const auto dependents = graph_.remove(ended);
    noticed_.notify_all();
    if (ended.status() == job_status::completed) return;
    try {
        for (const std::string& id : dependents) {
            if (const auto job = owner_.jobs().find(id); job && job->status() == job_status::queued) ending_.insert(id);
        }
        for (const std::string& id : ended.spec.after) {
            if (ended.status() != job_status::skipped || !pending_.contains(id)) continue;
            if (probe_by_claim(owner_.shared().engine->store, id).found != probe_result::state::running)
                ending_.insert(id);
        }
    } catch (const error&) {
        // If a record cannot be read, the skipped jobs are delivered in later batches.
    }
}

void delivery::on_notice(const job_record& job, const job_notice& notice) {
    noticed_.notify_all();
    if (notice.what == job_notice::kind::started) {
        watcher_.on_job_dequeued(job);
    } else if (notice.what == job_notice::kind::active) {
        silent_.erase(job.id());
        // Told now, a question that has been answered would invite a second answer.
        queue_.remove_if([&](const runtime_event& event) {
            const auto* news = std::get_if<job_news>(&event.what);
            return news != nullptr && news->job.id() == job.id() &&
                   (news->notice.what == job_notice::kind::prompt || news->notice.what == job_notice::kind::silent);
        });
    } else if (notice.what == job_notice::kind::silent) {
        silent_.insert_or_assign(job.id(), job_news{job, notice});
        wake();
    } else if (notice.what == job_notice::kind::left_alone) {
        pending_.erase(job.id());
        watcher_.on_notice(fmt::format("{} is left as it is: {}", job.handle, notice.text));
        wake();
    } else if (notice.what == job_notice::kind::unreachable) {
        unreachable_.insert_or_assign(job.id(), fmt::format("cannot tell how {} stands: {}", job.handle, notice.text));
        wake();
    } else if (notice.what == job_notice::kind::reached) {
        unreachable_.erase(job.id());
    } else {
        push_news(job, notice);
    }
}

void delivery::push_news(const job_record& job, const job_notice& notice) {
    const bool is_match = notice.what == job_notice::kind::matched;
    if (job.spec.service && pending_.erase(job.id()) > 0 && !is_match) stalled_services_.insert(job.id());
    if (is_match) stalled_services_.erase(job.id());
    if (is_match) queue_.remove(notice_event_id(job, {job_notice::kind::not_ready}));
    queue_.push({notice_event_id(job, notice), job_news{job, notice, stalled_services_.contains(job.id())}});
}

void delivery::post(inbox_item event) {
    queue_.push({std::move(event.id), host_event{std::move(event.kind), std::move(event.fields)}, event.quiet});
    noticed_.notify_all();
}

std::size_t delivery::posted_count() const {
    const auto is_posted = [](const event_queue::event_ptr& one) { return job_of(*one) == nullptr; };
    return static_cast<std::size_t>(std::ranges::count_if(queue_.events(), is_posted));
}

std::size_t delivery::pending_jobs() const {
    std::size_t count = pending_.size();
    for (const std::string& id : graph_.behind(stalled_services_)) count -= pending_.count(id);
    return count;
}

void delivery::drop_delivered() {
    queue_.remove_if([this](const runtime_event& event) {
        // News of a running job is out of date once the model knows how it ended.
        const auto* news = std::get_if<job_news>(&event.what);
        return history_.has_delivered(event.id) || (news != nullptr && history_.has_delivered(news->job.event_id()));
    });
}

bool delivery::has_news() {
    drop_delivered();
    const bool has_pending = pending_jobs() > 0;
    return !std::ranges::all_of(queue_.events(), [&](const auto& event) { return can_wait(*event, has_pending); });
}

bool delivery::can_wait(const runtime_event& event, bool has_pending) const {
    const job_record* job = job_of(event);
    if (event.quiet || job == nullptr || !has_pending) return event.quiet;
    const bool is_ready = service_that_matched(event) != nullptr && job->spec.bash.notify_limit == 1;
    return (is_ready || job->status() == job_status::completed) && graph_.is_unremarkable(*job);
}

// Whilst hooks run, more events may arrive, which wait for the next batch, and a stall may go out of date.
awaitable<std::vector<delivery::filtered_event>> delivery::filter_batch(std::size_t most) {
    std::vector<filtered_event> batch;
    for (const auto& event : queue_.events()) batch.push_back({event});
    // A skip may arrive before the end that caused it, which has an earlier handle.
    std::ranges::stable_sort(batch, {}, [](const filtered_event& one) {
        const job_record* job = job_of(*one.event);
        return job != nullptr && job->status() == job_status::skipped ? store::parse_handle(job->handle) : std::nullopt;
    });
    batch.resize(std::min(batch.size(), most));
    for (filtered_event& one : batch) {
        const job_record* job = job_of(*one.event);
        if (job != nullptr) one.output = co_await owner_.filter_output(*job, raw_output(*one.event));
    }
    std::erase_if(batch, [this](const filtered_event& one) { return !queue_.has(one.event->id); });
    co_return batch;
}

awaitable<bool> delivery::deliver(std::size_t room) {
    constexpr duration consequences_patience = std::chrono::seconds(2);
    if (!ending_.empty())
        co_await first_of(noticed_.until([this] { return ending_.empty(); }),
                          owner_.options().clock->sleep(consequences_patience));
    ending_.clear();
    drop_delivered();
    const auto batch = co_await filter_batch(std::max<std::size_t>(room / shortest_event, 1));
    if (batch.empty()) co_return false;
    std::vector<std::size_t> sizes;
    sizes.reserve(batch.size());
    for (const filtered_event& one : batch) sizes.push_back(std::min(one.output.size(), text::result_limit));
    const auto shares = text::share_budget(sizes, batch_budget);

    json::array delivered;
    // In pieces, each of which leaves the queue as the history takes it, so that the loop can run between them.
    for (std::size_t first = 0; first < batch.size(); first += events_between_yields) {
        if (first > 0) co_await yield();
        const std::size_t last = std::min(first + events_between_yields, batch.size());
        std::vector<history_entry> entries;
        for (std::size_t i = first; i < last; ++i) {
            const runtime_event& event = *batch[i].event;
            const job_record* job = job_of(event);
            auto fields = job == nullptr
                              ? event_fields(event, {}, {})
                              : event_fields(event, text::keep_ends(batch[i].output, shares[i], job->output_file()),
                                             history_.stale_files(*job));
            if (const std::string rerun = job == nullptr ? "" : history_.superseded_by(*job); !rerun.empty())
                fields["superseded_by"] = rerun;
            history_entry& entry = entries.emplace_back();
            entry.message.text = event_text(fields, i, batch.size(), owner_.options().event_format);
            entry.origin = origin::event;
            if (std::holds_alternative<job_ended>(event.what)) {
                entry.ends.push_back(*job);
                graph_.forget(job->id());
            } else {
                entry.delivers.push_back(event.id);
            }
            delivered.push_back(std::move(fields));
        }
        history_.append(std::move(entries));
        for (std::size_t i = first; i < last; ++i) queue_.remove(batch[i].event->id);
    }
    watcher_.on_events(delivered);
    co_return std::ranges::any_of(batch, [](const filtered_event& one) { return !one.event->quiet; });
}

void delivery::acknowledge_unstored() {
    for (const job_record& job : std::exchange(unstored_, {})) {
        if (history_.has_delivered(job.event_id())) owner_.shared().engine->forget_end(job);
    }
}

void delivery::throw_if_all_unreachable() {
    // Waiting could last for ever and a guess could be wrong. A later run loses nothing.
    const auto hidden =
        std::ranges::count_if(unreachable_, [this](const auto& one) { return pending_.contains(one.first); });
    if (hidden > 0 && static_cast<std::size_t>(hidden) >= pending_jobs()) {
        throw error(errc::storage_error, std::exchange(unreachable_, {}).begin()->second);
    }
}

awaitable<void> delivery::sleep() {
    mention_silence([this](const std::string& id) { return pending_.contains(id); });
    return queue_.sleep();
}

void delivery::mention_silence(const std::function<bool(const std::string&)>& is_awaited) {
    std::erase_if(silent_, [&](const auto& entry) {
        if (!is_awaited(entry.first)) return false;
        push_news(entry.second.job, entry.second.notice);
        return true;
    });
}

awaitable<void> delivery::until_attention_needed(std::span<const std::string> job_ids) {
    const auto is_watched = [&](const std::string& id) { return std::ranges::count(job_ids, id) > 0; };
    const auto needs_attention = [&](const event_queue::event_ptr& event) {
        const auto* news = std::get_if<job_news>(&event->what);
        return news != nullptr && is_watched(news->job.id()) && news->notice.what != job_notice::kind::matched;
    };
    for (;;) {
        mention_silence(is_watched);
        drop_delivered();
        if (std::ranges::any_of(queue_.events(), needs_attention)) co_return;
        co_await noticed_.wait();
    }
}

awaitable<void> delivery::until_ready(const job_record& service) {
    const auto is_its_line = [&](const event_queue::event_ptr& event) {
        const job_record* job = service_that_matched(*event);
        return job != nullptr && job->id() == service.id();
    };
    const auto has_matched_for_good = [&] {
        return service.spec.bash.notify_limit == 1 && !pending_.contains(service.id()) &&
               !stalled_services_.contains(service.id());
    };
    for (drop_delivered(); !has_matched_for_good() && std::ranges::none_of(queue_.events(), is_its_line);
         drop_delivered())
        co_await noticed_.wait();
}

awaitable<void> delivery::until_other_news(std::span<const std::string> job_ids) {
    const auto is_other_news = [&](const event_queue::event_ptr& event) {
        if (can_wait(*event, true)) return false;
        // A model that needs a service to be ready waits for it by name, which `until_ready` answers.
        if (const job_record* service = service_that_matched(*event))
            return service->spec.bash.notify_limit > 1 && std::ranges::count(job_ids, service->id()) == 0;
        const auto* ended = std::get_if<job_ended>(&event->what);
        return ended == nullptr || ended->job.spec.service || graph_.wakes_midway(ended->job);
    };
    for (;;) {
        // A watched job may be queued behind any other, so every silence counts, as in `sleep`.
        mention_silence([this](const std::string& id) { return pending_.contains(id); });
        drop_delivered();
        if (std::ranges::any_of(queue_.events(), is_other_news)) co_return;
        co_await noticed_.wait();
    }
}

bool delivery::awaits_any(std::span<const std::string> job_ids) const {
    const auto held_up = graph_.behind(stalled_services_);
    return std::ranges::any_of(job_ids, [&](const std::string& id) {
        return pending_.contains(id) && !unreachable_.contains(id) && std::ranges::count(held_up, id) == 0;
    });
}

awaitable<void> delivery::until_none_awaited(std::span<const std::string> job_ids) {
    while (awaits_any(job_ids)) co_await noticed_.wait();
}

}  // namespace whilst
