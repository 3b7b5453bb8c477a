#include "runtime/policy/hooks/hook_runner.hpp"

#include "runtime/policy/rules/tool_matching.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

bool applies_to(const hook& one, const hook_input& input, decltype(covers_tool) covers) {
    const auto is_for_tool = [&](const std::string& entry) { return covers(entry, input.tool_name, input.remote); };
    return one.event == input.event &&
           (one.tools.empty() || input.tool_name.empty() || std::ranges::any_of(one.tools, is_for_tool));
}

awaitable<void> call_hook(const hook& one, const hook_input& input, hook_output& output) {
    try {
        output = co_await one.run(input);
    } catch (const std::exception& failure) {
        output.block = fmt::format("a hook failed: {}", failure.what());
    }
}

}  // namespace

awaitable<hook_output> hook_runner::run_one(const hook& one, const hook_input& input) const {
    hook_output output;
    const auto first = co_await first_of(call_hook(one, input, output), clock_->sleep(one.timeout));
    // A cancellation must not pass for the hook's own verdict.
    co_await throw_if_cancelled();
    if (first == 1) {
        output = {};
        output.block = fmt::format("a hook timed out after {} s", std::chrono::duration<double>(one.timeout).count());
    }
    co_return output;
}

awaitable<hook_output> hook_runner::run(hook_input input, const problem_handler& on_notice) const {
    hook_output merged;
    for (const hook& one : hooks_) {
        if (!applies_to(one, input, may_cover_tool)) continue;
        hook_output output = co_await run_one(one, input);
        // A hook that may have been meant for another tool can guard this one, but not allow it.
        if (output.decision && output.decision->permission == permission::allow && !applies_to(one, input, covers_tool))
            output.decision.reset();
        if (output.stops_run) {
            merged.stops_run = true;
            merged.notice = output.notice;
        } else if (!output.notice.empty()) {
            on_notice(output.notice);
        }
        if (output.block) {
            output.stops_run = merged.stops_run;
            output.notice = merged.notice;
            co_return output;
        }
        if (output.updated_input) merged.updated_input = input.tool_input = *output.updated_input;
        if (output.updated_output) merged.updated_output = input.text = *output.updated_output;
        if (output.decision && (!merged.decision || output.decision->permission > merged.decision->permission)) {
            merged.decision = output.decision;
        }
        if (!output.additional_context.empty()) {
            merged.additional_context += (merged.additional_context.empty() ? "" : "\n") + output.additional_context;
        }
    }
    co_return merged;
}

}  // namespace whilst
