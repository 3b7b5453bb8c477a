#pragma once

namespace whilst::cli {

/// `whilst demo`. Gives an exit status.
int play_demo();

}  // namespace whilst::cli
