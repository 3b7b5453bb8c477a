#include "test/support/scratch.hpp"

#include "store/base/ids.hpp"

#include <fstream>
#include <sstream>

namespace whilst::test {

namespace fs = std::filesystem;

scratch::scratch() : path_(fs::canonical(fs::temp_directory_path()) / ("whilst-test-" + store::random_uuid())) {
    fs::create_directory(path_);
}

scratch::~scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

fs::path scratch::write(const fs::path& name, std::string_view content) const {
    fs::path target = path_ / name;
    fs::create_directories(target.parent_path());
    std::ofstream(target, std::ios::binary) << content;
    return target;
}

std::string scratch::read(const fs::path& name) const {
    std::ostringstream content;
    content << std::ifstream(path_ / name, std::ios::binary).rdbuf();
    return content.str();
}

}  // namespace whilst::test
