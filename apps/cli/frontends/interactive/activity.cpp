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

activity::activity(live_screen& screen, std::function<void()> on_change)
    : timeline(screen.log()), rows_(screen), on_change_(std::move(on_change)) {}

void activity::on_request() {
    timeline::on_request();
    reset("thinking");
    // Jobs that are taken over from an earlier process have no start.
    on_change_();
}

void activity::on_tool_call(const tool_call& call) {
    timeline::on_tool_call(call);
    calls_.push_back({call.id, activity_label(call)});
    show();
}

void activity::on_tool_result(const tool_call& call, const message& result) {
    std::erase_if(calls_, [&call](const open_call& open) { return open.id == call.id; });
    show();
    timeline::on_tool_result(call, result);
}

void activity::on_job_started(const job_record& job) {
    timeline::on_job_started(job);
    on_change_();
}

void activity::on_job_ended(const job_record& job) {
    timeline::on_job_ended(job);
    on_change_();
}

// The jobs' rows already say what is being waited for.
void activity::on_waiting(std::size_t /*jobs*/) {
    reset();
    waiting_ = true;
    on_change_();
}

void activity::reset(std::string label) {
    label_ = std::move(label);
    calls_.clear();
    asking_ = waiting_ = false;
    show();
}

void activity::set_asking(bool asking) {
    asking_ = asking;
    show();
}

void activity::show() {
    const auto& label = calls_.empty() ? label_ : calls_.back().label;
    rows_.set_activity(asking_ ? "" : label);
}

}  // namespace whilst::cli
