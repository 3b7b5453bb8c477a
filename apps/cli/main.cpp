#include "apps/cli/commands/commands.hpp"

int main(int argc, char** argv) {
    return whilst::cli::run_program(argc, argv);
}
