#include "apps/cli/demo/demo_scenes.hpp"

#include "apps/cli/terminal/input.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace whilst::cli {
namespace {

/// Runs the same tests in both ways, and times each by the clock.
class timed_comparison {
public:
    message operator()(const sightings& seen) {
        if (seen.results.empty()) {
            lap();
            return saying("First one after another.", test_calls(false));
        }
        if (seen.results.size() == tests) {
            in_turn_ = lap();
            return saying(fmt::format("That took {:.1f} s. Now side by side.", in_turn_), test_calls(true));
        }
        for (const auto& end : seen.ends) expect_status(end, "completed");
        if (seen.ends.size() < tests) return saying(fmt::format("{} of {} are done.", seen.ends.size(), tests));
        return saying(fmt::format("{} tests passed: in {:.1f} s one after another, and in {:.1f} s side by side.",
                                  seen.ends.size(), in_turn_, lap()));
    }

private:
    using stopwatch = std::chrono::steady_clock;
    static constexpr std::size_t tests = 4;

    static std::vector<tool_call> test_calls(bool in_background) {
        std::vector<tool_call> calls(tests);
        for (std::size_t i = 0; i < tests; ++i)
            calls[i] = shell_call(fmt::format("bash test.sh {}", i + 1), in_background);
        return calls;
    }

    double lap() {
        const auto now = stopwatch::now();
        return std::chrono::duration<double>(now - std::exchange(lap_start_, now)).count();
    }

    stopwatch::time_point lap_start_;
    double in_turn_ = 0;
};

std::string account_of(const json::value& end) {
    expect_status(end, "completed");
    return fmt::format("{} took {:.1f} s: {}.", string_at(end, "handle"), seconds_of(end), last_line_of(end));
}

std::string last_word_of(std::string_view sentence) {
    sentence = sentence.substr(0, sentence.find_last_not_of(".?") + 1);
    return std::string(sentence.substr(sentence.rfind(' ') + 1));
}

message answer_meanwhile(const sightings& seen) {
    if (seen.results.empty()) return saying("", {shell_call("bash build.sh x86", true)});
    if (seen.said.size() == 1)
        return saying(seen.ends.empty() ? "The build is running." : account_of(seen.ends.front()));

    const auto file = last_word_of(seen.said.back());
    const auto read = seen.results_of("read_file");
    if (read.empty()) return saying("", {call_with("read_file", "path", file)});
    if (!seen.ends.empty()) return saying(account_of(seen.ends.front()));
    return saying(fmt::format(R"({} says "{}" The build is still running.)", file, trimmed(read.front())));
}

message change_course(const sightings& seen) {
    if (seen.results.empty()) return saying("", {shell_call("bash build.sh everything", true)});
    if (seen.said.size() == 1) return saying("This will take a while.");

    const auto& stopped = seen.ends.at(0);
    expect_status(stopped, "cancelled");
    if (seen.results.size() == 1) {
        return saying(fmt::format("{} was stopped after {:.1f} s.", string_at(stopped, "handle"), seconds_of(stopped)),
                      {shell_call("bash primes.sh " + last_word_of(seen.said.back()), false)});
    }
    return saying(fmt::format("There are {}.", trimmed(seen.results.back().second)));
}

int percent_of(const json::value& job) {
    if (job.at("status") == "completed") return 100;
    const auto line = last_line_of(job);
    int percent = 0;
    std::from_chars(line.data(), line.data() + line.size(), percent);
    return percent;
}

message query_the_rest(const sightings& seen) {
    const auto first = string_at(seen.ends.front(), "handle");
    std::vector<tool_call> queries;
    for (const auto& placeholder : seen.results_of("shell")) {
        const auto handle = string_at(json::parse(placeholder), "handle");
        if (handle != first) queries.push_back(call_with("query_background_job", "job_id", handle));
    }
    return saying(first + " ended first. How far are the others?", std::move(queries));
}

message cancel_the_laggard(const sightings& seen) {
    if (seen.results.empty()) {
        return saying("", {shell_call("bash build.sh x86", true), shell_call("bash build.sh arm", true),
                           shell_call("bash build.sh docs", true)});
    }
    if (seen.ends.empty()) return saying("All three are running.");

    std::vector<json::value> others;
    for (const auto& reply : seen.results_of("query_background_job")) others.push_back(json::parse(reply));
    if (others.empty()) return query_the_rest(seen);
    std::ranges::sort(others, {}, percent_of);
    const auto laggard = string_at(others.front(), "handle");
    const auto runner_up = string_at(others.back(), "handle");

    const auto cancelled = seen.results_of("cancel_background_job");
    if (cancelled.empty()) {
        return saying(fmt::format("{} is at {}% and {} at {}%, so {} goes.", runner_up, percent_of(others.back()),
                                  laggard, percent_of(others.front()), laggard),
                      {call_with("cancel_background_job", "job_id", laggard)});
    }
    expect_status(json::parse(cancelled.front()), "cancelled");
    // If the query showed the runner-up's end, no event brings it.
    const auto& second = seen.ends.size() > 1 ? seen.ends.back() : others.back();
    if (second.at("status") == "running") return saying(runner_up + " may finish.");
    return saying(fmt::format("{} {} {} was cancelled.", account_of(seen.ends.front()), account_of(second), laggard));
}

tool_call step_call(std::string_view command, std::string_view name, json::array after) {
    const json::object arguments{{"command", command}, {"name", name}, {"after", std::move(after)}};
    return {.name = "shell", .arguments = json::serialize(arguments)};
}

message release_once(const sightings& seen) {
    if (seen.results.empty()) {
        return saying("", {step_call("bash build.sh docs", "build", {}),
                           step_call("bash test.sh 1", "test", json::array(1, "build")),
                           step_call("bash release.sh", "release", json::array(1, "test"))});
    }
    if (seen.ends.empty()) return saying("The pipeline is on its way.");
    for (const auto& end : seen.ends) expect_status(end, "completed");
    const auto release =
        std::ranges::find(seen.ends, "release", [](const auto& end) { return string_at(end, "name"); });
    return saying(
        fmt::format("{} steps ran. {}", seen.ends.size(), release != seen.ends.end() ? account_of(*release) : ""));
}

}  // namespace

scene crash_scene() {
    return {.title = "The agent is killed, and its pipeline finishes without it",
            .prompt = "Build, test and publish the release.",
            .script = release_once,
            .crashes = true};
}

std::vector<scene> demo_scenes() {
    return {{.title = "Four jobs side by side, against one after another",
             .prompt = "Run the four tests in both ways, and time them.",
             .script = timed_comparison()},
            {.title = "A question is answered during a job",
             .prompt = "Build for x86.",
             .script = answer_meanwhile,
             .remark = "Meanwhile, what is in README.md?"},
            {.title = "An interrupt",
             .prompt = "Build everything.",
             .script = change_course,
             .remark = "Stop. Just count the primes up to 5000.",
             .remark_urgency = urgency::interrupt},
            {.title = "Three jobs at different speeds",
             .prompt = "Build x86, arm and docs. When the first ends, cancel the slowest.",
             .script = cancel_the_laggard},
            crash_scene()};
}

}  // namespace whilst::cli
