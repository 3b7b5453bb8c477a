#pragma once

namespace whilst::cli {

/// The whole `whilst` program. Returns its exit status.
int run_program(int argc, const char* const* argv);

}  // namespace whilst::cli
