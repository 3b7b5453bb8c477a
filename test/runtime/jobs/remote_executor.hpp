#pragma once

#include "store/base/files.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>
#include <whilst/job_executor.hpp>

#include <map>

namespace whilst::test {

/// Runs nothing, as if on a cluster: its jobs outlive every supervisor, hold no claim, and end when the test says so.
class remote_executor : public durable_executor {
public:
    struct job {
        job(const asio::any_io_executor& executor, job_record started)
            : record(std::move(started)), changed(executor) {}

        job_record record;
        condition changed;
        int contacts_lost = 0;
        std::vector<bool> attachments;  ///< Whether each was an owner's.
        std::vector<canceller> stops;
    };

    remote_executor(asio::any_io_executor executor, store::job_store records)
        : executor_(std::move(executor)), records_(std::move(records)) {}

    std::string type() const override { return "remote"; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& record) override {
        if (!record.handle.empty()) records_.create(records_.try_claim(record.id()).value(), record);
        co_return std::make_unique<link>(*this, jobs.try_emplace(record.id(), executor_, record).first->second);
    }

    awaitable<probe_result> probe(const job_record& record) override {
        using state = probe_result::state;
        if (probe_throws) throw std::runtime_error("the cluster is down");
        if (is_hidden) co_return probe_result{.found = state::unreachable, .reason = "the cluster is busy"};
        auto stored = records_.load(record.id());
        const state alive = jobs.contains(record.id()) ? state::running : state::gone;
        co_return probe_result{stored && stored->end ? state::ended : alive, stored};
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& record, bool as_owner) override {
        if (attach_throws) throw std::runtime_error("the node refuses us");
        job& found = jobs.at(record.id());
        found.attachments.push_back(as_owner);
        co_return std::make_unique<link>(*this, found);
    }

    void finish(job& ending, job_end end = {.exit_code = 0}) {
        ending.record.end = std::move(end);
        ending.changed.notify_all();
        if (ending.record.handle.empty()) return;
        records_.update(records_.try_claim(ending.record.id()).value(), ending.record, store::durability::lazy);
    }

    static void lose_contact(job& one) {
        ++one.contacts_lost;
        one.changed.notify_all();
    }

    std::map<std::string, job> jobs;  ///< One that is not here is gone.
    bool is_hidden = false;
    bool probe_throws = false;
    bool attach_throws = false;
    bool ignores_stops = false;

private:
    class link : public durable_execution {
    public:
        link(remote_executor& cluster, job& followed) : cluster_(cluster), job_(followed) {}

        awaitable<job_end> wait(notice_handler /*on_notice*/) override {
            while (!job_.record.end) {
                if (is_released_ || job_.contacts_lost > lost_before_) throw std::runtime_error("the line is dead");
                co_await job_.changed.wait();
            }
            co_return *job_.record.end;
        }

        void stop(canceller who) override {
            job_.stops.push_back(who);
            if (!job_.record.end && !cluster_.ignores_stops) cluster_.finish(job_, {.status = job_status::cancelled});
        }

        bool release(bool /*leftovers*/) override {
            is_released_ = true;
            job_.changed.notify_all();
            return true;
        }

        awaitable<bool> promote(const job_record& record) override {
            cluster_.records_.create(cluster_.records_.try_claim(record.id()).value(), record);
            job_.record = record;
            co_return true;
        }

        awaitable<output_slice> read(std::optional<std::uint64_t> /*offset*/, std::size_t /*limit*/) override {
            co_return output_slice{"live", 0, 4};
        }

    private:
        remote_executor& cluster_;
        job& job_;
        int lost_before_ = job_.contacts_lost;
        bool is_released_ = false;
    };

    asio::any_io_executor executor_;
    store::job_store records_;
};

}  // namespace whilst::test
