#pragma once

namespace whilst::keeper {

/// Forks a keeper for each socket that the host sends on `launcher_socket`, until the host and every keeper have gone.
///
/// Forking this small process costs the same whatever the size of the host. It is also a subreaper: if a keeper is
/// killed, that job's processes become the launcher's children, and it ends them.
///
/// The calling process is only a stand-in for the launcher. It exits with the launcher, or as soon as that stays on for
/// its jobs. Either way the host can reap its child when it closes, and has no zombie later.
int run_launcher();

}  // namespace whilst::keeper
