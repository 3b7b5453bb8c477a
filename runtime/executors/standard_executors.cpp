#include "runtime/executors/standard_executors.hpp"

#include "runtime/executors/coroutine/executors.hpp"
#include "runtime/executors/local/local_executor.hpp"
#include "runtime/jobs/supervisor_state.hpp"
#include "runtime/upgrade/format_1_executor.hpp"

#include <whilst/slurm.hpp>

namespace whilst {

std::shared_ptr<job_engine> make_job_engine(const asio::any_io_executor& executor, supervisor_options options) {
    options.storage = options.storage.resolved();
    auto engine = std::make_shared<job_engine>(executor, std::move(options));
    const supervisor_options& settings = engine->options;
    executor_registry& registry = engine->executors;
    const auto add = [&](const std::shared_ptr<job_executor>& given) {
        auto durable = std::dynamic_pointer_cast<durable_executor>(given);
        if (!durable) durable = make_recording_executor(executor, given, settings);
        durable->open({executor, engine->keepers, engine->root});
        return registry.all.emplace_back(std::move(durable)).get();
    };
    for (const auto& [name, one] : settings.executors) registry.named[name] = add(one);
    if (settings.executor) registry.named[""] = add(settings.executor);
    // Whatever runs new jobs, these find the ones that earlier processes left.
    registry.named.emplace("", add(make_local_executor(engine->keepers)));
    add(make_format_1_executor(settings));
    add(make_slurm_executor(executor, settings));
    registry.for_work = add(make_coroutine_executor(settings));
    registry.for_resumable_work =
        add(make_recording_executor(executor, make_coroutine_executor(settings), settings, without_owner::pauses));
    return engine;
}

supervisor::supervisor(const asio::any_io_executor& executor, supervisor_options options)
    : supervisor(supervisor_state::make_owner(make_job_engine(executor, std::move(options)))) {}

}  // namespace whilst
