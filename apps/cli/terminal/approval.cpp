#include "apps/cli/terminal/approval.hpp"

#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "runtime/linux/system.hpp"
#include "runtime/policy/approvals.hpp"
#include "store/base/strings.hpp"

#include <whilst/rules.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

store::descriptor open_keyboard() {
    if (::isatty(STDERR_FILENO) == 0) return {};
    if (::tcgetsid(STDERR_FILENO) == ::getsid(0)) return open_terminal(STDERR_FILENO);
    return ::isatty(STDIN_FILENO) != 0 ? open_terminal(STDIN_FILENO) : store::descriptor();
}

// Leaves `answer` empty at the end of input.
awaitable<void> read_answer(asio::posix::stream_descriptor& keyboard, std::optional<std::string>& answer) {
    constexpr std::size_t longest_kept = 4096;
    std::string line;
    for (char key = 0;;) {
        boost::system::error_code failure;
        co_await keyboard.async_read_some(asio::buffer(&key, 1), asio::redirect_error(asio::use_awaitable, failure));
        if (failure) co_return;
        if (key == '\n' || key == '\r') break;
        if (line.size() < longest_kept) line += key;
    }
    answer = std::move(line);
}

awaitable<void> until_continued(asio::signal_set& continued) {
    co_await continued.async_wait(asio::use_awaitable);
}

// Runs of white space are closed up, or they could push what matters past the limit.
std::string start_of_preview(std::string_view preview, std::size_t limit) {
    std::string start;
    for (const char byte : trimmed(preview)) {
        if (start.size() > limit) return std::string(text::head(start, limit)) + "...";
        if (byte == '\n') {
            if (!start.ends_with("\\n")) start += "\\n";
        } else if (byte != ' ' && byte != '\t') {
            start += byte;
        } else if (!start.ends_with(' ')) {
            start += ' ';
        }
    }
    return start;
}

bool changes_file(const approval_request& request) {
    return request.action.effect == effect::writes;
}

}  // namespace

store::descriptor open_terminal(int stream) {
    const auto name = ::tcgetsid(stream) == ::getsid(0) ? "/dev/tty" : os::path_of_descriptor(stream);
    return store::descriptor(::open(name.c_str(), O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

void show_preview(console& screen, const approval_request& request) {
    if (request.ruling.may_be_denied || request.ruling.leaves_sandbox ||
        (request.ruling.by_rule && !request.ruling.reason.empty()))
        screen.warn(request.ruling.reason);
    screen.quote(request.preview, changes_file(request));
}

std::string question_about(const approval_request& request, bool may_intervene) {
    constexpr std::size_t one_row = 60;
    std::string_view preview = request.preview;
    if (preview.ends_with('\n')) preview.remove_suffix(1);
    const auto lines = 1 + static_cast<std::size_t>(std::ranges::count(preview, '\n'));
    const std::string subject = request.action.tool_name + (request.asker.empty() ? "" : " for " + request.asker);
    may_intervene = may_intervene || !request.asker.empty();
    if (lines == 1 && preview.size() <= one_row)
        return fmt::format("Allow {}{}?", subject, may_intervene ? ": " + start_of_preview(preview, one_row) : "");
    const auto start =
        start_of_preview(changes_file(request) ? preview.substr(0, preview.find('\n')) : preview, one_row);
    return fmt::format("Allow {}: {} ({}, {} above)?", subject, start, text::counted(lines, "line"),
                       text::counted(preview.size(), "byte"));
}

std::string meaning_of_always(const approval_request& request) {
    if (changes_file(request)) return "always, for any file";
    if (request.action.subject.empty()) return "always, for this tool";
    return request.action.effect == effect::reads ? "always, for this file" : "always, for this command";
}

std::string other_answers(const approval_request& request) {
    auto prefixes = prefixes_of(request);
    for (std::string& one : prefixes) one = one.substr(one.find('(') + 1, one.size() - one.find('(') - 2);
    const std::string by_prefix = prefixes.empty() ? "" : fmt::format("p: always {}; ", fmt::join(prefixes, ", "));
    return fmt::format("a: {}; {}s: as {}, in later conversations too; n REASON", meaning_of_always(request), by_prefix,
                       prefixes.empty() ? 'a' : 'p');
}

approval decision_from(std::string_view answer, const approval_request& request) {
    answer = trimmed(answer);
    const std::size_t end = std::min(answer.find_first_of(" ,:"), answer.size());
    const auto word = typed_id(answer);
    if (word == "y" || word == "yes") return {.granted = true};
    const bool is_saved = word == "s" || word == "save";
    if ((is_saved || word == "p" || word == "prefix") && !prefixes_of(request).empty()) {
        return {.granted = true, .covers = approval::scope::same_prefix, .is_saved = is_saved};
    }
    if (is_saved || word == "a" || word == "always") {
        return {.granted = true,
                .covers = changes_file(request) ? approval::scope::same_tool : approval::scope::same_subject,
                .is_saved = is_saved};
    }
    const auto first = typed_id(answer.substr(0, end));
    const auto reason = first == "n" || first == "no" ? trimmed(answer.substr(std::min(end + 1, answer.size()))) : "";
    return {.reason = reason.empty() ? "the user said no." : fmt::format("the user said no: {}", reason)};
}

awaitable<approval> approve_everything(const approval_request& request) {
    if (!request.ruling.may_be_denied) co_return approval{.granted = true};
    co_return approval{.reason = request.ruling.reason +
                                 ", which the user has denied. If it does not, spell the command out."};
}

std::string flags_allowing(const approval_request& request) {
    const ruling& ruled = request.ruling;
    if (ruled.may_be_denied) return "a narrower deny rule";
    // No allow rule lifts the question of another rule, or of a hook.
    if (ruled.by_rule) return "--yes";
    std::string flags;
    for (const auto& text : ruled.missing_rules.empty() ? rules_allowing(request.action) : ruled.missing_rules) {
        flags += fmt::format("--allow '{}' ", boost::replace_all_copy(text, "'", R"('\'')"));
    }
    return flags + "or --yes";
}

bool has_keyboard() {
    return static_cast<bool>(open_keyboard());
}

awaitable<approval> approve_on_terminal(console& screen, const approval_request& request) {
    if (!has_keyboard()) {
        const std::string& cause = request.ruling.reason;
        co_return approval{
            .reason =
                fmt::format("this needs approval{}, and there is no terminal to ask on. The user can allow it with {}.",
                            cause.empty() ? "" : ": " + cause, flags_allowing(request))};
    }
    std::function<void()> introduce = [&] { show_preview(screen, request); };
    std::string question = fmt::format("{} [y/N] ({})", question_about(request), other_answers(request));
    const std::string answer = co_await ask_on_terminal(screen, std::move(question), std::move(introduce));
    co_return decision_from(answer, request);
}

awaitable<std::string> ask_on_terminal(console& screen, std::string question, std::function<void()> introduce) {
    const auto executor = co_await asio::this_coro::executor;
    asio::posix::stream_descriptor keyboard(executor, open_keyboard().release());
    asio::signal_set continued(executor, SIGCONT);

    std::optional<std::string> answer;
    // After Ctrl-Z and fg, the shell has had the screen, so all is shown again.
    for (std::size_t first = 1; first == 1;) {
        // With nothing waiting to be written, no part of the preview can be dropped.
        co_await screen.drain();
        if (introduce) introduce();
        co_await screen.drain();
        ::tcflush(keyboard.native_handle(), TCIFLUSH);
        screen.open_question(question);
        co_await finally(assign(first, first_of(read_answer(keyboard, answer), until_continued(continued))),
                         [&] { screen.close_question(answer.has_value()); });
        co_await throw_if_cancelled();
    }
    co_return answer.value_or("");
}

}  // namespace whilst::cli
