#include "runtime/jobs/executor_registry.hpp"

#include <whilst/error.hpp>

namespace whilst {

durable_executor& executor_registry::for_spec(const job_spec& spec) const {
    if (spec.work) return spec.work->is_resumable ? *for_resumable_work : *for_work;
    const auto found = named.find(spec.on);
    if (found != named.end()) return *found->second;
    std::string known;
    for (const auto& [name, one] : named) known += (known.empty() ? "" : ", ") + name;
    throw error(errc::invalid_arguments,
                "there is no executor " + spec.on + (known.empty() ? "" : "; choose from " + known));
}

durable_executor* executor_registry::of_type(std::string_view type) const {
    const auto found = std::ranges::find(all, type, &durable_executor::type);
    return found == all.end() ? nullptr : found->get();
}

}  // namespace whilst
