#include "apps/cli/frontends/gists.hpp"

#include "apps/cli/terminal/approval.hpp"

#include <doctest/doctest.h>

namespace whilst::cli {
namespace {

TEST_CASE("a service that prints but is not ready is not called silent") {
    events::delivered batch;
    batch.events.push_back(
        json::object{{"kind", "job_stalled"}, {"reason", "not_ready"}, {"handle", "bg_0001"}, {"output", "starting"}});
    CHECK(gists_of_news(batch) == std::vector<std::string>{"bg_0001 is not ready after: starting"});
}

TEST_CASE("a job that was cancelled in the queue has no duration") {
    job_record job{.spec = {.command = "make"}, .queued = true};
    job.end = job_end{.status = job_status::cancelled, .never_started = true};
    CHECK(gist_of_end(job, "bg_0001") == "cancelled bg_0001: make (never started)");
}

TEST_CASE("a question names its command if other output may come between the two") {
    const approval_request request{.action = {.tool_name = "shell"}, .preview = "make test"};
    CHECK(question_about(request) == "Allow shell?");
    CHECK(question_about(request, true) == "Allow shell: make test?");
    approval_request subagents = request;
    subagents.asker = "bg_0001";
    CHECK(question_about(subagents) == "Allow shell for bg_0001: make test?");
}

}  // namespace
}  // namespace whilst::cli
