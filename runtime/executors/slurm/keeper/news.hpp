#pragma once

#include "runtime/executors/slurm/cluster_files.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

/// The formats of the files that a node and the follower share. Keepers of earlier releases use them too.
namespace whilst::slurm {

struct placed_notice {
    std::uint64_t place = 0;  ///< Counts from 1.
    std::uint8_t kind = 0;
    std::string text;
    int number = 0;
};

/// `<id>.news`.
struct news {
    std::int64_t at = 0;  ///< The heartbeat.
    std::vector<placed_notice> notices;
};

BOOST_DESCRIBE_STRUCT(placed_notice, (), (place, kind, text, number))
BOOST_DESCRIBE_STRUCT(news, (), (at, notices))

/// A file that is missing or damaged says nothing, since these are never synced.
template <typename Content>
Content read_json(const cluster_files& files, std::string_view kind) {
    const std::string stored = files.read(kind);
    Content read;
    if (!stored.empty()) try_to([&] { read = store::from_object<Content>(store::parse_object(stored)); });
    return read;
}

/// Who has written `<id>.cancel`, if anyone has.
inline std::optional<canceller> read_cancel(const cluster_files& files) {
    const std::string name = files.read("cancel");
    canceller who = canceller::user;
    boost::describe::enum_from_string(name.c_str(), who);
    return name.empty() ? std::nullopt : std::optional(who);
}

}  // namespace whilst::slurm
