#include "bench/benchmarks.hpp"
#include "bench/rig.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::bench {
namespace {

using asio::ip::tcp;

/// A scripted Chat Completions server on loopback: it asks for one job, then says "done" to whatever follows.
class one_job_server {
public:
    std::string url() const { return fmt::format("http://127.0.0.1:{}/v1", acceptor_.local_endpoint().port()); }

    /// Serves one connection until the program closes it.
    void serve() {
        tcp::socket client = acceptor_.accept();
        const json::object function{{"name", "shell"}, {"arguments", job_calls(1, "true")[0].arguments}};
        std::string delta = R"({"tool_calls":[{"id":"j","function":)" + json::serialize(function) + "}]}";
        for (; read_request(client); delta = R"({"content":"done"})") {
            const auto body =
                R"(data: {"choices":[{"finish_reason":"stop","delta":)" + delta + "}]}\n\ndata: [DONE]\n\n";
            const auto reply =
                fmt::format("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {}\r\n\r\n{}",
                            body.size(), body);
            asio::write(client, asio::buffer(reply));
        }
    }

private:
    static bool read_request(tcp::socket& client) {
        std::string text;
        boost::system::error_code closed;
        const std::size_t header = asio::read_until(client, asio::dynamic_buffer(text), "\r\n\r\n", closed);
        if (closed) return false;
        const std::string_view name = "ength: ";
        const std::size_t missing = header + std::stoul(text.substr(text.find(name) + name.size())) - text.size();
        asio::read(client, asio::dynamic_buffer(text), asio::transfer_exactly(missing));
        return true;
    }

    asio::io_context context_;
    tcp::acceptor acceptor_{context_, {asio::ip::address_v4::loopback(), 0}};
};

void fill_with_jobs(const site& where, std::size_t conversations, std::size_t jobs_each) {
    asio::io_context context(1);
    for (std::size_t i = 0; i < conversations; ++i) {
        const auto script = std::make_shared<scripted_model>();
        script->call(job_calls(jobs_each, "echo finished"));
        agent worker(context.get_executor(), where.agent_settings(script));
        run_to_end(context, worker.async_run("Run them."));
        run_to_end(context, worker.async_close());
    }
}

double time_program(one_job_server& server, const site& where, bool resume) {
    std::vector<std::string> arguments{WHILST_PROGRAM, "run", "Go.", "--yes", "-C", where.place().workspace};
    if (resume) arguments.emplace_back("--continue");
    const stopwatch watch;
    const pid_t program =
        spawn(std::move(arguments), {"PATH=/usr/bin:/bin", "OPENAI_MODEL=scripted", "OPENAI_BASE_URL=" + server.url(),
                                     "XDG_STATE_HOME=" + (where.root() / "state").native()});
    server.serve();
    reap(program);
    return watch.milliseconds();
}

}  // namespace

report finished_jobs() {
    const site full;
    const site empty;
    fill_with_jobs(full, 100, 100);
    ::sync();

    one_job_server server;
    report rows;
    for (const char* name : {"A new run", "`--continue`"}) {
        rows.push_back({.name = fmt::format("{} of one job, beside 10,000 finished jobs", name),
                        .unit = "ms",
                        .reference_name = "in a fresh workspace",
                        .goal = goal::ratio_at_most,
                        .target = 2});
    }
    for (int round = 0; round < 21; ++round) {
        for (const bool resume : {false, true}) {
            rows[resume ? 1 : 0].measured.add(time_program(server, full, resume));
            rows[resume ? 1 : 0].reference.add(time_program(server, empty, resume));
        }
    }
    return rows;
}

}  // namespace whilst::bench
