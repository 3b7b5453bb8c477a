#include "runtime/executors/local/local_executor.hpp"

#include "runtime/jobs/recovery.hpp"
#include "runtime/linux/system.hpp"

namespace whilst {
namespace {

class local_executor final : public durable_executor {
public:
    explicit local_executor(std::shared_ptr<keeper_source> keepers) : keepers_(std::move(keepers)) {}

    std::string type() const override { return "process"; }
    bool has_queue() const override { return true; }
    bool can_confine() const override { return true; }
    bool holds_claims() const override { return true; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& job) override {
        if (job.spec.kind != shell_kind) throw error(errc::invalid_arguments, "a local process must be a shell job");
        co_return co_await keepers_->start(job);
    }

    awaitable<probe_result> probe(const job_record& job) override {
        probe_result result = probe_by_claim(keepers_->place().jobs(), job.id());
        if (result.found != probe_result::state::gone) co_return result;
        // If somebody has deleted the log, its lock cannot be seen.
        if (os::connect_to(keeper::address_of(job.id()))) result.found = probe_result::state::running;
        co_return result;
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& job, bool as_owner) override {
        auto socket = os::connect_to(keeper::address_of(job.id()));
        if (!socket) co_return nullptr;
        const auto executor = co_await asio::this_coro::executor;
        auto found = std::make_unique<keeper_execution>(executor, std::move(socket), keepers_->timer());
        std::optional<keeper::message> opening;
        if (as_owner) opening = keeper::msg::own{};
        try {
            co_await found->open(std::move(opening));
        } catch (const error& failure) {
            // A keeper that was just exiting has left its end.
            if (failure.code() != keeper_lost || found->has_given_up()) throw;
            found.reset();
        }
        co_return found;
    }

    void forget(const std::string& job_id) override {
        if (const auto socket = os::connect_to(keeper::address_of(job_id)))
            keeper::stream().send(socket.get(), keeper::msg::forget{});
    }

private:
    std::shared_ptr<keeper_source> keepers_;
};

}  // namespace

std::shared_ptr<durable_executor> make_local_executor(std::shared_ptr<keeper_source> keepers) {
    return std::make_shared<local_executor>(std::move(keepers));
}

}  // namespace whilst
