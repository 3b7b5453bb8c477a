#include "tools/checkpoints/snapshots/packs.hpp"

#include "store/base/files.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <boost/endian/buffers.hpp>
#include <fmt/format.h>

#include <zstd.h>

namespace whilst::tools::checkpointing {
namespace {

using frame_length = boost::endian::little_uint32_buf_t;
constexpr std::size_t largest_frame = ZSTD_COMPRESSBOUND(packs::chunk);
// One sync of a whole tree would hold the loop for all of its length.
constexpr std::size_t most_unsynced = std::size_t{1} << 20U;

}  // namespace

packs::packs(store::file_system& files, store::path folder)
    : files_(files),
      folder_(std::move(folder)),
      compressor_(nullptr, ZSTD_freeCCtx),
      decompressor_(nullptr, ZSTD_freeDCtx) {}

std::vector<std::int64_t> packs::ids() const {
    std::vector<std::int64_t> found;
    for (const std::string& name : files_.list(folder_)) {
        if (const auto id = text::parse_number<std::int64_t>(name)) found.push_back(*id);
    }
    std::ranges::sort(found);
    return found;
}

store::path packs::name_of(std::int64_t pack) const {
    return folder_ / std::to_string(pack);
}

store::file& packs::opened(std::int64_t pack) {
    auto& file = open_[pack];
    if (!file) file = files_.open(name_of(pack), store::open_mode::read);
    if (!file) throw error(errc::damaged_file, name_of(pack).native() + " is missing");
    return *file;
}

awaitable<void> packs::read(object stored, pacer& pace, const byte_sink& sink) {
    if (!decompressor_) decompressor_.reset(ZSTD_createDCtx());
    scratch_.resize(largest_frame);
    for (std::uint64_t done = 0; done < stored.size;) {
        const std::size_t most = std::min<std::uint64_t>(stored.size - done, sizeof(frame_length) + largest_frame);
        const std::string bytes = opened(stored.pack).read(stored.offset + done, most);
        frame_length length{0};
        const std::size_t start = bytes.copy(reinterpret_cast<char*>(length.data()), sizeof length);
        const std::string_view frame = std::string_view(bytes).substr(start, length.value());
        const std::size_t size =
            ZSTD_decompressDCtx(decompressor_.get(), scratch_.data(), chunk, frame.data(), frame.size());
        if (frame.empty() || ZSTD_isError(size) != 0) {
            throw error(errc::damaged_file,
                        fmt::format("{} is damaged at byte {}", name_of(stored.pack).native(), stored.offset + done));
        }
        sink(std::string_view(scratch_).substr(0, size));
        done += start + frame.size();
        if (pace.due()) co_await pace.rest();
    }
}

awaitable<std::string> packs::read_whole(object stored, pacer& pace) {
    std::string whole;
    const byte_sink append = [&whole](std::string_view bytes) { whole += bytes; };
    co_await read(stored, pace, append);
    co_return whole;
}

void packs::append_to(std::int64_t pack) {
    const store::path top = store::make_folders(files_, folder_);
    open_[pack] = store::create_file(files_, name_of(pack));
    current_ = pack;
    committed_ = written_ = opened(pack).size();
    if (committed_ == 0) store::sync_folders(files_, folder_, top);
}

void packs::add(object& growing, std::string_view bytes) {
    if (!compressor_) {
        compressor_.reset(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
    }
    scratch_.resize(largest_frame);
    const std::size_t size =
        ZSTD_compress2(compressor_.get(), scratch_.data(), scratch_.size(), bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) throw error(errc::storage_error, ZSTD_getErrorName(size));
    const frame_length length(static_cast<std::uint32_t>(size));
    buffer_.append(reinterpret_cast<const char*>(length.data()), sizeof length).append(scratch_, 0, size);
    growing.size += sizeof length + size;
    if (buffer_.size() >= most_unsynced) flush();
}

awaitable<object> packs::put(std::string bytes, pacer& pace) {
    object stored = begin();
    for (std::size_t done = 0; done < bytes.size(); done += chunk) {
        add(stored, std::string_view(bytes).substr(done, chunk));
        if (pace.due()) co_await pace.rest();
    }
    co_return stored;
}

void packs::flush() {
    if (buffer_.empty()) return;
    opened(current_).write(written_, buffer_);
    opened(current_).sync();
    written_ += buffer_.size();
    buffer_.clear();
}

void packs::commit() {
    flush();
    committed_ = written_;
}

void packs::abandon() {
    if (buffer_.empty() && written_ == committed_) return;
    buffer_.clear();
    written_ = committed_;
    // If this fails, the bytes only take up room until their pack expires.
    try_to([this] { opened(current_).truncate(committed_); });
}

}  // namespace whilst::tools::checkpointing
