#include "agent/delivery.hpp"

#include "agent/event_text.hpp"

#include <whilst/store/ids.hpp>
#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr std::size_t batch_budget = 200'000;
// What an event takes with its output cut to the least.
constexpr std::size_t shortest_event = 1000;
constexpr std::size_t most_host_events = 1024;
constexpr std::size_t events_between_yields = 32;

const job_record* job_of(const runtime_event& event) {
    if (const auto* ended = std::get_if<job_ended>(&event.what)) return &ended->job;
    if (const auto* news = std::get_if<job_news>(&event.what)) return &news->job;
    return nullptr;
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

void delivery::expect(const job_record& job) {
    if (!job.spec.service || !job.spec.notify_on.empty()) pending_.insert(job.id());
}

void delivery::on_end(const job_record& job) {
    pending_.erase(job.id());
    silent_.erase(job.id());
    unreadable_.erase(job.id());
    if (catching_up || !job.end.value().storage_problem.empty()) unstored_.emplace(job.event_id(), job.id());
    const bool stopped_with_its_run = catching_up && job.spec.service && job.status() == job_status::cancelled;
    inbox_.push({job.event_id(), job_ended{job}, stopped_with_its_run});
    services_.observer.on_job_ended(job);
}

void delivery::on_notice(const job_record& job, const job_notice& notice) {
    noticed_.notify_all();
    if (notice.what == job_notice::kind::active) {
        silent_.erase(job.id());
        // Told now, a question that has been answered would invite a second answer.
        for (const auto& event : inbox_.events()) {
            const auto* news = std::get_if<job_news>(&event.what);
            const bool is_stall = news != nullptr && news->notice.what != job_notice::kind::matched;
            if (is_stall && news->job.id() == job.id()) outdated_.insert(event.id);
        }
    } else if (notice.what == job_notice::kind::silent) {
        silent_.insert_or_assign(job.id(), job_news{job, notice});
        wake();
    } else if (notice.what == job_notice::kind::left_alone) {
        pending_.erase(job.id());
        wake();
    } else if (notice.what == job_notice::kind::unreadable) {
        unreadable_.insert_or_assign(job.id(), fmt::format("cannot tell how {} stands: {}", job.handle, notice.text));
        wake();
    } else {
        push_news(job, notice);
    }
}

void delivery::push_news(const job_record& job, const job_notice& notice) {
    if (job.spec.service) pending_.erase(job.id());
    inbox_.push({notice_event_id(job, notice), job_news{job, notice}});
}

void delivery::post(host_event event) {
    if (event.kind.empty() || event.kind == "background_job" || event.kind.starts_with("job_")) {
        throw error(errc::invalid_arguments, "an event needs a kind, and one that is not a job's");
    }
    if (json::serialize(event.fields).size() > text::result_limit) {
        throw error(errc::invalid_arguments, fmt::format("an event's fields may take {} bytes", text::result_limit));
    }
    const auto is_posted = [](const runtime_event& one) { return job_of(one) == nullptr; };
    if (static_cast<std::size_t>(std::ranges::count_if(inbox_.events(), is_posted)) >= most_host_events) {
        throw error(errc::inbox_full, fmt::format("{} events are already waiting", most_host_events));
    }
    std::string id = event.id.empty() ? store::random_uuid() : text::valid_utf8(event.id);
    const bool quiet = event.quiet;
    inbox_.push({std::move(id), std::move(event), quiet});
}

void delivery::drop_delivered() {
    inbox_.discard_if([this](const runtime_event& event) {
        // News of a running job is out of date once the model knows how it ended.
        const auto* news = std::get_if<job_news>(&event.what);
        return outdated_.contains(event.id) || services_.history.has_delivered(event.id) ||
               (news != nullptr && services_.history.has_delivered(news->job.event_id()));
    });
    outdated_.clear();
}

bool delivery::has_news() {
    drop_delivered();
    return !std::ranges::all_of(inbox_.events(), &runtime_event::quiet);
}

awaitable<bool> delivery::deliver(std::size_t room) {
    drop_delivered();
    // More may arrive whilst hooks run. They join the end of the queue, and the next batch.
    const std::size_t total = std::min(inbox_.events().size(), std::max<std::size_t>(room / shortest_event, 1));
    if (total == 0) co_return false;

    std::vector<std::string> outputs(total);
    std::vector<std::size_t> sizes(total);
    for (std::size_t i = 0; i < total; ++i) {
        const runtime_event& event = inbox_.events()[i];
        if ((i + 1) % (8 * events_between_yields) == 0) co_await yield();
        if (const job_record* job = job_of(event)) outputs[i] = co_await services_.screen(*job, raw_output(event));
        sizes[i] = std::min(outputs[i].size(), text::result_limit);
    }

    const auto shares = text::share_budget(sizes, batch_budget);
    json::array delivered;
    // In pieces, each of which leaves the queue as the history takes it, so that the loop can run between them.
    for (std::size_t first = 0; first < total; first += events_between_yields) {
        if (first > 0) co_await yield();
        std::vector<history_entry> entries(std::min(events_between_yields, total - first));
        for (std::size_t i = 0; i < entries.size(); ++i) {
            const runtime_event& event = inbox_.events()[i];
            const job_record* job = job_of(event);
            auto fields =
                job == nullptr
                    ? event_fields(event, {}, {})
                    : event_fields(event, text::keep_ends(outputs[first + i], shares[first + i], job->output_file()),
                                   services_.history.stale_files(*job));
            entries[i].message.text = event_text(fields, first + i, total, services_.options.event_format);
            entries[i].origin = origin::event;
            entries[i].delivers = {event.id};
            delivered.push_back(std::move(fields));
        }
        const std::size_t count = entries.size();
        services_.history.append(std::move(entries));
        inbox_.pop(count);
    }
    services_.observer.on_events(delivered);
    co_return true;
}

void delivery::release_unstored() {
    for (const auto& [event_id, job_id] : std::exchange(unstored_, {})) {
        if (services_.history.has_delivered(event_id)) services_.job_control.forget(job_id);
    }
}

awaitable<void> delivery::sleep() {
    // Waiting could last for ever and a guess could be wrong. A later run loses nothing.
    if (!pending_.empty() &&
        std::ranges::all_of(pending_, [this](const auto& id) { return unreadable_.contains(id); })) {
        throw error(errc::storage_error, std::exchange(unreadable_, {}).begin()->second);
    }
    mention_silence([this](const std::string& id) { return pending_.contains(id); });
    return inbox_.sleep();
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
    const auto needs_attention = [&](const runtime_event& event) {
        const auto* news = std::get_if<job_news>(&event.what);
        return news != nullptr && is_watched(news->job.id()) &&
               (news->job.spec.service || news->notice.what != job_notice::kind::matched);
    };
    for (;;) {
        mention_silence(is_watched);
        drop_delivered();
        if (std::ranges::any_of(inbox_.events(), needs_attention)) co_return;
        co_await noticed_.wait();
    }
}

}  // namespace whilst
