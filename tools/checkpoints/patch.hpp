#pragma once

#include "tools/checkpoints/steps/attribution.hpp"
#include "tools/git_runner.hpp"

namespace whilst::tools::checkpointing {

/// What the claims come to, file by file. A file that is binary, large or past the patch's limit gets one line.
awaitable<std::string> patch_of(std::vector<claim> claims, packs& contents, pacer& pace);

/// The working folder against `HEAD`, and then the untracked files.
awaitable<std::string> patch_against_head(git_runner runner);

}  // namespace whilst::tools::checkpointing
