#pragma once

#include "tools/mcp/connection_machine.hpp"
#include "tools/mcp/link.hpp"

namespace whilst::mcp {

/// One server, in whichever revision it speaks. It takes the steps that its `connection_machine` chooses.
class server {
public:
    /// The references must outlive it.
    server(const mcp_server_options& given, const client_parts& parts, std::function<link_factory> make_link);

    /// Does nothing unless the server is idle or has failed. Each request calls it.
    void start();
    /// Until it is ready or has failed. Cancellable.
    awaitable<void> until_settled() {
        return changed_.until([this] { return !machine_.is_starting(); });
    }
    awaitable<void> close();

    /// As the server lists them.
    const json::array& tools() const { return tools_; }
    /// Its name and state, for people.
    std::string describe() const;

    /// Gives a result, or else a task as `{server, taskId, session}`. Progress goes to `log`.
    /// A call that the server may have acted on is never sent again.
    awaitable<json::value> call(const json::value& tool, const json::object& arguments, job_output& log);
    /// Gives the task's result, or throws.
    awaitable<json::value> follow(json::value task, job_output& log);
    void cancel(json::value task);

    const mcp_server_options& settings;

private:
    using state = connection_machine::state;
    using event = connection_machine::event;

    void tell(event happened, const std::string& why = {});
    void report(const std::string& problem) const;
    awaitable<void> keep();
    awaitable<void> connect();
    awaitable<void> disconnect();
    awaitable<void> attend();
    awaitable<event> take_step(state step, std::string& why);
    awaitable<void> initialize();
    awaitable<void> list_tools();
    awaitable<void> listen();
    awaitable<json::value> send(std::string method, json::object params = {}, json::object headers = {});
    awaitable<json::value> request(std::string method, json::object params, json::object headers);
    awaitable<json::value> request_about(json::value task, std::string method, json::object params = {});
    awaitable<json::value> poll(const json::value& task);
    awaitable<void> send_cancellation(json::value task);
    void on_notification(std::string_view method, const json::value& params);

    const client_parts& parts_;
    std::function<link_factory> make_link_;
    connection_machine machine_;
    rpc::peer peer_;
    std::shared_ptr<link> link_;
    json::value capabilities_;
    json::array tools_;
    std::string failure_;  ///< Why it last failed, unless it has been ready since.
    std::int64_t last_token_ = 0;
    std::map<std::int64_t, job_output*> progress_logs_;
    condition changed_{parts_.processes.get_executor()};
    task_group connection_{parts_.processes.get_executor()};
    task_group cancellations_{parts_.processes.get_executor()};
};

}  // namespace whilst::mcp
