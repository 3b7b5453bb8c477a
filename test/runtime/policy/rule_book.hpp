#pragma once

#include "test/support/scratch.hpp"

#include <whilst/rules.hpp>
#include <whilst/tools/standard.hpp>

namespace whilst::test {

/// Rules over the standard tools.
struct rule_book {
    rule_book() { tools::add_standard(options); }

    void add(permission kind, std::string text) {
        rules.push_back({kind, std::move(text), "the test"});
        judge = make_rule_policy(rules, options.tools, workspace.path());
    }

    permission run(std::string command) const { return of("shell", effect::executes, std::move(command)); }
    permission of(std::string tool, effect kind, std::string subject) const {
        return judge({std::move(tool), kind, std::move(subject)}).permission;
    }

    scratch workspace;
    agent_options options;
    std::vector<rule> rules;
    policy judge;
};

}  // namespace whilst::test
