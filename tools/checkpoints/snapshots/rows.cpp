#include "tools/checkpoints/snapshots/rows.hpp"

#include <whilst/error.hpp>

#include <algorithm>

namespace whilst::tools::checkpointing {
namespace {

template <typename T>
concept number = std::is_integral_v<T> || std::is_enum_v<T>;

struct row_writer {
    void operator()(number auto given) {
        auto rest = static_cast<std::uint64_t>(given);
        for (; rest >= 0x80; rest >>= 7U) bytes += static_cast<char>(rest | 0x80U);
        bytes += static_cast<char>(rest);
    }
    void operator()(std::string_view text) {
        (*this)(text.size());
        bytes += text;
    }
    void operator()(const digest& hash) {
        (*this)(std::string_view(reinterpret_cast<const char*>(hash.data()), hash == digest{} ? 0 : hash.size()));
    }

    std::string bytes;
};

struct row_reader {
    std::string_view take(std::size_t size) {
        if (size > rest.size()) throw error(errc::damaged_file, "a list in a checkpoint is cut short");
        return std::exchange(rest, rest.substr(size)).substr(0, size);
    }
    std::uint64_t take_number() {
        std::uint64_t whole = 0;
        for (unsigned shift = 0;; shift = (shift + 7) % 64) {
            const std::uint64_t byte = static_cast<unsigned char>(take(1).front());
            whole |= (byte & 0x7FU) << shift;
            if (byte < 0x80) return whole;
        }
    }

    template <number T>
    void operator()(T& into) {
        into = static_cast<T>(take_number());
    }
    void operator()(std::string& into) { into = take(take_number()); }
    void operator()(digest& into) { std::ranges::copy(take(take_number()).substr(0, into.size()), into.begin()); }

    std::string_view rest;
};

/// The stored order of each type's members, for both directions.
template <typename T>
void each_member(auto& visit, T& whole) {
    using plain = std::remove_const_t<T>;
    const auto members = [&visit](auto&... member) { (each_member(visit, member), ...); };
    if constexpr (std::is_same_v<plain, object>) {
        members(whole.pack, whole.offset, whole.size);
    } else if constexpr (std::is_same_v<plain, entry>) {
        members(whole.what, whole.covered, whole.mode, whole.owner, whole.group, whole.names, whole.size, whole.inode,
                whole.modified_ns, whole.changed_ns, whole.born_ns, whole.hash, whole.content);
    } else if constexpr (std::is_same_v<plain, named_entry>) {
        members(whole.name, whole.facts);
    } else if constexpr (std::is_same_v<plain, folder_row>) {
        members(whole.path, whole.top, whole.listing);
    } else if constexpr (std::is_same_v<plain, change>) {
        members(whole.path, whole.from, whole.to);
    } else {
        visit(whole);
    }
}

}  // namespace

template <typename Row>
std::string encode_rows(const std::vector<Row>& rows) {
    row_writer writer;
    for (const Row& row : rows) each_member(writer, row);
    return std::move(writer.bytes);
}

template <typename Row>
std::vector<Row> decode_rows(std::string_view bytes) {
    std::vector<Row> rows;
    for (row_reader reader{bytes}; !reader.rest.empty();) each_member(reader, rows.emplace_back());
    return rows;
}

template std::string encode_rows(const std::vector<named_entry>&);
template std::string encode_rows(const std::vector<folder_row>&);
template std::string encode_rows(const std::vector<change>&);
template std::vector<named_entry> decode_rows(std::string_view);
template std::vector<folder_row> decode_rows(std::string_view);
template std::vector<change> decode_rows(std::string_view);

}  // namespace whilst::tools::checkpointing
