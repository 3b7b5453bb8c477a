#pragma once

#include "test/support/agent_rig.hpp"
#include "test/support/processes.hpp"

#include <whilst/tools/standard.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <set>

namespace whilst::test {

/// The names in a folder of /proc/self.
inline std::set<std::string> own_entries(const std::string& folder) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/" + folder)) {
        names.insert(entry.path().filename());
    }
    return names;
}

inline bool mentions(const scripted_model& model, std::string_view part) {
    return std::ranges::any_of(model.last_request(), [&](const auto& one) { return contains(one->text, part); });
}

/// What a program that embeds agents provides, except the context. Commands are real.
struct host : process_guard {
    agent_options options_for(std::shared_ptr<whilst::model> model) const {
        agent_options options{.model = std::move(model), .storage = {workspace.path(), state.path()}};
        options.approver = [](const approval_request&) -> awaitable<approval> { co_return approval{true}; };
        tools::add_standard(options);
        return options;
    }

    /// A job that can end only after a later foreground command has run.
    static std::shared_ptr<scripted_model> job_script(const std::string& name = "go") {
        auto model = std::make_shared<scripted_model>();
        model->call({job_call("job", gate(name) + "; echo job-$((6 * 7)); echo noise >&2")});
        model->call({shell_call("open", "touch " + name)});
        return model;
    }

    /// Plays that script on a context of its own. `look` is called after every handler.
    void play_job(const std::function<void()>& look = [] {}) const {
        std::filesystem::remove(workspace.path() / "go");
        asio::io_context context;
        const auto model = job_script();
        agent worker(context.get_executor(), options_for(model));
        bool closed = false;
        worker.async_run("Go.", [&](const std::exception_ptr& failure, const run_result&) {
            CHECK(!failure);
            worker.async_close(close_mode::cancel, [&](const std::exception_ptr& problem) { closed = !problem; });
        });
        while (context.run_one() > 0) look();
        CHECK(closed);
        CHECK(mentions(*model, "job-42"));
    }

    scratch workspace;
    scratch state;
};

}  // namespace whilst::test
