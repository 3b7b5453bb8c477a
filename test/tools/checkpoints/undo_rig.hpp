#pragma once

#include "test/support/agent_rig.hpp"
#include "test/support/tree.hpp"

#include <whilst/tools/checkpoints.hpp>
#include <whilst/tools/standard.hpp>

#include <doctest/doctest.h>

namespace whilst::test {

using names = std::vector<std::string>;
using deed = std::function<void()>;

/// A conversation with checkpoints. Its model has the tool `act`, which stands for a command, and its jobs end by hand.
/// Its runs end when the model stops, as they do after Esc.
class undoable_conversation {
public:
    undoable_conversation(loop& events, agent_options options, bool waits_for_jobs = false) : events_(events) {
        jobs = std::make_shared<manual_executor>(events.executor());
        options.executor = jobs;
        options.model = model;
        options.observer = notices;
        options.wait_for_jobs = waits_for_jobs;
        options.checkpoints = saved = std::make_shared<tools::checkpoints>(options.storage, nullptr);
        options.briefings = {saved->briefing()};
        options.tools.push_back({.spec = {"act", "Acts.", {{"type", "object"}}},
                                 .effect = effect::executes,
                                 .run = std::bind_front(&undoable_conversation::act, this)});
        worker.emplace(events.executor(), std::move(options));
    }
    ~undoable_conversation() {
        if (worker) events_.run(worker->async_close());
    }

    /// These add to the next turn.
    undoable_conversation& will_act(deed doing) {
        actions_.push_back(std::move(doing));
        model->call({call("", "act")});
        return *this;
    }
    undoable_conversation& will_write(const std::string& path, const std::string& content) {
        model->call(
            {call("", "read_file", {{"path", path}}), call("", "write_file", {{"path", path}, {"content", content}})});
        return *this;
    }
    undoable_conversation& will_start_job(json::object more = {}) {
        model->call({job_call("", "slow", std::move(more))});
        return *this;
    }
    /// `doing` happens whilst the model writes its next reply, which makes no call.
    undoable_conversation& will_stop_after(deed doing) {
        actions_.push_back(std::move(doing));
        model->then(std::bind_front(&undoable_conversation::reply_after_action, this, false));
        return *this;
    }

    /// `doing` happens whilst the model writes its next reply, after which it goes on.
    undoable_conversation& will_think_during(deed doing) {
        actions_.push_back(std::move(doing));
        model->then(std::bind_front(&undoable_conversation::reply_after_action, this, true));
        return *this;
    }

    void play(std::string prompt = "Do the task.") { events_.run(worker->async_run(std::move(prompt))); }
    void turn(deed doing) { will_act(std::move(doing)).play(); }
    /// The model does not hear of it until its next turn.
    void end_job(std::size_t number) {
        jobs->jobs.at(number)->finish();
        events_.run(worker->jobs().async_wait(jobs->jobs.at(number)->record.id()));
    }

    tools::undo_plan plan(std::size_t steps = 1) {
        return events_.run(saved->plan_undo(worker->jobs(), {.steps = steps}));
    }
    tools::undo_plan undo(std::size_t steps = 1, bool takes_doubtful = false) {
        tools::undo_plan agreed = plan(steps);
        agreed.takes_doubtful = takes_doubtful;
        return carry_out(agreed);
    }
    tools::undo_plan carry_out(const tools::undo_plan& agreed) {
        return events_.run(saved->undo(worker->jobs(), agreed));
    }
    std::vector<tools::undo_step> steps() { return events_.run(saved->list_steps(worker->jobs(), {.steps = 1000})); }

    std::shared_ptr<scripted_model> model = std::make_shared<scripted_model>();
    std::shared_ptr<notice_log> notices = std::make_shared<notice_log>();
    std::shared_ptr<manual_executor> jobs;
    std::shared_ptr<tools::checkpoints> saved;
    std::optional<agent> worker;

private:
    void take_action() {
        const deed doing = std::move(actions_.front());
        actions_.pop_front();
        doing();
    }
    awaitable<tool_result> act(tool_context& /*context*/, const json::object& /*arguments*/) {
        take_action();
        co_return tool_result{"done"};
    }
    awaitable<model_reply> reply_after_action(bool goes_on, const model_request& /*request*/) {
        take_action();
        model_reply reply{.message = {.role = role::assistant, .text = "done"}};
        if (goes_on) reply.message.calls.push_back(call("", "list_tasks"));
        co_return reply;
    }

    loop& events_;
    std::deque<deed> actions_;
};

/// A repository with a commit, an untracked file and an ignored one, and a conversation in it.
struct undo_rig : agent_rig {
    undo_rig() {
        sh("git init -q -b main; echo a >a; printf 'b\\r\\n' >b; printf '.env\\nledgers/\\n' >.gitignore; "
           "echo '* text=auto' >.gitattributes; git add . 2>/dev/null; git commit -qm a; echo u >untracked; echo key "
           ">.env");
    }

    std::string sh(const std::string& script) const { return run_bash(workspace.path(), script); }
    deed running(std::string script) const {
        return [this, script = std::move(script)] { sh(script); };
    }
    /// The user's own, well apart in time from any command.
    deed editing(const std::string& script) const { return running("sleep 0.03; " + script + "; sleep 0.03"); }
    void turn(std::string script) { ours.turn(running(std::move(script))); }
    file_tree tree() const { return read_tree(workspace.path()); }
    /// File times are coarser than our clock, so what must count as later than now waits for this.
    void let_time_pass() {
        until([later = unix_time() + 25] { return unix_time() > later; });
    }
    std::filesystem::path stored(const std::string& name) const {
        return options.storage.resolved().state_folder() / name;
    }

    /// Starts an undo, and cancels it once `path` has come or gone.
    void interrupt_undo(const std::string& path) {
        const bool was_there = workspace.has(path);
        const tools::undo_plan agreed = ours.plan();
        const auto until_changed = [&]() -> awaitable<void> {
            while (workspace.has(path) == was_there) co_await yield();
        };
        tools::undo_plan done;
        REQUIRE(run(first_of(until_changed(), assign(done, ours.saved->undo(ours.worker->jobs(), agreed)))) == 0);
    }

    undoable_conversation ours{*this, options};
};

}  // namespace whilst::test
