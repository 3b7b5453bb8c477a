#pragma once

#include "store/base/descriptor.hpp"

namespace whilst::keeper {

/// Forks a keeper for each socket that `host` sends, and returns when the host and every keeper have gone.
/// It writes a byte to `staying` if keepers outlive the host.
///
/// Forking this small process costs the same whatever the size of the host. It is also a subreaper: if a keeper is
/// killed, that job's processes become the launcher's children, and it ends them.
void run_launcher(store::descriptor host, store::descriptor staying);

}  // namespace whilst::keeper
