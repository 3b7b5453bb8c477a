#include "apps/cli/frontends/interactive/history_file.hpp"

#include "store/base/files.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <sstream>

namespace whilst::cli {
namespace {

constexpr std::size_t history_limit = std::size_t{256} << 10U;
constexpr std::size_t longest_stored_line = std::size_t{16} << 10U;
constexpr const char* history_name = "input_history";

std::string last_bytes_of(store::file& file, std::size_t limit) {
    const auto size = file.size();
    return file.read(size - std::min<std::uint64_t>(size, limit), limit);
}

}  // namespace

std::vector<std::string> load_typed_lines(const storage& place) {
    std::vector<std::string> lines;
    const auto file = place.files->open(place.state_folder() / history_name, store::open_mode::read);
    std::istringstream stored(file ? last_bytes_of(*file, history_limit) : "");
    for (std::string line; std::getline(stored, line);) {
        boost::system::error_code damaged;
        const auto value = json::parse(line, damaged);
        if (const auto* typed = value.if_string()) lines.emplace_back(*typed);
    }
    return lines;
}

void store_typed_line(const storage& place, std::string_view line) {
    if (line.size() > longest_stored_line) return;
    place.make_state_folder();
    const auto file = place.files->open(place.state_folder() / history_name, store::open_mode::create);
    // Another session is writing at this instant, and a line of history is not worth waiting for.
    if (!file || !file->try_lock()) return;
    const auto entry = json::serialize(json::string(line)) + '\n';
    if (file->size() + entry.size() > history_limit) {
        auto kept = last_bytes_of(*file, history_limit / 2);
        kept.erase(0, kept.find('\n') + 1);
        file->write(0, kept);
        file->truncate(kept.size());
    }
    file->write(file->size(), entry);
}

}  // namespace whilst::cli
