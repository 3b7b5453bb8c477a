#pragma once

#include "test/apps/cli/served_program.hpp"
#include "test/support/processes.hpp"

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

#include <list>

namespace whilst::test {

/// A served program, and more commands in the same workspace.
struct second_terminal : process_guard, served_program {
    /// Only `run` is told of the model.
    program& open(std::vector<std::string> arguments, wiring stdout_wiring = wiring::file) {
        program& other = others.emplace_back();
        if (arguments.front() == "run") other.environment = environment;
        other.environment["HOME"] = home.path();
        other.stdout_to = stdout_wiring;
        arguments.insert(std::ranges::find(arguments, "--"), {"-C", workspace.path()});
        other.start(std::move(arguments));
        return other;
    }

    program& ended(program& other) {
        events.until([&] { return other.has_exited(); });
        return other;
    }

    program& command(std::vector<std::string> arguments) { return ended(open(std::move(arguments))); }

    boost::json::value json_of(std::vector<std::string> arguments) {
        arguments.emplace_back("--json");
        const program& other = command(std::move(arguments));
        REQUIRE_MESSAGE(other.status() == 0, other.err());
        return boost::json::parse(other.out());
    }

    /// Leaves `job` running as bg_0001.
    void detach(std::string_view job, std::vector<std::string> flags = {}) {
        will_run(job, true);
        will_say("started");
        flags.insert(flags.begin(), {"run", "--yes", "--detach", "the task"});
        REQUIRE(run(std::move(flags)) == 0);
    }

    std::string job_id() { return json_of({"jobs", "show", "bg_0001"}).at("id").as_string().c_str(); }

    std::list<program> others;
};

}  // namespace whilst::test
