#include "runtime/executors/coroutine/executors.hpp"
#include "store/base/stream_masker.hpp"
#include "store/records/job_store.hpp"
#include "store/records/output_log.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

class coroutine_execution final : public execution, private job_output {
public:
    coroutine_execution(const job_record& job, const supervisor_options& options)
        : job_(job),
          secrets_(options.secrets),
          log_(options.processes.max_log_bytes,
               [jobs = options.storage.jobs(), id = job.id()] { return jobs.open_log(id); }) {
        if (job.handle.empty()) return;
        // Work that is resumed goes on with its log.
        const auto earlier = options.storage.jobs().open_log(job.id());
        log_.append(earlier->read(0, std::min(earlier->size(), options.processes.max_log_bytes)));
        log_.spill();
    }

    awaitable<job_end> wait(notice_handler on_notice) override {
        on_notice_ = std::move(on_notice);
        job_end end;
        std::string result;
        try {
            co_await isolated(perform(result));
        } catch (const error& failure) {
            end = {.status = job_status::failed, .error_code = failure.code()};
            result = failure.what();
        } catch (const std::exception&) {
            if (!is_cancellation(std::current_exception())) throw;
            end.status = job_status::cancelled;
        }
        log_.append(masker_.finish());
        if (log_.has_file()) log_.summarise(end, {}, secrets_);
        if (end.status != job_status::cancelled) end.content = std::move(result);
        job_.spec.work.reset();
        co_return end;
    }

    awaitable<bool> promote(const job_record& job) override {
        // Work that took itself for a foreground command to the last must not turn out to have been a job.
        if (is_over_) co_return false;
        job_.handle = job.handle;
        log_.spill();
        co_return true;
    }

    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override {
        co_return log_.read(offset, limit);
    }

private:
    awaitable<void> perform(std::string& result) {
        result = co_await job_.spec.work->run(*this);
        is_over_ = true;
    }

    void write(std::string_view text) override { log_.append(masker_.add(text)); }
    const job_record& job() const override { return job_; }
    void resume_as(std::string kind, json::object arguments) override {
        on_notice_({.what = job_notice::kind::resumable, .text = std::move(kind), .arguments = std::move(arguments)});
    }

    job_record job_;
    notice_handler on_notice_;
    bool is_over_ = false;
    std::vector<std::string> secrets_;
    store::stream_masker masker_{secrets_};
    store::output_log log_;
};

class coroutine_executor final : public job_executor {
public:
    explicit coroutine_executor(const supervisor_options& options) : options_(options) {}

    awaitable<std::unique_ptr<execution>> start(const job_record& job) override {
        if (!job.spec.work) {
            throw error(errc::background_execution_error, "the tool " + job.spec.tool_name + " is no longer offered");
        }
        co_return std::make_unique<coroutine_execution>(job, options_);
    }

private:
    const supervisor_options& options_;
};

}  // namespace

job_spec coroutine_job(std::string description, std::function<awaitable<std::string>(job_output&)> run) {
    return {.command = std::move(description),
            .kind = "coroutine",
            .work = std::make_shared<job_work>(job_work{std::move(run)})};
}

std::shared_ptr<job_executor> make_coroutine_executor(const supervisor_options& options) {
    return std::make_shared<coroutine_executor>(options);
}

}  // namespace whilst
