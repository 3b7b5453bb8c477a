#include "test/guest/host.hpp"

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>

#include <thread>

namespace whilst::test {
namespace {

struct token_host : host, loop {
    ~token_host() {
        worker.async_close(close_mode::cancel, [](const std::exception_ptr&) {});
        drain();
    }

    void drain() {
        context.restart();
        context.run();
    }

    auto note_outcome() {
        return [this](const std::exception_ptr& problem, const run_result& result) {
            failure = problem;
            answer = result.text;
        };
    }

    void check_job_was_run() const {
        CHECK(!failure);
        CHECK(answer == "done");
        CHECK(mentions(*model, "job-42"));
    }

    std::shared_ptr<scripted_model> model = job_script();
    agent worker{executor(), options_for(model)};
    asio::cancellation_signal stop;
    std::exception_ptr failure;
    std::optional<std::string> answer;
};

TEST_CASE_FIXTURE(token_host, "a callback") {
    worker.async_run("Go.", note_outcome());
    drain();
    check_job_was_run();
}

TEST_CASE_FIXTURE(token_host, "a deferred operation starts only when it is called, and one that is dropped never") {
    static_cast<void>(worker.async_run("Never.", asio::deferred));
    auto later = worker.async_run("Go.", asio::deferred);
    drain();
    CHECK(model->request_count() == 0);
    std::move(later)(note_outcome());
    drain();
    check_job_was_run();
    CHECK(!mentions(*model, "Never."));
}

TEST_CASE_FIXTURE(token_host, "use_awaitable") {
    answer = run(worker.async_run("Go.", asio::use_awaitable)).text;
    check_job_was_run();
}

TEST_CASE_FIXTURE(token_host, "use_future gives a value or throws") {
    auto result = worker.async_run("Go.", asio::use_future);
    auto second = worker.async_run("Me too.", asio::use_future);
    drain();
    answer = result.get().text;
    check_job_was_run();
    CHECK(error_from([&] { second.get(); }).code() == "agent_busy");
}

TEST_CASE_FIXTURE(token_host, "a handler is not called inside the call that starts it, even to fail") {
    run(worker.async_close());
    asio::post(context, [&] {
        worker.async_run("Go.", note_outcome());
        CHECK(!answer);
    });
    drain();
    CHECK(failure);
}

TEST_CASE_FIXTURE(token_host, "a handler runs on its own executor, which is kept busy until then") {
    asio::io_context other;
    worker.async_run("Go.", asio::bind_executor(other, note_outcome()));
    other.poll();
    CHECK(!other.stopped());
    drain();
    CHECK(!answer);
    other.run();
    check_job_was_run();
}

TEST_CASE_FIXTURE(token_host, "an operation may be cancelled before the context has run") {
    worker.async_run("Never.", asio::bind_cancellation_slot(stop.slot(), note_outcome()));
    stop.emit(asio::cancellation_type::terminal);
    drain();
    CHECK(is_cancellation(failure));
    CHECK(model->request_count() == 0);

    worker.async_run("Go.", note_outcome());
    drain();
    check_job_was_run();
}

TEST_CASE_FIXTURE(token_host, "only terminal cancellation stops a run, and its job is left for the next") {
    *model = {};
    model->call({job_call("job", gate() + "; echo job-$((6 * 7))")});
    worker.async_run("Go.", asio::bind_cancellation_slot(stop.slot(), note_outcome()));
    until([&] { return model->request_count() == 2; });
    stop.emit(asio::cancellation_type::partial | asio::cancellation_type::total);
    settle();
    CHECK(!answer);
    stop.emit(asio::cancellation_type::terminal);
    until([&] { return answer.has_value(); });
    CHECK(is_cancellation(failure));
    CHECK(worker.jobs().running().size() == 1);

    workspace.write("go");
    worker.async_run("", note_outcome());
    drain();
    check_job_was_run();
}

TEST_CASE_FIXTURE(token_host, "a close cannot be cancelled") {
    run(worker.jobs().async_submit({.command = "sleep 300"}));
    bool closed = false;
    const auto on_close = [&](const std::exception_ptr& problem) { closed = !problem; };
    worker.async_close(close_mode::cancel, asio::bind_cancellation_slot(stop.slot(), on_close));
    while (!closed && !context.stopped()) {
        stop.emit(asio::cancellation_type::terminal);
        context.run_one();
    }
    CHECK(closed);
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(host, "an agent stays on its strand when several threads run the context") {
    using strand_type = asio::strand<asio::io_context::executor_type>;
    struct strand_watch : observer {
        explicit strand_watch(strand_type own) : strand(std::move(own)) {}
        void on_request() override { note(); }
        void on_job_ended(const job_record& /*job*/) override { note(); }
        void note() { ++(strand.running_in_this_thread() ? inside : outside); }

        strand_type strand;
        int inside = 0;
        int outside = 0;
    };
    asio::io_context context;
    const auto watch = std::make_shared<strand_watch>(asio::make_strand(context));
    const auto model = job_script();
    auto options = options_for(model);
    options.observer = watch;
    agent worker(watch->strand, std::move(options));
    worker.async_run("Go.", [&](const std::exception_ptr&, const run_result&) {
        watch->note();
        worker.async_close(close_mode::cancel, [&](const std::exception_ptr&) { watch->note(); });
    });
    {
        std::vector<std::jthread> threads(3);
        for (auto& thread : threads) thread = std::jthread([&] { context.run(); });
    }
    CHECK(mentions(*model, "job-42"));
    CHECK(watch->inside >= 6);
    CHECK(watch->outside == 0);
}

}  // namespace
}  // namespace whilst::test
