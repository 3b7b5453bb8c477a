#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/terminal/input.hpp"
#include "runtime/model/failure.hpp"
#include "store/base/strings.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <csignal>
#include <iostream>

#include <termios.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

struct known_provider {
    std::string_view name;
    std::string_view url;
};

constexpr std::array known_providers{
    known_provider{"Anthropic", "https://api.anthropic.com"},
    known_provider{"OpenAI", "https://api.openai.com/v1"},
    known_provider{"OpenRouter", "https://openrouter.ai/api/v1"},
    known_provider{"DeepSeek", "https://api.deepseek.com"},
    known_provider{"Gemini", "https://generativelanguage.googleapis.com/v1beta/openai"},
    known_provider{"Groq", "https://api.groq.com/openai/v1"},
    known_provider{"Mistral", "https://api.mistral.ai/v1"},
    known_provider{"Ollama", "http://localhost:11434/v1"},
    known_provider{"llama.cpp", "http://localhost:8080/v1"},
    known_provider{"LM Studio", "http://localhost:1234/v1"},
    known_provider{"vLLM", "http://localhost:8000/v1"}};

constexpr std::size_t most_models_shown = 25;

// A signal handler can reach only globals.
termios modes_with_echo{};

void echo_and_die(int number) {
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_with_echo);
    std::ignore = std::signal(number, SIG_DFL);
    std::ignore = std::raise(number);
}

class echo_off {
public:
    echo_off() : is_terminal_(::tcgetattr(STDIN_FILENO, &modes_with_echo) == 0) {
        if (!is_terminal_) return;
        for (const int number : {SIGINT, SIGTERM}) std::ignore = std::signal(number, echo_and_die);
        termios modes = modes_with_echo;
        modes.c_lflag = (modes.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    echo_off(const echo_off&) = delete;
    echo_off& operator=(const echo_off&) = delete;
    ~echo_off() {
        if (!is_terminal_) return;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_with_echo);
        for (const int number : {SIGINT, SIGTERM}) std::ignore = std::signal(number, SIG_DFL);
    }

private:
    bool is_terminal_;
};

/// Blocks, so it is for use before the loop runs. Gives `usual` for an empty answer, and throws at the end of input.
std::string ask_line(std::string_view question, std::string_view usual = {}) {
    std::cout << text::printable(question) << (usual.empty() ? "" : " [" + text::printable(usual) + "]") << ": "
              << std::flush;
    std::string line;
    if (!std::getline(std::cin, line)) {
        std::cout << '\n';
        throw usage_error("no answer was given, so nothing is saved");
    }
    const auto answer = trimmed(line);
    return std::string(answer.empty() ? usual : answer);
}

bool ask_yes_or_no(std::string_view question, bool usual) {
    for (;;) {
        const std::string word = typed_id(ask_line(std::string(question) + (usual ? " [Y/n]" : " [y/N]")));
        if (word.empty()) return usual;
        if (word == "y" || word == "yes") return true;
        if (word == "n" || word == "no") return false;
    }
}

void tell_user(std::string_view line) {
    std::cout << text::printable(line) << '\n' << std::flush;
}

/// The index of the item that `answer` chooses, if it is a number from 1 to `count`.
std::optional<std::size_t> index_in_menu(std::string_view answer, std::size_t count) {
    const std::size_t number = text::parse_number<std::size_t>(answer).value_or(0);
    return number == 0 || number > count ? std::nullopt : std::optional(number - 1);
}

/// There is no `host`, since its handler would keep Ctrl-C from ending a question.
void run_to_end(awaitable<void> work) {
    asio::io_context context(1);
    asio::co_spawn(context, std::move(work), [](const std::exception_ptr& failure) {
        if (failure) std::rethrow_exception(failure);
    });
    context.run();
}

std::string ask_for_address() {
    for (std::size_t i = 0; i < known_providers.size(); ++i) {
        tell_user(fmt::format("{:>3}  {:<11} {}", i + 1, known_providers.at(i).name, known_providers.at(i).url));
    }
    for (;;) {
        std::string answer = ask_line("Provider (a number, or any base URL)");
        if (const auto index = index_in_menu(answer, known_providers.size())) answer = known_providers.at(*index).name;
        for (const known_provider& one : known_providers) {
            if (boost::iequals(one.name, answer)) return std::string(one.url);
        }
        if (answer.starts_with("localhost") || answer.starts_with("127.")) answer.insert(0, "http://");
        try {
            origin_of(answer);
            return answer;
        } catch (const error& failure) {
            tell_user(failure.what());
        }
    }
}

/// People paste keys with their quotes, or as a line of a .env file.
std::string ask_for_key(bool is_needed) {
    const echo_off hidden;
    for (;;) {
        std::string key = ask_line(is_needed ? "API key (not shown)" : "API key (not shown; Enter for none)");
        for (const std::string_view start : {"_KEY=", "_TOKEN=", "Bearer "}) {
            if (const auto at = key.find(start); at != std::string::npos) key.erase(0, at + start.size());
        }
        boost::trim_if(key, boost::is_any_of("\"' "));
        if (!key.empty() || !is_needed) return key;
    }
}

/// Adds `/v1` to the address if the list is only there. Throws if the key is refused.
std::vector<std::string> names_of_models(http_model_options& options) {
    std::vector<listed_model> models;
    std::string problem;
    const std::string typed = boost::trim_right_copy_if(options.base_url, boost::is_any_of("/"));
    for (const std::string& address : {options.base_url, typed + "/v1"}) {
        http_model_options tried = options;
        tried.base_url = address;
        try {
            run_to_end(assign(models, list_models(tried)));
            options.base_url = address;
            problem.clear();
            break;
        } catch (const error& failure) {
            const auto* refusal = dynamic_cast<const model_failure*>(&failure);
            const unsigned status = refusal != nullptr ? refusal->details().status : 0;
            if (status == 401) throw;
            if (problem.empty()) problem = failure.what();
            if (typed.ends_with("/v1") || status != 404) break;
        }
    }
    if (!problem.empty()) tell_user("Its models could not be listed: " + problem);
    return names_of(models);
}

std::string ask_for_model(const std::vector<std::string>& all) {
    std::vector<std::string> shown = all;
    for (;;) {
        const std::size_t count = std::min(shown.size(), most_models_shown);
        for (std::size_t i = 0; i < count; ++i) tell_user(fmt::format("{:>3}  {}", i + 1, shown[i]));
        if (count < shown.size())
            tell_user(fmt::format("     and {} more: type a part of a name", shown.size() - count));
        std::string answer =
            ask_line(count > 0 ? "Model (a number or a name)" : "Model", count == 1 ? shown.front() : "");
        if (const auto index = index_in_menu(answer, count)) return shown[*index];
        if (!answer.empty() && (all.empty() || std::ranges::count(all, answer) > 0)) return answer;
        shown.clear();
        std::ranges::copy_if(all, std::back_inserter(shown),
                             [&](const auto& name) { return boost::icontains(name, answer); });
        if (!shown.empty() || answer.empty()) continue;
        if (ask_yes_or_no(fmt::format("{} is not listed. Use it anyway?", answer), false)) return answer;
        shown = all;
    }
}

awaitable<void> show_a_reply(http_model_options options) {
    const auto executor = co_await asio::this_coro::executor;
    const auto model = make_http_model(executor, std::move(options));
    const std::vector messages(1, std::make_shared<const message>(message{.text = "Say hello in one short sentence."}));
    const model_request request{.messages = messages};
    const model_reply reply = co_await model->complete(request);
    if (reply.message.text.empty()) throw error(errc::model_failed, "the reply was empty");
    tell_user(fmt::format("It says: {}", text::head(reply.message.text, 500)));
}

std::optional<saved_provider> try_a_provider(const invocation& asked) {
    const auto given = [&](const char* flag) { return asked.flags.contains(flag) ? asked.flags.at(flag) : ""; };
    saved_provider chosen{.api = given("--api"), .base_url = given("--base-url"), .model = given("--model")};
    if (chosen.base_url.empty()) chosen.base_url = ask_for_address();
    const bool is_known = std::ranges::count(known_providers, chosen.base_url, &known_provider::url) > 0;
    chosen.api_key = ask_for_key(is_known && !origin_of(chosen.base_url).is_loopback);
    http_model_options options = options_of(chosen, configuration::of_environment());
    options.max_retries = 1;
    try {
        if (chosen.model.empty()) options.model = chosen.model = ask_for_model(names_of_models(options));
        chosen.base_url = options.base_url;
        tell_user(fmt::format("Asking {}...", chosen.model));
        run_to_end(show_a_reply(options));
    } catch (const error& failure) {
        if (failure.code() == errc::invalid_configuration && !std::cin) throw;
        tell_user(fmt::format("That did not work: {}", failure.what()));
        return std::nullopt;
    }
    return chosen;
}

void name_what_overrides(const saved_provider& chosen, const invocation& asked) {
    try {
        const auto in_force = choose_model(configuration::load({}, asked.workspace));
        if (in_force.base_url == chosen.base_url && in_force.model == chosen.model) return;
    } catch (const error& failure) {
        tell_user(failure.what());
    }
    tell_user("But the environment or a settings file names another model, and wins. whilst doctor says which.");
}

}  // namespace

int run_setup_command(const invocation& asked) {
    if (saved_provider_path().empty()) throw usage_error("there is nowhere to save a key: set HOME or XDG_CONFIG_HOME");
    std::optional<saved_provider> chosen;
    while (!(chosen = try_a_provider(asked))) {
        if (!ask_yes_or_no("Try again?", true)) return exit_status::failed;
    }
    save_provider(*chosen);
    tell_user(fmt::format("Saved in {}, which only you can read.", saved_provider_path().native()));
    name_what_overrides(*chosen, asked);
    return exit_status::done;
}

void offer_setup(const invocation& asked) {
    if (names_a_model(configuration::load(asked.flags, asked.workspace))) return;
    if (ask_yes_or_no("No model is set up yet. Do that now?", true)) run_setup_command(asked);
}

}  // namespace whilst::cli
