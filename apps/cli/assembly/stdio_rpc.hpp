#pragma once

#include "apps/cli/assembly/host.hpp"
#include "runtime/rpc/json_rpc.hpp"

namespace whilst::cli {

/// For `rpc::peer::handlers::post`: one line on stdout.
void post_on_stdout(host& program, const json::value& message);

/// Gives `other` each line of stdin. At the end of input, what is under way has a second to finish. It reads no more
/// whilst much is waiting to be written.
awaitable<int> serve_stdin(host& program, rpc::peer& other);

}  // namespace whilst::cli
