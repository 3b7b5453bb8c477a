// An agent as a guest in a host's event loop: a scripted model starts a real job, and the host's timer ticks on.
#include <whilst/whilst.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <system_error>

namespace {

namespace asio = boost::asio;
namespace fs = std::filesystem;

class temporary_folder {
public:
    temporary_folder() {
        if (::mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
    }
    temporary_folder(const temporary_folder&) = delete;
    temporary_folder& operator=(const temporary_folder&) = delete;
    ~temporary_folder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    fs::path path() const { return path_; }

private:
    std::string path_ = fs::temp_directory_path() / "whilst-embed-XXXXXX";
};

class job_printer : public whilst::observer {
public:
    void on_job_started(const whilst::job_record& job) override {
        std::cout << "job " << job.handle << " started: " << whilst::text::printable(job.spec.command) << '\n';
    }

    void on_job_ended(const whilst::job_record& job) override {
        std::cout << "job " << job.handle << ' ' << to_string(job.status()) << '\n';
        completed_ = job.status() == whilst::job_status::completed;
    }

    bool completed() const { return completed_; }

private:
    bool completed_ = false;
};

// A real host would use whilst::make_http_model here.
std::shared_ptr<whilst::model> make_script() {
    const std::string arguments = R"({"command": "sleep 0.5; echo built", "run_in_background": true})";
    auto model = std::make_shared<whilst::scripted_model>();
    model->call({{.id = "build", .name = "shell", .arguments = arguments}})
        .say("The build is running.")
        .say("The build has ended.");
    return model;
}

asio::awaitable<void> converse(whilst::agent& agent) {
    const whilst::run_result result = co_await agent.async_run("Run the build in the background.");
    std::cout << "model: " << whilst::text::printable(result.text) << '\n';
}

asio::awaitable<void> tick() {
    asio::steady_timer timer(co_await asio::this_coro::executor);
    for (int count = 1;; ++count) {
        timer.expires_after(std::chrono::milliseconds(100));
        co_await timer.async_wait(asio::use_awaitable);
        std::cout << "host: tick " << count << '\n';
    }
}

bool run_host() {
    const temporary_folder folder;
    const auto printer = std::make_shared<job_printer>();

    whilst::agent_options options;
    options.model = make_script();
    options.tools = {whilst::tools::shell()};
    options.storage.workspace = folder.path();
    options.storage.state_home = folder.path() / "state";
    options.observer = printer;
    // The script is ours, so nobody need be asked.
    options.policy = [](const whilst::action&) {
        return whilst::ruling{.permission = whilst::permission::allow, .reason = {}};
    };

    asio::io_context context;
    whilst::agent agent(context.get_executor(), std::move(options));
    std::exception_ptr failure;
    asio::co_spawn(context, whilst::first_of(converse(agent), tick()), [&](std::exception_ptr thrown, std::size_t) {
        failure = std::move(thrown);
        agent.async_close(whilst::close_mode::cancel, [&](const std::exception_ptr& late) {
            if (!failure) failure = late;
        });
    });
    context.run();  // It returns by itself, since a closed agent leaves no work.

    if (failure) std::rethrow_exception(failure);
    return printer->completed();
}

}  // namespace

int main() {
    try {
        std::cout << std::unitbuf;
        return run_host() ? EXIT_SUCCESS : EXIT_FAILURE;
    } catch (const std::exception& failure) {
        std::cerr << "embed: " << failure.what() << '\n';
        return EXIT_FAILURE;
    }
}
