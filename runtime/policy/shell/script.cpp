#include "policy/shell/script.hpp"
std::string whilst::shell_syntax::script_for(const std::string& c) {
    return c;
}
