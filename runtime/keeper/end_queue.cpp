#include "keeper/end_queue.hpp"

#include <climits>

#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <span>

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

namespace whilst::keeper {
namespace {

// Enough to overlap their waits for the disk.
constexpr std::size_t lane_count = 16;
constexpr time_t longest_wait_seconds = 10;

}  // namespace

struct end_queue::lane {
    /// Whether the `outcome` of locking means that we hold it.
    bool is_ours(int outcome) {
        if (outcome != EOWNERDEAD) return outcome == 0;
        // The name may be half written.
        spent_name.front() = '\0';
        return ::pthread_mutex_consistent(&mutex) == 0;
    }

    pthread_mutex_t mutex;
    std::atomic<int> waiting;
    std::array<char, PATH_MAX> spent_name;
};

end_queue::end_queue() {
    void* memory =
        ::mmap(nullptr, lane_count * sizeof(lane), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return;
    lanes_ = static_cast<lane*>(memory);
    pthread_mutexattr_t kind;
    ::pthread_mutexattr_init(&kind);
    ::pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    ::pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    for (lane& one : std::span(lanes_, lane_count)) ::pthread_mutex_init(&std::construct_at(&one)->mutex, &kind);
    ::pthread_mutexattr_destroy(&kind);
}

end_queue::~end_queue() {
    if (lanes_ != nullptr) ::munmap(lanes_, lane_count * sizeof(lane));
}

// Keepers' ids go up in steps of two or more, so they are spread by a prime first.
end_queue::lane* end_queue::own_lane() const {
    constexpr std::size_t prime = 251;
    return lanes_ == nullptr ? nullptr : &lanes_[static_cast<std::size_t>(::getpid()) % prime % lane_count];
}

std::unique_ptr<end_queue::turn> end_queue::await_turn() const {
    lane* own = own_lane();
    if (own == nullptr) return std::make_unique<turn>(nullptr);
    timespec limit{};
    ::clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_sec += longest_wait_seconds;
    ++own->waiting;
    const bool is_ours = own->is_ours(::pthread_mutex_clocklock(&own->mutex, CLOCK_MONOTONIC, &limit));
    --own->waiting;
    return std::make_unique<turn>(is_ours ? own : nullptr);
}

// Whoever holds the lane, or waits for it, will come here later.
void end_queue::tidy() const {
    lane* own = own_lane();
    if (own == nullptr || !own->is_ours(::pthread_mutex_trylock(&own->mutex))) return;
    turn brief(own);
    if (!brief.has_successor()) brief.take_file();
}

end_queue::turn::~turn() {
    if (lane_ != nullptr) ::pthread_mutex_unlock(&lane_->mutex);
}

store::spent_file end_queue::turn::take_file() {
    if (lane_ == nullptr || lane_->spent_name.front() == '\0') return {};
    store::spent_file left(store::native_file_system(), lane_->spent_name.data());
    lane_->spent_name.front() = '\0';
    return left;
}

void end_queue::turn::leave_file(store::spent_file spent) {
    if (lane_ == nullptr) return;
    const std::string name = spent.release();
    lane_->spent_name.at(name.copy(lane_->spent_name.data(), lane_->spent_name.size() - 1)) = '\0';
}

bool end_queue::turn::has_successor() const {
    return lane_ != nullptr && lane_->waiting > 0;
}

}  // namespace whilst::keeper
