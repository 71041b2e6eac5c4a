// Supplies the server's sandboxes: from those on standby if it can, and otherwise new ones. It
// hands each sandbox out once, and never takes one back.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <string>

#include "runtime-enforcer/commands/serve/later.h"
#include "runtime-enforcer/commands/serve/launcher.h"
#include "runtime-enforcer/commands/serve/served_sandbox.h"

namespace cordon::enforcer::serve {

class Pool {
 public:
  struct Order {
    owner::Launch launch;  // It has a claim.
    // Asked when the order's turn comes, so that a client who has gone causes no run.
    std::function<bool()> is_wanted;
    // Called once, perhaps before Get returns.
    std::function<void(llvm::Expected<ServedSandbox::Pointer> sandbox)> done;
  };

  // Starts to fill the pool.
  Pool(EventLoop& loop, const Launcher& launcher, size_t size);

  void Get(Order order);

  // Ends the sandboxes on standby, and makes no more of them.
  void Close();

  size_t ready() const { return ready_.size(); }
  size_t in_use() const { return in_use_; }  // It counts the orders that are not yet filled.
  bool is_empty() const { return in_use_ == 0 && monitors_ == 0; }

 private:
  void Deliver(const Order& order, llvm::Expected<ServedSandbox::Pointer> sandbox);
  void StartOrders();
  void Launch(const owner::Launch& launch,
              const std::function<void(llvm::Expected<ServedSandbox::Pointer>)>& started);
  void Refill();
  void RefillAfter(std::chrono::milliseconds delay);
  void OnStandby(const ServedSandbox::Pointer& sandbox);
  void OnStandbyFailed(const std::string& reason);
  void Discard();
  void Tell(const std::string& lines);

  EventLoop& loop_;
  const Launcher& launcher_;
  size_t size_;
  size_t cores_;
  std::deque<ServedSandbox::Pointer> ready_;
  std::deque<Order> waiting_;
  size_t starting_ = 0;  // For orders.
  size_t filling_ = 0;   // For the pool.
  size_t in_use_ = 0;
  size_t monitors_ = 0;
  Alarm refill_{loop_};
  std::chrono::milliseconds retry_delay_{};
  std::string last_told_;
};

}  // namespace cordon::enforcer::serve
