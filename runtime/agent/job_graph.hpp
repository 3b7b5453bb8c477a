#pragma once

#include <whilst/job.hpp>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace whilst {

/// Which of a conversation's jobs wait for which, as far as that bears on when the model is woken.
class job_graph {
public:
    void add(const job_record& job) {
        for (const std::string& id : job.spec.after) {
            dependents_[id].insert(job.id());
            awaited_.insert(id);
        }
    }

    /// The jobs that waited for it, and have yet to end.
    std::unordered_set<std::string> remove(const job_record& job) {
        for (const std::string& id : job.spec.after) {
            const auto found = dependents_.find(id);
            if (found != dependents_.end() && found->second.erase(job.id()) > 0 && found->second.empty())
                dependents_.erase(found);
        }
        auto node = dependents_.extract(job.id());
        return node ? std::move(node.mapped()) : std::unordered_set<std::string>();
    }

    /// Whether the model can do without hearing at once that this job has succeeded.
    bool is_unremarkable(const job_record& job) const {
        return job.spec.wake ? job.spec.wake == wake_on::failure : awaited_.contains(job.id());
    }

    /// Whether the model has asked to hear of this job's end although others follow it.
    bool wakes_midway(const job_record& job) const {
        return job.spec.wake == wake_on::end && awaited_.contains(job.id());
    }

    /// The jobs that wait for one of `roots`, directly or through others.
    std::unordered_set<std::string> behind(const std::unordered_set<std::string>& roots) const {
        std::unordered_set<std::string> found;
        for (std::vector<std::string> ids(roots.begin(), roots.end()); !ids.empty();) {
            const auto waiting = dependents_.find(ids.back());
            ids.pop_back();
            if (waiting == dependents_.end()) continue;
            std::ranges::copy_if(waiting->second, std::back_inserter(ids),
                                 [&found](const std::string& id) { return found.insert(id).second; });
        }
        return found;
    }

    void forget(const std::string& id) { awaited_.erase(id); }

private:
    std::unordered_map<std::string, std::unordered_set<std::string>> dependents_;
    std::unordered_set<std::string> awaited_;
};

}  // namespace whilst
