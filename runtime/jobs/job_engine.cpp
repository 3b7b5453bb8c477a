#include "runtime/jobs/job_engine.hpp"

#include "runtime/jobs/supervisor_state.hpp"
#include "runtime/process/keeper_source.hpp"
#include "runtime/storage/working_folder.hpp"

#include <ranges>

namespace whilst {

job_engine::job_engine(const asio::any_io_executor& where, supervisor_options given)
    : executor(where),
      options(std::move(given)),
      store(options.storage.jobs(options.secrets)),
      root(std::make_shared<working_folder>(options.storage)),
      keepers(
          std::make_shared<keeper_source>(where, options.storage, options.processes, options.secrets, options.clock)),
      recovery(where, options, executors),
      scope(options, std::bind_front(&recovery::report, &recovery)) {}

void job_engine::add_guest(const std::shared_ptr<supervisor_state>& guest) {
    guests_.remove_if([](const auto& one) { return one.expired(); });
    guests_.push_front(guest);
}

std::vector<std::shared_ptr<supervisor_state>> job_engine::guests() const {
    std::vector<std::shared_ptr<supervisor_state>> alive;
    for (const auto& one : guests_) {
        if (auto guest = one.lock()) alive.push_back(std::move(guest));
    }
    return alive;
}

awaitable<void> job_engine::close(close_mode mode) {
    is_closing_ = true;
    const auto all = guests();
    // Oldest first, so that a parent comes before its subagents.
    for (const auto& guest : all | std::views::reverse) guest->begin_closing(mode);
    for (const auto& guest : all) co_await guest->join();
    for (const auto& one : executors.all) {
        try {
            co_await one->close();
        } catch (const std::exception& failure) {
            recovery.report(failure.what());
        }
    }
    co_await keepers->close();
}

}  // namespace whilst
