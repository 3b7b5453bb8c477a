#include "runtime/workspace/calls/pipeline.hpp"

#include "runtime/workspace/calls/schema/arguments.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/paths.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {
namespace {

tool_result result_of_failure(const std::exception& failure) {
    return {failure.what(), code_of(failure, to_string(errc::tool_failed))};
}

tool_result withheld(std::string_view reason) {
    return {text::valid_utf8(fmt::format("the call ran, but its output is withheld: {}", reason)),
            to_string(errc::hook_blocked)};
}

}  // namespace

pipeline::pipeline(guest& by, const tool_set& tools, open_call call)
    : guest_(by), open_(std::move(call)), called_(tools.find(open_.call.name)) {
    try {
        parse();
    } catch (const std::exception&) {
        flaw_ = std::current_exception();
    }
    job_name_ = job_name_in(called_, open_.call);
    if (called_ != nullptr) open_.call.display = called_->display;
}

void pipeline::parse() {
    if (called_ == nullptr)
        throw error(errc::unknown_tool, fmt::format("there is no tool {}", text::head(open_.call.name, 200)));
    arguments_ = parse_arguments(open_.call.arguments);
    validate_arguments(arguments_, called_->spec.parameters);
    if (called_->redirect) {
        redirected_ = called_->redirect(arguments_);
        called_ = redirected_.get();
        validate_arguments(arguments_, called_->spec.parameters);
    }
}

bool pipeline::waits_for_handle() const {
    const auto* after = arguments_.if_contains("after");
    const auto is_handle = [](const json::value& one) { return !is_job_name(string_of(one)); };
    return after != nullptr && std::ranges::any_of(items_of(*after), is_handle);
}

bool pipeline::reads_names() const {
    if (flaw_ || called_->jobs.part == job_traits::role::none) return false;
    const auto is_name = [](const json::value& one) { return is_job_name(string_of(one)); };
    return std::ranges::any_of(std::array{"after", "job_ids", "job_id"}, [&](const char* key) {
        const auto* given = arguments_.if_contains(key);
        return given != nullptr && (is_name(*given) || std::ranges::any_of(items_of(*given), is_name));
    });
}

hook_input pipeline::hook_input_for(hook_event event) const {
    return {.event = event,
            .tool_name = called_->spec.name,
            .tool_input = arguments_,
            .call_id = open_.call.id,
            .remote = called_->remote};
}

awaitable<void> pipeline::admit(reply_scope& names, bool has_dependents, std::string running_handle) {
    std::optional<tool_result> refusal;
    try {
        co_await check(names, has_dependents, running_handle);
    } catch (const std::exception& failure) {
        refusal = result_of_failure(failure);
    }
    // A cancellation is not a result.
    co_await throw_if_cancelled();
    result_ = std::move(refusal);
    if (!is_job_name(job_name_)) co_return;
    names.foresee(job_name_, result_ ? "" : open_.job_id);
    if (result_) co_await clear_unused_name();
}

awaitable<void> pipeline::clear_unused_name() {
    // The supervisor clears the name of a submission that it refuses.
    const bool has_submitted = (context_ && context_->has_submitted()) || (result_ && result_->started);
    if (is_job_name(job_name_) && !has_submitted) co_await guest_.jobs().async_clear_name(job_name_);
}

bool pipeline::may_depend_on_end_of(const std::string& handle) const {
    // A job that asks a question cannot end without its answer.
    const auto* typed_into =
        called_->subject_kind == subject_kind::keystrokes ? arguments_.if_contains("job_id") : nullptr;
    if (typed_into != nullptr && guest_.jobs().resolve(string_of(*typed_into)).handle == handle) return false;
    return called_->effect != effect::none || called_->keeps_order;
}

awaitable<void> pipeline::check(const reply_scope& names, bool has_dependents, const std::string& running_handle) {
    if (flaw_) std::rethrow_exception(flaw_);
    const std::string& name = called_->spec.name;
    context_.emplace(guest_, *called_, open_, has_dependents, std::bind_front(&pipeline::filter_line, this));
    if (guest_.is_stopped_by_hook()) throw error(errc::not_started, "a hook has stopped the run");
    if (!running_handle.empty() && may_depend_on_end_of(running_handle)) {
        throw error(errc::not_started,
                    fmt::format("an earlier call's job, {}, is still running. Make this call again "
                                "once that has ended or is ready, or now if it does not depend on it.",
                                running_handle));
    }

    hook_output hooks;
    if (guest_.has_hooks(hook_event::pre_tool_use))
        hooks = co_await guest_.run_hooks(hook_input_for(hook_event::pre_tool_use));
    if (hooks.updated_input && !hooks.block) {
        arguments_ = std::move(*hooks.updated_input);
        validate_arguments(arguments_, called_->spec.parameters);
    }
    if (called_->can_become_job) context_->set_arguments(arguments_);
    if (called_->jobs.part == job_traits::role::schedules) names.resolve_dependencies(arguments_);
    if (std::error_code gone; called_->effect == effect::writes && !exists(context_->workspace(), gone))
        throw error(errc::file_error, fmt::format("the workspace {} has been removed", context_->workspace().native()));
    if (called_->subject) subject_ = called_->subject(*context_, arguments_);
    approval_request request{
        .action = {name, called_->effect, subject_, called_->subject_kind, sandboxing::none, called_->remote},
        .call_id = open_.call.id,
        .agent_id = guest_.past().id(),
        .asker = guest_.name()};
    if (called_->sandboxing && guest_.options().confinement) {
        request.action.sandboxing = co_await called_->sandboxing(*context_, arguments_);
        if (const std::string obstacle = guest_.permissions().unexplained_obstacle(); !obstacle.empty())
            guest_.tell_user("commands cannot be confined, so each one asks: " + obstacle);
    }
    const std::function<std::string()> preview = [&] {
        return called_->preview ? called_->preview(*context_, arguments_) : subject_;
    };
    guest& root = guest_.root();
    const authoriser::setting where{std::bind_front(&guest::rule_on, &guest_), context_->workspace(), root.past()};
    const confined how = co_await guest_.permissions().authorise(std::move(request), hooks, preview, where);
    context_->confine(how);
    may_change_files_ =
        called_->effect == effect::writes || (called_->effect == effect::executes && how != confined::to_look);
    // A background subagent may first write after the next message, and its work is still this turn's.
    if (root.changes() != nullptr && (may_change_files_ || starts_subagent_that_may_write()))
        co_await root.changes()->before_change();
    // A view that shows the file as it was must have seen the call before the write.
    if (guest_.options().reports_changes && called_->effect == effect::writes)
        co_await guest_.options().observer->until_ready();
    hook_context_ = std::move(hooks.additional_context);
}

bool pipeline::starts_subagent_that_may_write() const {
    const auto& modes = guest_.options().confinement;
    return called_->jobs.kind && only_submits() && (!modes || modes->mode() != mode::plan);
}

std::string pipeline::written_path() const {
    const bool has_path =
        called_->subject_kind == subject_kind::path || called_->subject_kind == subject_kind::by_effect;
    if (called_->effect != effect::writes || !has_path || subject_.empty()) return {};
    return relative_if_inside(context_->workspace() / subject_, guest_.root().jobs().storage().workspace);
}

awaitable<void> pipeline::execute() {
    tool_result result;
    bool has_thrown = false;
    change_recorder* changes = guest_.root().changes();
    const std::string written = changes != nullptr ? written_path() : "";
    const bool is_command = changes != nullptr && may_change_files_ && written.empty();
    if (!written.empty()) changes->before_write(written);
    if (is_command) changes->before_command();
    try {
        if (guest_.options().reports_changes && called_->effect == effect::writes && called_->preview)
            change_ = text::mask(called_->preview(*context_, arguments_), guest_.options().secrets);
        co_await isolated(assign(result, called_->run(*context_, arguments_)));
    } catch (const std::exception& failure) {
        result = result_of_failure(failure);
        has_thrown = true;
    }
    if (is_command) changes->after_command();
    if (!written.empty()) changes->after_write(written, guest_.is_root() ? "" : guest_.past().id());
    if (!result.error_code.empty()) change_.clear();
    if (has_thrown) co_await throw_if_cancelled();
    result.content = text::mask(text::spelled_utf8(result.content), guest_.options().secrets);
    // A placeholder is not the call's output. The hooks get that when the job has some.
    bool is_altered = false;
    if (!result.started && guest_.has_hooks(hook_event::post_tool_use)) {
        const std::string unfiltered = result.content;
        co_await filter_result(result, subject_);
        is_altered = result.content != unfiltered;
    }
    if (is_altered) result.pictures.clear();
    if (result.on_unaltered && !is_altered) result.on_unaltered();
    result_ = std::move(result);
    // A tool that has ignored a cancellation keeps its result, which any await here would cost it.
    if (!job_name_.empty()) co_await clear_unused_name();
}

awaitable<void> pipeline::filter_result(tool_result& result, const std::string& path) {
    // Logs are raw, so reading one is one more route from a command to the model.
    std::set<log_writer> writers;
    try {
        if (has_read_a_log(result)) writers = co_await origins_.writers_of(guest_, path, result.content);
    } catch (const error& failure) {
        result = withheld(fmt::format("cannot tell which hooks a log must pass: {}", failure.what()));
    }
    for (const auto& writer : writers) {
        hook_input input = hook_input_for(hook_event::post_tool_use);
        std::tie(input.tool_name, input.remote) = writer;
        co_await filter_as(std::move(input), result);
    }
    co_await filter_as(hook_input_for(hook_event::post_tool_use), result);
}

awaitable<std::string> pipeline::filter_line(std::string line, std::string file) {
    // The hooks will add their context when they see the whole result.
    std::string context_so_far = hook_context_;
    tool_result filtered{std::move(line)};
    co_await filter_result(filtered, file);
    hook_context_ = std::move(context_so_far);
    if (!filtered.error_code.empty()) throw error(filtered.error_code, filtered.content);
    co_return std::move(filtered.content);
}

bool pipeline::has_read_a_log(const tool_result& result) const {
    if (called_->effect != effect::reads || !result.error_code.empty()) return false;
    return lies_in(context_->workspace() / subject_, context_->storage().jobs().logs_folder());
}

awaitable<void> pipeline::filter_as(hook_input input, tool_result& result) {
    input.text = result.content;
    const hook_output verdict = co_await guest_.run_hooks(std::move(input));
    // A job's end that the model can no longer read here is left for its event to tell.
    if (verdict.block) {
        std::string still_running = std::move(result.still_running);
        result = withheld(*verdict.block);
        result.still_running = std::move(still_running);
    } else if (verdict.updated_output) {
        result.content = text::valid_utf8(*verdict.updated_output);
        boost::system::error_code not_json;
        result.is_json = result.is_json && json::parse(result.content, not_json).is_object();
        if (!result.is_json) result.delivers.clear();
    }
    if (!hook_context_.empty() && !verdict.additional_context.empty()) hook_context_ += '\n';
    hook_context_ += verdict.additional_context;
}

std::string pipeline::running_handle() const {
    if (!result_) return {};
    return context_ && context_->was_promoted() && result_->started ? result_->started->handle : result_->still_running;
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
        text = text::keep_ends(text, text::result_limit, guest_.save_text(open_.job_id, text));
    }
    return {.message = {.role = role::tool,
                        .text = std::move(text),
                        .call_id = open_.call.id,
                        .is_error = is_error,
                        .pictures = result.pictures},
            .ends = result.delivers,
            .started = result.started,
            .cleared_job_name = result.started ? "" : job_name_};
}

}  // namespace whilst
