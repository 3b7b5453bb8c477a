#include "policy/hooks/hook_runner.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

bool applies_to(const hook& one, hook_event event, const std::string& tool_name) {
    return one.event == event &&
           (one.tools.empty() || tool_name.empty() || std::ranges::count(one.tools, tool_name) > 0);
}

awaitable<void> call_hook(const hook& one, const hook_input& input, hook_output& output) {
    try {
        output = co_await one.run(input);
    } catch (const std::exception& failure) {
        output.block = fmt::format("a hook failed: {}", failure.what());
    }
}

}  // namespace

bool hook_runner::has_any(hook_event event, const std::string& tool_name) const {
    return std::ranges::any_of(hooks_, [&](const hook& one) { return applies_to(one, event, tool_name); });
}

awaitable<hook_output> hook_runner::run_one(const hook& one, const hook_input& input) const {
    hook_output output;
    const auto first = co_await first_of(call_hook(one, input, output), clock_->sleep(one.timeout));
    // Throws if we were cancelled, which must not pass for the hook's own verdict.
    co_await yield();
    if (first == 1) {
        output = {};
        output.block = fmt::format("a hook timed out after {} s", std::chrono::duration<double>(one.timeout).count());
    }
    co_return output;
}

awaitable<hook_output> hook_runner::run(hook_input input) const {
    hook_output merged;
    for (const hook& one : hooks_) {
        if (!applies_to(one, input.event, input.tool_name)) continue;
        hook_output output = co_await run_one(one, input);
        if (output.block) co_return output;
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

awaitable<std::string> hook_runner::screen(hook_input input) const {
    if (!has_any(hook_event::post_tool_use, input.tool_name)) co_return std::move(input.text);
    std::string output = input.text;
    hook_output verdict = co_await run(std::move(input));
    if (verdict.block) co_return text::valid_utf8("Error [hook_blocked]: the output is withheld: " + *verdict.block);
    if (verdict.updated_output) output = std::move(*verdict.updated_output);
    if (!verdict.additional_context.empty()) output += "\n\n" + verdict.additional_context;
    co_return text::valid_utf8(output);
}

}  // namespace whilst
