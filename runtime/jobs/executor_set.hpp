#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

inline supervisor_options with_resolved_storage(supervisor_options options) {
    options.storage = options.storage.resolved();
    return options;
}

/// A supervisor's executors, each of them durable: one that keeps no records is wrapped by one that does.
class executor_set {
public:
    /// `options.storage` is resolved, and `options` must outlive this.
    executor_set(const asio::any_io_executor& executor, const supervisor_options& options);

    /// The one that `spec` names. Throws `invalid_arguments`.
    durable_executor& for_spec(const job_spec& spec) const;
    /// One that can find the work of a record with this `executor`. Null if there is none.
    durable_executor* of_type(std::string_view type) const;

    awaitable<void> close(const problem_handler& on_problem);

private:
    std::vector<std::shared_ptr<durable_executor>> all_;
    std::map<std::string, durable_executor*, std::less<>> named_;
    durable_executor* coroutines_ = nullptr;
    durable_executor* agents_ = nullptr;
    std::vector<std::string> resumable_kinds_;
};

}  // namespace whilst
