#include "frontends/interactive/activity.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string activity_label(const tool_call& call) {
    // With the words round it, this fits in 80 columns.
    constexpr std::size_t command_columns = 44;
    boost::system::error_code malformed;
    auto arguments = json::parse(call.arguments, malformed);
    if (call.name != "shell" || !arguments.is_object()) return "running: " + excerpt(call.name);
    auto& fields = arguments.get_object();
    const auto* command = fields["command"].if_string();
    const auto rows = wrap_rows(text::printable(excerpt(command != nullptr ? command->c_str() : "")), command_columns);
    const bool is_job = fields["run_in_background"] == true;
    return fmt::format("running: {}{}{}", rows.front(), rows.size() > 1 ? "..." : "",
                       is_job ? "" : " (Ctrl-B to background)");
}

}  // namespace

void activity::follow(const session_event& event) {
    if (!event.subagent.empty() && std::holds_alternative<events::request>(event.what)) return;
    std::visit([this](const auto& one) { this->on(one); }, event.what);
    const auto& label = calls_.empty() ? label_ : calls_.back().label;
    rows_.set_activity(asking_ ? "" : label);
}

void activity::on(const events::call& event) {
    calls_.push_back({event.made.id, activity_label(event.made)});
}

void activity::on(const events::result& event) {
    std::erase_if(calls_, [&event](const open_call& open) { return open.id == event.call.id; });
}

// The jobs' rows already say what is being waited for.
void activity::on(const events::waiting& /*event*/) {
    reset("");
    waiting_ = true;
}

void activity::on(const events::task_changed& event) {
    reset(event.now == session_task::compaction ? "compacting (Ctrl-C to cancel)" : "");
}

void activity::reset(std::string label) {
    label_ = std::move(label);
    calls_.clear();
    asking_ = waiting_ = false;
}

}  // namespace whilst::cli
