#include "demo_scenes.hpp"

#include "input.hpp"

#include <whilst/scripted_model.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

using stopwatch = std::chrono::steady_clock;

constexpr const char* sample_readme = "primes.sh prints the primes up to a limit.\n";

constexpr const char* sample_program = R"(seq 2 "$1" | factor | while read -r _ prime more; do
    [ -n "$more" ] || echo "$prime"
done
)";

constexpr const char* sample_tests = R"sh(passed=0
for case in 10:4 100:25 1000:168 10000:1229; do
    sleep 0.5  # stands in for a slow test
    [ "$(bash primes.sh "${case%:*}" | wc -l)" -eq "${case#*:}" ] || { echo "$case failed"; exit 1; }
    passed=$((passed + 1))
done
echo "$passed tests passed"
)sh";

constexpr const char* sample_lint = R"(sleep 1  # stands in for a slow linter
set -- *.sh
for script; do bash -n "$script" || exit; done
echo "$# scripts are well formed"
)";

tool_call background_call(std::string_view command) {
    const json::object arguments{{"command", command}, {"run_in_background", true}};
    return {.name = "shell", .arguments = json::serialize(arguments)};
}

// Like any model, a scripted one knows only what its request holds.
std::vector<json::value> job_ends_in(const model_request& request) {
    std::vector<json::value> ends;
    for (const auto& said : request.messages) {
        if (said->is_error) throw error("model_failed", "the demo cannot go on: " + said->text);
        if (said->role != role::user || !said->text.starts_with('{')) continue;
        auto event = json::parse(said->text).at("runtime_event");
        if (event.at("status") != "completed") {
            throw error("model_failed", "a job of the demo failed: " + json::serialize(event.at("result")));
        }
        ends.push_back(std::move(event));
    }
    return ends;
}

std::string sum_up(const std::vector<json::value>& ends, std::chrono::duration<double> taken) {
    std::string summary;
    double job_seconds = 0;
    for (const auto& end : ends) {
        const double seconds = end.at("duration_ms").to_number<double>() / 1000;
        job_seconds += seconds;
        summary += fmt::format("{} took {:.1f} s: {}.\n", std::string_view(end.at("handle").as_string()), seconds,
                               trimmed(end.at("result").at("content").as_string()));
    }
    return summary + fmt::format("That is {:.1f} s of jobs in {:.1f} s, and I read the README meanwhile.", job_seconds,
                                 taken.count());
}

// Ends the turn until `jobs` jobs have reported, however their events are batched.
void sum_up_after(scripted_model& script, std::size_t jobs, stopwatch::time_point start) {
    script.then([&script, jobs, start](const model_request& request) -> awaitable<model_reply> {
        const auto ends = job_ends_in(request);
        model_reply reply;
        if (ends.size() < jobs) {
            reply.message.text = fmt::format("{} of {} jobs done. I will wait for an event.", ends.size(), jobs);
            sum_up_after(script, jobs, start);
        } else {
            reply.message.text = sum_up(ends, stopwatch::now() - start);
        }
        co_return reply;
    });
}

scene overlap_scene() {
    auto script = std::make_shared<scripted_model>();
    script->call({background_call("bash test.sh"), background_call("bash lint.sh")}, "I will start both as jobs.");
    script->call({{.name = "read_file", .arguments = R"({"path":"README.md"})"}}, "They are running. Now the README.");
    sum_up_after(*script, 2, stopwatch::now());
    return {.prompt = "Run the tests and the linter in the background, read README.md meanwhile, then sum up.",
            .files = {{"README.md", sample_readme},
                      {"primes.sh", sample_program},
                      {"test.sh", sample_tests},
                      {"lint.sh", sample_lint}},
            .model = script};
}

}  // namespace

std::vector<scene (*)()> demo_scenes() {
    return {overlap_scene};
}

}  // namespace whilst::cli
