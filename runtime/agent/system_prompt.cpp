#include "runtime/agent/system_prompt.hpp"

#include "store/base/ids.hpp"

#include <fmt/format.h>

namespace whilst {
namespace {

awaitable<std::string> write_section(prompt_section section, const agent_options& options, supervisor& /*jobs*/) {
    co_return section(options);
}

}  // namespace

briefing make_briefing(std::string topic, prompt_section section) {
    return {std::move(topic), std::bind_front(write_section, std::move(section))};
}

void built_prompt::note_in(history& past) const {
    if (!digests.empty() || past.state(state_key::briefings) != nullptr) past.set_state(state_key::briefings, digests);
}

awaitable<built_prompt> build_system_prompt(const agent_options& options, supervisor& jobs) {
    built_prompt built;
    const auto add = [&built](const std::string& paragraph) {
        if (!paragraph.empty()) built.text += (built.text.empty() ? "" : "\n\n") + paragraph;
    };
    for (const auto& section : options.prompt) add(section(options));
    for (const briefing& one : options.briefings) {
        const std::string paragraph = co_await one.write(options, jobs);
        if (!one.is_only_news) add(paragraph);
        if (one.is_kept_current && !paragraph.empty()) built.digests[one.topic] = store::derived_uuid(paragraph);
    }
    co_return built;
}

awaitable<void> update_briefings(const agent_options& options, supervisor& jobs, history& past) {
    if (options.briefings.empty()) co_return;
    // The user has heard of an unchanged briefing's problems already.
    agent_options unwatched = options;
    unwatched.observer = std::make_shared<observer>();

    const json::value* noted = past.state(state_key::briefings);
    built_prompt told;
    if (noted != nullptr) told.digests = noted->as_object();
    std::vector<history_entry> news;
    for (const briefing& one : options.briefings) {
        if (!one.is_kept_current) continue;
        const std::string now = co_await one.write(unwatched, jobs);
        const json::value* before = told.digests.if_contains(one.topic);
        if (now.empty()) {
            if (one.is_only_news || told.digests.erase(one.topic) == 0) continue;
            news.push_back(runtime_message(fmt::format("<update>\nForget the earlier {}.\n</update>", one.topic)));
        } else if (const json::value digest(store::derived_uuid(now)); before == nullptr || *before != digest) {
            const std::string paragraph = co_await one.write(options, jobs);
            told.digests[one.topic] = digest;
            news.push_back(runtime_message(
                fmt::format("<update>\nThis replaces the earlier {}.\n{}\n</update>", one.topic, paragraph)));
        }
    }
    if (news.empty()) co_return;
    past.append(std::move(news));
    told.note_in(past);
}

}  // namespace whilst
