#pragma once

#include <whilst/store/spent_file.hpp>

#include <memory>

namespace whilst::keeper {

/// Has the keepers of one launcher store their ends a few at a time, in memory that they inherit from it.
///
/// Thousands that sync one folder together spend most of their time waking each other. In a queue, each can also write
/// its record into the file of the record that the one before it replaced.
class end_queue {
    struct lane;

public:
    /// Held from before an end is written until it is synced. A holder's death ends it.
    class turn {
    public:
        explicit turn(lane* held) : lane_(held) {}
        turn(const turn&) = delete;
        turn& operator=(const turn&) = delete;
        ~turn();

        /// What an earlier turn left, if anything.
        store::spent_file take_file();
        void leave_file(store::spent_file spent);
        bool has_successor() const;

    private:
        lane* lane_;  ///< Null if the wait was given up, in which case the end is stored all the same.
    };

    end_queue();
    end_queue(const end_queue&) = delete;
    end_queue& operator=(const end_queue&) = delete;
    ~end_queue();

    /// Blocks, for a bounded time.
    std::unique_ptr<turn> await_turn() const;
    /// Removes a file that was left for nobody.
    void tidy() const;

private:
    lane* own_lane() const;

    lane* lanes_ = nullptr;
};

}  // namespace whilst::keeper
