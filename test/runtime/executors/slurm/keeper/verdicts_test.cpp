#include "runtime/executors/slurm/keeper/verdicts.hpp"

#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using next_action = slurm::verdict::action;

constexpr const char* out_of_time = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO TIME LIMIT ***\n";
constexpr const char* preempted = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO PREEMPTION ***\n";
constexpr const char* cancelled_outside = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 12:00 ***\n";

/// The job `a`, which was submitted at the time 1000.
struct judged {
    void hear(std::string_view answer) { queue = slurm::parse_queue(answer); }
    slurm::verdict step() const { return slurm::judge("a", facts, queue, now); }

    /// Plays the follower's part in `note_absence`.
    void miss() {
        REQUIRE(step().next == next_action::note_absence);
        facts.missing = {facts.heartbeat, now};
    }

    slurm::job_facts facts{.sent_at = 1000};
    slurm::queue_view queue;
    std::int64_t now = 5000;
};

TEST_CASE_FIXTURE(judged, "no verdict is given whilst Slurm has the job, or may have") {
    for (const char* answer : {"2000 \nwhilst-a PENDING Resources\n", "2000 \nwhilst-a RUNNING None\n",
                               "2000 \nwhilst-a COMPLETING None\n", "2000 \nwhilst-a A_STATE_OF_TOMORROW None\n",
                               "2000 \nwhilst-a FAILED None\nwhilst-a PENDING None\nwhilst-a COMPLETED None\n",
                               "2000 Slurm does not answer: Connection refused", "999 \n", "", "nonsense"}) {
        hear(answer);
        CHECK_MESSAGE(step().next == next_action::wait, answer);
    }
}

TEST_CASE_FIXTURE(judged, "a dropped job has not begun only if the claim says so") {
    hear("1000 \nwhilst-b RUNNING None\n");
    CHECK(step().next == next_action::try_claim);
    facts.has_begun = false;
    CHECK(step().next == next_action::end);
    CHECK(step().end.status == job_status::interrupted);

    hear("2000 \nwhilst-a CANCELLED None\n");
    CHECK(step().end.status == job_status::cancelled);
    CHECK(step().end.cancelled_by == canceller::user);

    hear("2000 \nwhilst-a FAILED NonZeroExitCode\n");
    facts.messages = "exec: keeper: not found";
    CHECK(step().end.error_code == "shell_start_failed");
    CHECK(contains(step().end.content, "as FAILED"));
    CHECK(contains(step().end.content, "keeper: not found"));

    facts.cancelled_by = canceller::model;
    CHECK(step().end.status == job_status::cancelled);
    CHECK(step().end.cancelled_by == canceller::model);
}

TEST_CASE_FIXTURE(judged, "a started job is lost a minute after it went missing") {
    facts.has_begun = true;
    hear("2000 \nwhilst-a NODE_FAIL None\n");
    miss();
    now += 59'999;
    CHECK(step().next == next_action::wait);
    now += 1;
    REQUIRE(step().next == next_action::end);
    CHECK(step().end.status == job_status::interrupted);
    CHECK(contains(step().end.content, "says NODE_FAIL"));

    SUBCASE("as Slurm says, if Slurm stopped it") {
        facts.messages = out_of_time;
        CHECK(step().end.status == job_status::timed_out);
    }
    SUBCASE("but not whilst the controller is away") {
        hear("65000 Slurm does not answer");
        CHECK(step().next == next_action::wait);
    }
}

TEST_CASE_FIXTURE(judged, "a job that Slurm has forgotten lives for as long as its heart beats") {
    facts.has_begun = true;
    hear("2000 \n");
    for (int beat = 0; beat < 10; ++beat, now += 70'000) {
        facts.heartbeat = now;
        miss();
    }
    REQUIRE(step().next == next_action::end);
    CHECK(contains(step().end.content, "has forgotten it"));
}

TEST_CASE("Slurm's messages say why it stopped a job, unless whilst did") {
    const auto amended = [](job_status status, const char* messages, std::optional<canceller> who = {}) {
        job_end end{.status = status};
        slurm::apply_stop_reason(end, messages, who);
        return end;
    };
    for (const job_status own : {job_status::completed, job_status::failed, job_status::interrupted}) {
        CHECK(amended(own, "a warning about the TIME LIMIT").status == own);
        CHECK(amended(own, out_of_time).status == job_status::timed_out);
        CHECK(amended(own, preempted).status == job_status::interrupted);
        CHECK(amended(own, cancelled_outside).cancelled_by == canceller::user);
        CHECK(amended(own, cancelled_outside, canceller::model).cancelled_by == canceller::model);
    }
    CHECK(amended(job_status::timed_out, cancelled_outside).status == job_status::timed_out);
    CHECK(amended(job_status::cancelled, out_of_time).status == job_status::cancelled);
}

TEST_CASE("a job's reason is why it is pending, or why that is unknown") {
    const job_record job{.spec = {.id = "a-b"}, .queued = true};
    CHECK(slurm::parse_queue("1 \nwhilst-a-b PENDING Nodes are DOWN \n").reason_for(job) == "Nodes are DOWN");
    CHECK(slurm::parse_queue("1 \nwhilst-a-b RUNNING None").reason_for(job).empty());
    CHECK(slurm::parse_queue("1 Slurm does not answer\n").reason_for(job) == "Slurm does not answer");
}

}  // namespace
}  // namespace whilst::test
