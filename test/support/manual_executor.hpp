#pragma once

#include <whilst/error.hpp>
#include <whilst/job_executor.hpp>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace whilst::test {

/// Runs nothing. A job ends when the test says so.
class manual_executor : public job_executor {
public:
    struct job {
        job(const asio::any_io_executor& executor, job_record started)
            : record(std::move(started)), changed(executor) {}

        void finish(std::string output = {}, int exit_code = 0) {
            end = job_end{.status = exit_code == 0 ? job_status::completed : job_status::failed,
                          .exit_code = exit_code,
                          .content = std::move(output)};
            changed.notify_all();
        }

        void crash() {
            crashed = true;
            changed.notify_all();
        }

        job_record record;
        condition changed;
        notice_handler tell;
        std::optional<job_end> end;
        bool crashed = false;
        bool stopped = false;
    };

    explicit manual_executor(asio::any_io_executor executor) : executor_(std::move(executor)) {}

    awaitable<std::unique_ptr<execution>> start(const job_record& record) override {
        if (refuses) throw std::runtime_error("the cluster is down");
        co_return std::make_unique<manual_execution>(jobs.emplace_back(std::make_shared<job>(executor_, record)));
    }

    awaitable<void> close() override {
        ++closes;
        co_return;
    }

    std::vector<std::shared_ptr<job>> jobs;
    bool refuses = false;
    int closes = 0;

private:
    class manual_execution : public execution {
    public:
        explicit manual_execution(std::shared_ptr<job> controlled) : job_(std::move(controlled)) {}

        awaitable<job_end> wait(notice_handler on_notice) override {
            job_->tell = std::move(on_notice);
            try {
                while (!job_->end && !job_->crashed) co_await job_->changed.wait();
            } catch (const boost::system::system_error&) {
                job_->stopped = true;
                throw;
            }
            if (job_->crashed) throw std::runtime_error("the node went away");
            co_return *job_->end;
        }

    private:
        std::shared_ptr<job> job_;
    };

    asio::any_io_executor executor_;
};

}  // namespace whilst::test
