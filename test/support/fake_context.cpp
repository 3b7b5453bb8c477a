#include "test/support/fake_context.hpp"

#include <stdexcept>

namespace whilst::test {
namespace {

[[noreturn]] void refuse_jobs() {
    throw std::logic_error("a fake context has no jobs");
}

}  // namespace

awaitable<tool_result> fake_context::submit(job_spec /*spec*/) {
    refuse_jobs();
}

awaitable<tool_result> fake_context::run_command(job_spec /*spec*/, std::optional<duration> /*promote_after*/) {
    refuse_jobs();
}

awaitable<std::string> fake_context::delegate(subagent_spec /*spec*/) {
    refuse_jobs();
}

supervisor& fake_context::jobs() {
    refuse_jobs();
}

awaitable<std::string> fake_context::filter_output(const job_record& /*job*/, std::string output) {
    co_return output;
}

}  // namespace whilst::test
