#include "apps/cli/frontends/interactive/controls.hpp"

#include "apps/cli/commands/undo.hpp"
#include "apps/cli/exit_status.hpp"
#include "apps/cli/settings/sandbox_settings.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "runtime/git/repository.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

bool is_in_repository(const std::filesystem::path& folder) {
    return git::repository_around(folder).has_value();
}

}  // namespace

class controls::switchable_model : public model {
public:
    explicit switchable_model(std::shared_ptr<model> first) : current(std::move(first)) {}

    awaitable<model_reply> complete(const model_request& request) override {
        const auto asked = current;
        co_return co_await asked->complete(request);
    }
    std::size_t window() const override { return current->window(); }
    awaitable<void> look_up_window() override {
        const auto asked = current;
        co_await asked->look_up_window();
    }

    std::shared_ptr<model> current;
};

controls::controls(assembled_agent assembled, input_area& input, console& log)
    : assembled_(std::move(assembled)),
      model_(std::make_shared<switchable_model>(assembled_.options.model)),
      input_(input),
      log_(log) {
    assembled_.options.model = model_;
    assembled_.options.reports_changes = true;
    assembled_.options.storage = assembled_.options.storage.resolved();
}

awaitable<void> controls::settle_mode() {
    if (assembled_.is_mode_chosen) co_return;
    confinement& sandbox = *options().confinement;
    if (const auto remembered = remembered_mode(options().storage)) {
        sandbox.set_mode(*remembered);
    } else if (sandbox.obstacle().empty() && is_in_repository(options().storage.workspace)) {
        co_await choose_mode("", true);
    }
}

awaitable<void> controls::choose_mode(std::string name, bool is_unasked) {
    constexpr std::array offered{mode::automatic, mode::ask, mode::plan};
    std::optional<mode> chosen = parse_mode(typed_id(name));
    if (name.empty()) {
        std::string title = fmt::format("Which mode in this workspace? In auto, {}.", meaning_of(mode::automatic));
        std::vector<std::string> labels{"auto  work unasked in a sandbox (recommended)",
                                        "ask   ask before each command and change", "plan  look, and change nothing"};
        const auto place = co_await input_.choose(std::move(title), std::move(labels), is_unasked);
        if (!place) co_return;
        chosen = offered.at(*place);
    }
    if (!chosen) throw usage_error("the modes are plan, ask and auto");
    options().confinement->set_mode(*chosen);
    remember_mode(options().storage, *chosen);
    log_.entry(tone::quiet, "whilst:", fmt::format("the mode here is {}; /mode changes it", to_string(*chosen)));
}

void controls::next_mode() const {
    confinement& sandbox = *options().confinement;
    sandbox.set_mode(sandbox.mode() == mode::ask    ? mode::automatic
                     : sandbox.mode() == mode::plan ? mode::ask
                                                    : mode::plan);
}

awaitable<void> controls::choose_model(std::string name) {
    if (name.empty()) {
        const auto listed = co_await list_models(assembled_.provider);
        std::vector<std::string> names(listed.size());
        std::ranges::transform(listed, names.begin(), &listed_model::name);
        if (names.empty()) throw usage_error("the provider lists no model; use /model NAME");
        std::string title = "Which model? Type to narrow the list.";
        const auto place = co_await input_.choose(std::move(title), names);
        if (!place) co_return;
        name = names[*place];
    }
    http_model_options provider = assembled_.provider;
    provider.model = name;
    const auto executor = co_await asio::this_coro::executor;
    model_->current = connect_model(executor, provider, options());
    assembled_.provider = std::move(provider);
    log_.entry(tone::quiet, "whilst:", fmt::format("the model is {} from the next request", name));
}

awaitable<std::string> controls::choose_conversation(std::string name, std::string current) {
    if (!name.empty()) name = find_conversation(options().storage, typed_id(name));
    if (name == current) co_return "";
    const problem_handler report = [this](std::string_view line) { log_.entry(tone::urgent, "whilst:", line); };
    auto others = co_await list_conversations(options().storage, report, current);
    std::erase_if(others,
                  [&](const conversation_summary& one) { return one.in_use || (!name.empty() && one.id != name); });
    if (others.empty())
        throw usage_error(name.empty() ? "there is no other conversation to go on with"
                                       : "that conversation is in use");
    if (!name.empty()) co_return name;
    std::vector<std::string> labels;
    labels.reserve(others.size());
    for (const auto& one : others) {
        labels.push_back(fmt::format("{:.8} {:>4} ago  {}{}", one.id, layout_age(one.modified_at),
                                     one.undelivered_jobs.empty() ? "" : "(has jobs) ", excerpt(one.first_prompt)));
    }
    std::string title = "Which conversation? Type to narrow the list.";
    const auto place = co_await input_.choose(std::move(title), std::move(labels));
    co_return place ? others[*place].id : "";
}

void controls::show_servers() const {
    if (!assembled_.servers) return log_.entry(tone::quiet, "whilst:", "there are no MCP servers; see whilst doctor");
    for (const std::string& line : assembled_.servers->describe()) log_.lines(line);
}

awaitable<bool> controls::confirm(std::string text, bool /*otherwise*/) {
    question asked{.text = std::move(text), .answers = {"yes", "no"}, .is_expected = true};
    const std::string answer = co_await input_.ask(std::move(asked));
    co_return answer == "yes";
}

awaitable<void> controls::undo(supervisor& commands) {
    undo_confirmation ask = std::bind_front(&controls::confirm, this);
    co_await undo_last_turn(*assembled_.checkpoints, commands, log_, std::move(ask));
}

awaitable<void> controls::show_diff(supervisor& commands) {
    if (!is_in_repository(options().storage.workspace)) throw usage_error("the workspace is not in a git repository");
    const std::string patch = co_await assembled_.checkpoints->diff(commands);
    const std::string shown = text::mask(text::keep_ends(text::spelled_utf8(patch), 200'000), options().secrets);
    log_.quote(patch.empty() ? "nothing has changed since the last commit" : shown, true);
}

}  // namespace whilst::cli
