// What pools need from the process as a whole: a heartbeat, and safe forks.

#ifndef TENSORSTOW_POOL_CARETAKER_H_
#define TENSORSTOW_POOL_CARETAKER_H_

#include "tensorstow/arena/budget.h"

namespace tensorstow {

// Locks are taken in this order: the caretaker's, a budget's, a ward's.
class Ward {
 public:
  // Called about once a second, on the caretaker's thread.
  virtual void Tend() = 0;
  // Brings the ward to rest, and keeps it so until AfterFork.
  virtual void BeforeFork() = 0;
  virtual void AfterFork(bool in_child) = 0;

 protected:
  ~Ward() = default;
};

// These are thread-safe. No call reaches a ward once RemoveWard has returned.
void AddWard(Ward& ward, Budget& budget);
void RemoveWard(Ward& ward);

// Starts the one thread that tends all wards, unless it runs. It ends when no
// ward is left, and a forked child has none until it calls this.
void WakeCaretaker();

}  // namespace tensorstow

#endif  // TENSORSTOW_POOL_CARETAKER_H_
