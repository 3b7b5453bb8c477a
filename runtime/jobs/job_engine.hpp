#pragma once

#include "runtime/jobs/recovery.hpp"
#include "runtime/jobs/workspace_scope.hpp"

#include <list>

namespace whilst {

/// What all the supervisors of one workspace share in this process: its records, its executors and its keepers.
class job_engine {
public:
    /// `given.storage` is resolved. The caller fills in `executors`.
    job_engine(const asio::any_io_executor& where, supervisor_options given);

    void add_guest(const std::shared_ptr<supervisor_state>& guest);
    /// The supervisors that still exist, newest first.
    std::vector<std::shared_ptr<supervisor_state>> guests() const;

    /// Says that an end which had a `storage_problem` is safe in a conversation.
    void forget_end(const job_record& job) const {
        if (durable_executor* holder = executors.of_type(job.executor)) holder->forget(job.id());
    }

    /// Closes every supervisor, then the executors and the keepers. Call it once.
    awaitable<void> close(close_mode mode);
    bool is_closing() const { return is_closing_; }

    const asio::any_io_executor executor;
    const supervisor_options options;
    const store::job_store store;
    const std::shared_ptr<working_folder> root;
    const std::shared_ptr<keeper_source> keepers;
    executor_registry executors;
    whilst::recovery recovery;
    workspace_scope scope;

private:
    std::list<std::weak_ptr<supervisor_state>> guests_;
    bool is_closing_ = false;
};

}  // namespace whilst
