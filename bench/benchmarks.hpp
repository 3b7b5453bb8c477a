#pragma once

#include "report.hpp"

namespace whilst::bench {

/// The program's start-up with 10,000 finished jobs in the workspace, against none.
report finished_jobs();

}  // namespace whilst::bench
