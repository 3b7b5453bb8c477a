#pragma once

#include "runtime/jobs/job_runner.hpp"

#include <deque>
#include <unordered_map>

namespace whilst {

/// The jobs that a supervisor is following, and the last few of its own to end.
class job_registry {
public:
    using entry = std::shared_ptr<job_runner>;

    void add(const entry& job) {
        table_of(*job)[job->record().id()] = job;
        if (job->is_ours()) by_work_[work_key(job->record())].push_back(job.get());
    }

    void remove(const job_runner& job) {
        constexpr std::size_t most_recent = 128;
        if (job.is_ours() && job.record().end) recent_.push_back(job.record());
        if (recent_.size() > most_recent) recent_.pop_front();
        if (const auto same = by_work_.find(work_key(job.record())); same != by_work_.end()) {
            if (const auto position = std::ranges::find(same->second, &job); position != same->second.end())
                same->second.erase(position);
            if (same->second.empty()) by_work_.erase(same);
        }
        table_of(job).erase(job.record().id());
    }

    /// The handle of our earliest job that does the same work for the same conversation, unless that is `job`.
    std::string same_as(const job_record& job) const {
        const auto same = by_work_.find(work_key(job));
        if (same == by_work_.end() || same->second.front()->record().id() == job.id()) return {};
        return same->second.front()->record().handle;
    }

    bool is_empty() const { return ours_.empty(); }
    /// How many of our own have yet to finish.
    std::size_t size() const { return ours_.size(); }
    bool is_ours(const std::string& id) const { return ours_.contains(id); }

    /// Null if the job is not being followed.
    entry live(const std::string& id) const {
        for (const table* one : {&ours_, &visited_}) {
            if (const auto found = one->find(id); found != one->end()) return found->second;
        }
        return nullptr;
    }

    /// A recent end is known even if the disk would not take it.
    std::optional<job_record> find(const std::string& id) const {
        if (const entry job = live(id); job && !job->record().handle.empty()) return job->record();
        const auto ended = std::ranges::find(recent_, id, &job_record::id);
        return ended == recent_.end() ? std::nullopt : std::optional(*ended);
    }

    /// In the order in which to stop them, so that none starts or is skipped because another has been stopped.
    std::vector<entry> list_latest_first(bool visited_too) const {
        std::vector<entry> all = list(visited_too);
        std::ranges::sort(all, std::greater{}, [](const entry& job) {
            const job_record& record = job->record();
            return std::tuple<bool, std::size_t, const std::string&>(record.queued, record.handle.size(),
                                                                     record.handle);
        });
        return all;
    }

    /// A copy, which stays valid whilst jobs come and go.
    std::vector<entry> list(bool visited_too) const {
        std::vector<entry> all;
        for (const auto& [id, job] : ours_) all.push_back(job);
        if (!visited_too) return all;
        for (const auto& [id, job] : visited_) all.push_back(job);
        return all;
    }

private:
    using table = std::unordered_map<std::string, entry>;

    table& table_of(const job_runner& job) { return job.is_ours() ? ours_ : visited_; }

    /// The key must last as long as the job, so it leaves out the kind, which `resume_as` changes.
    static std::string work_key(const job_record& job) {
        return job.spec.conversation_id + '\0' + job.spec.tool_name + '\0' + job.spec.on + '\0' + job.spec.command;
    }

    std::unordered_map<std::string, std::vector<const job_runner*>> by_work_;
    table ours_;
    table visited_;  ///< A job that is visited and then adopted is in both.
    std::deque<job_record> recent_;
};

}  // namespace whilst
