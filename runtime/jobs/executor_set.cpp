#include "runtime/jobs/executor_set.hpp"

#include "runtime/executors/coroutine/coroutine_executor.hpp"
#include "runtime/executors/coroutine/recording_executor.hpp"
#include "runtime/upgrade/format_1_executor.hpp"

#include <whilst/error.hpp>
#include <whilst/slurm.hpp>

namespace whilst {

executor_set::executor_set(const asio::any_io_executor& executor, const supervisor_options& options)
    : resumable_kinds_(options.resumable_kinds) {
    const auto add = [&](const std::shared_ptr<job_executor>& given) {
        auto durable = std::dynamic_pointer_cast<durable_executor>(given);
        return all_.emplace_back(durable ? durable : make_recording_executor(executor, given, options)).get();
    };
    for (const auto& [name, one] : options.executors) named_[name] = add(one);
    if (options.executor) named_[""] = add(options.executor);
    // Whatever runs new jobs, these find the ones that earlier processes left.
    named_.emplace(
        "", add(make_process_executor(executor, options.storage, options.processes, options.secrets, options.clock)));
    add(make_format_1_executor(options));
    add(make_slurm_executor(executor, options));
    coroutines_ = add(make_coroutine_executor(options));
    agents_ = add(make_recording_executor(executor, make_coroutine_executor(options), options, without_owner::pauses));
}

durable_executor& executor_set::for_spec(const job_spec& spec) const {
    if (spec.work) return *coroutines_;
    if (spec.kind == agent_kind || std::ranges::count(resumable_kinds_, spec.kind) > 0) return *agents_;
    const auto found = named_.find(spec.on);
    if (found != named_.end()) return *found->second;
    std::string known;
    for (const auto& [name, one] : named_) known += (known.empty() ? "" : ", ") + name;
    throw error(errc::invalid_arguments,
                "there is no executor " + spec.on + (known.empty() ? "" : "; choose from " + known));
}

durable_executor* executor_set::of_type(std::string_view type) const {
    const auto found = std::ranges::find(all_, type, &durable_executor::type);
    return found == all_.end() ? nullptr : found->get();
}

awaitable<void> executor_set::close(const problem_handler& on_problem) {
    for (const auto& one : all_) {
        try {
            co_await one->close();
        } catch (const std::exception& failure) {
            on_problem(failure.what());
        }
    }
}

}  // namespace whilst
