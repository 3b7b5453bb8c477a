#pragma once

#include "store/base/file_system.hpp"
#include "tools/checkpoints/snapshots/rows.hpp"

#include <whilst/async.hpp>

#include <map>

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace whilst::tools::checkpointing {

using byte_sink = std::function<void(std::string_view)>;

/// Append-only files that hold the copies of files and the lists of snapshots. An object is a run of zstd frames, each
/// with its length before it and its own checksum.
///
/// Objects are known by their place, not by their hash, so there is no index to load or to keep. A snapshot refers to
/// one pack alone, and a new pack starts with a whole copy of the tree, so an old one is removed whole and nothing is
/// ever compacted. Git's own objects are not used: the step that must be undone may be the one that destroyed them.
///
/// Failures are `storage_error` and `damaged_file`.
class packs {
public:
    /// The most that `add` takes at once.
    static constexpr std::size_t chunk = std::size_t{128} << 10U;

    packs(store::file_system& files, store::path folder);

    /// Oldest first. A pack's id is the time at which it was made.
    std::vector<std::int64_t> ids() const;
    store::path name_of(std::int64_t pack) const;
    bool has(std::int64_t pack) const { return files_.status(name_of(pack)).has_value(); }

    awaitable<void> read(object stored, pacer& pace, const byte_sink& sink);
    awaitable<std::string> read_whole(object stored, pacer& pace);
    template <typename Row>
    awaitable<std::vector<Row>> read_rows(object stored, pacer& pace) {
        const std::string bytes = co_await read_whole(stored, pace);
        co_return decode_rows<Row>(bytes);
    }

    /// One writer at a time may append. What it has not committed is not to be read, and is cut off by `abandon`.
    void append_to(std::int64_t pack);
    std::int64_t current() const { return current_; }
    /// An empty object, which `add` may lengthen until another is begun.
    object begin() const { return {current_, written_ + buffer_.size(), 0}; }
    void add(object& growing, std::string_view bytes);
    awaitable<object> put(std::string bytes, pacer& pace);
    /// Makes all that was added durable.
    void commit();
    void abandon();

private:
    store::file& opened(std::int64_t pack);
    void flush();

    store::file_system& files_;
    store::path folder_;
    std::map<std::int64_t, std::unique_ptr<store::file>> open_;
    std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
    std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> decompressor_;
    std::int64_t current_ = 0;
    std::uint64_t committed_ = 0;
    std::uint64_t written_ = 0;
    std::string buffer_;
    std::string scratch_;
};

}  // namespace whilst::tools::checkpointing
