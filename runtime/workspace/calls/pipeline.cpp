#include "runtime/workspace/calls/pipeline.hpp"

#include "runtime/workspace/calls/schema/arguments.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/trim.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

tool_result result_of_failure(const std::exception& failure) {
    const auto* known = dynamic_cast<const error*>(&failure);
    return {failure.what(), known != nullptr ? known->code() : errc::tool_failed};
}

}  // namespace

pipeline::pipeline(workspace& shared, caller& by, const tool_snapshot& tools, open_call call)
    : shared_(shared), caller_(by), open_(std::move(call)), called_(tools.find(open_.call.name)) {
    for (const auto& one : tools.all()) {
        const bool writes_logs = one->effect == effect::executes && one->subject_kind != subject_kind::keystrokes;
        if (writes_logs) shared_.log_writers.insert(one->spec.name);
    }
}

hook_input pipeline::hook_input_for(hook_event event, const std::string& tool_name) const {
    hook_input input = shared_.hook_input_for(event, caller_.root_history().id());
    input.tool_name = tool_name;
    input.tool_input = arguments_;
    input.call_id = open_.call.id;
    return input;
}

awaitable<void> pipeline::admit(job_names& names, bool has_dependents, std::optional<tool_result> barrier) {
    std::optional<tool_result> refusal;
    try {
        co_await check(names, has_dependents, barrier);
    } catch (const std::exception& failure) {
        refusal = result_of_failure(failure);
    }
    // A cancellation is not a result.
    co_await throw_if_cancelled();
    result_ = std::move(refusal);
    if (const std::string name = job_name_in(called_, open_.call); is_job_name(name))
        names.foresee(name, result_ ? "" : open_.job_id);
}

awaitable<void> pipeline::check(const job_names& names, bool has_dependents,
                                const std::optional<tool_result>& barrier) {
    if (called_ == nullptr)
        throw error(errc::unknown_tool, fmt::format("there is no tool {}", text::head(open_.call.name, 200)));
    arguments_ = parse_arguments(open_.call.arguments);
    validate_arguments(arguments_, called_->spec.parameters);
    if (called_->redirect) {
        redirected_ = called_->redirect(arguments_);
        called_ = redirected_.get();
        validate_arguments(arguments_, called_->spec.parameters);
    }
    const std::string& name = called_->spec.name;
    context_.emplace(shared_, caller_, *called_, open_, has_dependents, std::bind_front(&pipeline::filter_line, this));
    if (shared_.hooks.stop_reason()) throw error(errc::not_started, "a hook has stopped the run");
    if (barrier) throw error(barrier->error_code, barrier->content);

    hook_output hooks;
    if (shared_.hooks.has_any(hook_event::pre_tool_use, name)) {
        hooks = co_await shared_.hooks.run(hook_input_for(hook_event::pre_tool_use, name));
    }
    if (hooks.updated_input && !hooks.block) {
        arguments_ = std::move(*hooks.updated_input);
        validate_arguments(arguments_, called_->spec.parameters);
    }
    if (called_->schedules_jobs) names.resolve_dependencies(arguments_);
    if (called_->subject) subject_ = called_->subject(*context_, arguments_);
    approval_request request{.action = {name, called_->effect, subject_, called_->subject_kind},
                             .call_id = open_.call.id,
                             .agent_id = caller_.own_history().id(),
                             .asker = caller_.name()};
    if (called_->sandboxing && shared_.permissions.sandbox()) {
        request.action.sandboxing = co_await called_->sandboxing(*context_, arguments_);
        shared_.explain_obstacle();
    }
    const std::function<std::string()> preview = [&] {
        return called_->preview ? called_->preview(*context_, arguments_) : subject_;
    };
    const confined how =
        co_await shared_.permissions.authorise(std::move(request), hooks, preview, caller_.root_history());
    context_->confine(how);
    const bool may_change_files =
        called_->effect == effect::writes || (called_->effect == effect::executes && how != confined::to_look);
    if (may_change_files && shared_.checkpoints)
        co_await shared_.checkpoints->before_change(shared_.jobs, shared_.on_problem());
    hook_context_ = std::move(hooks.additional_context);
}

awaitable<void> pipeline::execute() {
    tool_result result;
    bool has_thrown = false;
    try {
        if (shared_.reports_changes && called_->effect == effect::writes && called_->preview)
            change_ = text::mask(called_->preview(*context_, arguments_), shared_.secrets);
        co_await isolated(assign(result, called_->run(*context_, arguments_)));
    } catch (const std::exception& failure) {
        result = result_of_failure(failure);
        has_thrown = true;
    }
    if (!result.error_code.empty()) change_.clear();
    if (has_thrown) co_await throw_if_cancelled();
    if (result.error_code == errc::sandbox_unavailable && shared_.permissions.sandbox()) {
        shared_.permissions.sandbox()->give_up(boost::trim_copy(result.content.substr(result.content.find(": ") + 1)));
        result.content += ". Make the call again, and the user will be asked.";
    }
    result.content = text::mask(text::spelled_utf8(result.content), shared_.secrets);
    // A placeholder is not the call's output. The hooks get that when the job has some.
    bool is_altered = false;
    if (!result.started && shared_.hooks.has_any(hook_event::post_tool_use)) {
        const std::string unfiltered = result.content;
        co_await filter_result(result);
        is_altered = result.content != unfiltered;
    }
    if (is_altered) result.pictures.clear();
    if (result.on_unaltered && !is_altered) result.on_unaltered();
    result_ = std::move(result);
}

awaitable<void> pipeline::filter_result(tool_result& result) {
    // Logs are raw, so reading one is one more route from a command to the model.
    if (has_read_a_log(result)) {
        for (const std::string& writer : shared_.log_writers) co_await filter_as(writer, result);
    }
    co_await filter_as(called_->spec.name, result);
}

awaitable<std::string> pipeline::filter_line(std::string line) {
    // The hooks will add their context when they see the whole result.
    std::string context_so_far = hook_context_;
    tool_result filtered{std::move(line)};
    co_await filter_result(filtered);
    hook_context_ = std::move(context_so_far);
    if (!filtered.error_code.empty()) throw error(filtered.error_code, filtered.content);
    co_return std::move(filtered.content);
}

bool pipeline::has_read_a_log(const tool_result& result) const {
    if (called_->effect != effect::reads || !result.error_code.empty()) return false;
    const std::string path = shared_.place.workspace / subject_ / "";
    return path.starts_with((shared_.place.jobs().logs_folder() / "").native());
}

awaitable<void> pipeline::filter_as(const std::string& tool_name, tool_result& result) {
    hook_input input = hook_input_for(hook_event::post_tool_use, tool_name);
    input.text = result.content;
    const hook_output verdict = co_await shared_.hooks.run(std::move(input));
    // A job's end that the model can no longer read here is left for its event to tell.
    if (verdict.block) {
        result = {text::valid_utf8("the call ran, but its output is withheld: " + *verdict.block), errc::hook_blocked};
    } else if (verdict.updated_output) {
        result.content = text::valid_utf8(*verdict.updated_output);
        boost::system::error_code not_json;
        result.is_json = result.is_json && json::parse(result.content, not_json).is_object();
        if (!result.is_json) result.delivers.clear();
    }
    if (!hook_context_.empty() && !verdict.additional_context.empty()) hook_context_ += '\n';
    hook_context_ += verdict.additional_context;
}

std::string pipeline::promoted_handle() const {
    return context_ && context_->was_promoted() && result_ && result_->started ? result_->started->handle : "";
}

history_entry pipeline::to_entry() const {
    const tool_result& result = result_.value();
    const bool is_error = !result.error_code.empty();
    std::string text = is_error ? fmt::format("Error [{}]: {}", result.error_code, result.content) : result.content;
    if (text.empty()) text = "[It succeeded, with no output.]";
    if (!hook_context_.empty()) {
        json::object reply = result.is_json ? parse_arguments(text) : json::object();
        reply["hook_context"] = text::valid_utf8(text::head(hook_context_, text::result_limit));
        text = result.is_json ? json::serialize(reply) : text + "\n\n" + hook_context_;
    }
    if (!result.is_json && !result.is_whole && text.size() > text::result_limit) {
        text = text::keep_ends(text, text::result_limit, shared_.save_text(open_.job_id, text));
    }
    return {.message = {.role = role::tool,
                        .text = std::move(text),
                        .call_id = open_.call.id,
                        .is_error = is_error,
                        .pictures = result.pictures},
            .ends = result.delivers,
            .started = result.started,
            .unbinds = result.started ? "" : job_name_in(called_, open_.call)};
}

}  // namespace whilst
