#include "calls/pipeline.hpp"

#include "agent/event_text.hpp"
#include "calls/authorise.hpp"
#include "calls/schema.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

// Enough to keep the disk and the processors busy, without a burst of descriptors.
// It is topped up by halves, so that the executor is never left idle and each half shares one sync of the handles.
constexpr std::size_t most_submitted_together = 64;

/// The exception in flight as a call's result. A cancellation of the pipeline itself is not one, and is rethrown.
tool_result result_of_failure(bool cancelled) {
    try {
        throw;
    } catch (const error& failure) {
        if (cancelled) throw boost::system::system_error(asio::error::operation_aborted);
        return {failure.what(), failure.code()};
    } catch (const std::exception& failure) {
        if (cancelled) throw boost::system::system_error(asio::error::operation_aborted);
        return {failure.what(), errc::tool_failed};
    }
}

bool is_cancelled(const asio::cancellation_state& state) {
    return state.cancelled() != asio::cancellation_type::none;
}

}  // namespace

pipeline::pipeline(const agent_services& services) : services_(services) {
    for (const tool& one : services.options.tools) {
        if (!one.run || !tools_.emplace(one.spec.name, &one).second) {
            throw error(errc::invalid_configuration, "the tool " + one.spec.name + " is given twice, or has no `run`");
        }
        specs_.push_back(one.spec);
        if (one.spec.parameters.empty())
            specs_.back().parameters = {{"type", "object"}, {"properties", json::object()}};
    }
    for (const hook& one : services.options.hooks) {
        for (const auto& name : one.tools) {
            if (!tools_.contains(name) && &services.root == &services.history)
                throw error(errc::invalid_configuration, "a hook names an unknown tool, " + name);
        }
    }
}

const tool* pipeline::find_tool(const std::string& name) const {
    const auto found = tools_.find(name);
    return found == tools_.end() ? nullptr : found->second;
}

bool pipeline::has_effects(const tool_call& call) const {
    const tool* called = find_tool(call.name);
    return called != nullptr && (called->effect == effect::writes || called->effect == effect::executes);
}

awaitable<void> pipeline::run_open_calls() {
    // These outlive the coroutine that uses them, so that submissions can be joined however it ends.
    calls_in_flight calls;
    task_group submissions(services_.executor);
    std::exception_ptr failure;
    try {
        co_await run_in_order(calls, submissions);
    } catch (...) {
        failure = std::current_exception();
    }
    if (!failure) co_return;
    co_await ignore_cancellation();
    submissions.cancel();
    co_await submissions.join();
    std::rethrow_exception(failure);
}

awaitable<void> pipeline::run_in_order(calls_in_flight& calls, task_group& submissions) {
    const auto open = services_.history.open_calls();
    std::size_t effects_end = open.size();
    while (effects_end > 0 && !has_effects(open[effects_end - 1].call)) --effects_end;

    co_await services_.job_control.catch_up();
    std::string promoted_handle;
    for (std::size_t i = 0; i < open.size(); ++i) {
        const tool* called = find_tool(open[i].call.name);
        const bool may_submit = called != nullptr && called->only_submits;
        if (!may_submit) {
            co_await submissions.join();
            conclude(calls);
        } else if (i % (most_submitted_together / 2) == 0) {
            co_await submissions.until_at_most(most_submitted_together / 2);
            conclude(calls);
        }
        call_in_flight& call = calls.emplace_back();
        call.open = open[i];
        call.called = called;
        services_.observer.on_tool_call(call.open.call);
        co_await admit(call, i + 1 < effects_end, promoted_handle);
        if (call.result) continue;

        // After a power cut, a call that the log had forgotten could be made again.
        if (called->effect != effect::reads) services_.history.sync();
        if (may_submit && called->only_submits(call.arguments)) {
            submissions.spawn(execute(call));
            continue;
        }
        co_await submissions.join();
        conclude(calls);
        co_await services_.job_control.catch_up();
        co_await execute(call);
        if (call.context->was_promoted() && call.result->started) promoted_handle = call.result->started->handle;
        conclude(calls);
    }
    co_await submissions.join();
    conclude(calls);
}

/// Leaves the call with a result if it is refused.
awaitable<void> pipeline::admit(call_in_flight& call, bool has_dependents, const std::string& promoted_handle) {
    const auto cancellation = co_await asio::this_coro::cancellation_state;
    const std::string& name = call.open.call.name;
    try {
        if (call.called == nullptr)
            throw error(errc::unknown_tool, fmt::format("there is no tool {}", text::head(name, 200)));
        call.context.emplace(services_, *call.called, call.open, has_dependents);
        call.arguments = parse_arguments(call.open.call.arguments);
        validate_arguments(call.arguments, call.called->spec.parameters);
        if (!promoted_handle.empty() && has_effects(call.open.call)) {
            throw error(errc::not_started,
                        fmt::format("an earlier call is still running, as job {}. Make this call again "
                                    "when that ends, or now if it does not depend on it.",
                                    promoted_handle));
        }

        call.hook_context =
            co_await authorise(services_, *call.called, *call.context, call.open.call.id, call.arguments);
    } catch (const std::exception&) {
        call.result = result_of_failure(is_cancelled(cancellation));
    }
}

awaitable<void> pipeline::execute(call_in_flight& call) {
    const auto cancellation = co_await asio::this_coro::cancellation_state;
    tool_result result;
    try {
        result = co_await call.called->run(*call.context, call.arguments);
    } catch (const std::exception&) {
        result = result_of_failure(is_cancelled(cancellation));
    }
    result.content = text::mask(text::valid_utf8(result.content), services_.options.secrets);
    // A placeholder is not the call's output. The hooks get that when the job has some.
    if (!result.started && services_.hooks.has_any(hook_event::post_tool_use)) {
        // Logs are raw, so reading one is one more route from a command to the model.
        if (const tool* writer = writer_of_log_read(call, result)) co_await screen(call, writer->spec.name, result);
        co_await screen(call, call.open.call.name, result);
    }
    call.result = std::move(result);
}

const tool* pipeline::writer_of_log_read(call_in_flight& call, const tool_result& result) const {
    if (call.called->effect != effect::reads || !call.called->subject || !result.error_code.empty()) return nullptr;
    const std::string path = call.called->subject(*call.context, call.arguments);
    const auto& tools = services_.options.tools;
    const auto writer = std::ranges::find(tools, effect::executes, &tool::effect);
    return (path + "/").starts_with(".whilst/") && writer != tools.end() ? &*writer : nullptr;
}

awaitable<void> pipeline::screen(call_in_flight& call, const std::string& as_tool, tool_result& result) {
    hook_input input = services_.hook_input_for(hook_event::post_tool_use);
    input.tool_name = as_tool;
    input.tool_input = call.arguments;
    input.text = result.content;
    const hook_output verdict = co_await services_.hooks.run(std::move(input));
    // A job's end that the model can no longer read here is left for its event to tell.
    if (verdict.block) {
        result = {text::valid_utf8("the call ran, but its output is withheld: " + *verdict.block), errc::hook_blocked};
    } else if (verdict.updated_output) {
        result.content = text::valid_utf8(*verdict.updated_output);
        boost::system::error_code not_json;
        result.is_json = result.is_json && json::parse(result.content, not_json).is_object();
        if (!result.is_json) result.delivers.clear();
    }
    if (!call.hook_context.empty() && !verdict.additional_context.empty()) call.hook_context += '\n';
    call.hook_context += verdict.additional_context;
}

/// Puts the results that are ready, up to the first that is not, into the history.
void pipeline::conclude(calls_in_flight& calls) {
    std::vector<history_entry> entries;
    while (entries.size() < calls.size() && calls[entries.size()].result) {
        entries.push_back(entry_for(calls[entries.size()]));
    }
    if (entries.empty()) return;
    const std::size_t first = services_.history.messages().size();
    services_.history.append(std::move(entries));
    for (std::size_t i = first; i < services_.history.messages().size(); ++i) {
        services_.observer.on_tool_result(calls.front().open.call, *services_.history.messages()[i]);
        calls.pop_front();
    }
}

history_entry pipeline::entry_for(call_in_flight& call) const {
    tool_result& result = call.result.value();
    const bool is_error = !result.error_code.empty();
    std::string text = is_error ? fmt::format("Error [{}]: {}", result.error_code, result.content) : result.content;
    if (!call.hook_context.empty()) {
        json::object reply = result.is_json ? parse_arguments(text) : json::object();
        reply["hook_context"] = text::valid_utf8(text::head(call.hook_context, text::result_limit));
        text = result.is_json ? json::serialize(reply) : text + "\n\n" + call.hook_context;
    }
    if (!result.is_json && text.size() > text::result_limit) {
        text = text::keep_ends(text, text::result_limit, services_.save_text(call.open.job_id, text));
    }
    return {
        .message = {.role = role::tool, .text = std::move(text), .call_id = call.open.call.id, .is_error = is_error},
        .delivers = std::move(result.delivers),
        .started = std::move(result.started)};
}

awaitable<void> pipeline::repair_open_calls() {
    for (const open_call& open : services_.history.open_calls()) {
        std::optional<job_record> job;
        try {
            job = co_await services_.job_control.recover(open.job_id);
        } catch (const error& failure) {
            // Calling it interrupted whilst the disk merely hides its job would lose that job's end.
            if (failure.code() == errc::storage_error) throw;
            services_.observer.on_notice(failure.what());
        }
        calls_in_flight one(1);
        one.front().open = open;
        one.front().result =
            job ? tool_result{.content = placeholder_text(*job), .started = job, .is_json = true}
                : tool_result{
                      "the agent was stopped before this call had its result. It is not running now, and may "
                      "have done all, part or none of its work.",
                      errc::interrupted};
        conclude(one);
    }
}

}  // namespace whilst
