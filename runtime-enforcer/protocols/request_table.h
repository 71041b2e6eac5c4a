// The messages that one side of a boundary accepts from the other, and the states in which it does.
// Anything else is a violation. For example:
//
//   inline constexpr RequestTable kFromGuest{
//       "the guest broke the protocol",
//       Accept<Hello>({Stage::kNew}, Stage::kGreeted),  // Once, because it changes the state.
//       Accept<Event>({Stage::kGreeted})};
//
// The table's user keeps the state, and may also change it, as when it sends a message itself.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <variant>

#include "support/error.h"

namespace cordon::enforcer {

template <typename Message, typename State>
struct RequestRow {
  uint32_t states = 0;  // A bit for each state that accepts the message.
  std::optional<State> next;
};

// `Message` is accepted in each of `states`. If `next` is given, the message leads to that state.
template <typename Message, typename State>
constexpr RequestRow<Message, State> Accept(std::initializer_list<State> states,
                                            std::optional<std::type_identity_t<State>> next = {}) {
  RequestRow<Message, State> row{.next = next};
  for (const State state : states) row.states |= uint32_t{1} << static_cast<int>(state);
  return row;
}

// Each message has at most one row, or the table does not compile.
template <typename State, typename... Messages>
class RequestTable : RequestRow<Messages, State>... {
 public:
  constexpr explicit RequestTable(const char* violation, RequestRow<Messages, State>... rows)
      : RequestRow<Messages, State>(rows)..., violation_(violation) {}

  const char* violation() const { return violation_; }
  llvm::Error Violation() const { return MakeError(violation_); }

  template <typename Variant>
  bool Accepts(State state, const Variant& message) const {
    return ((std::holds_alternative<Messages>(message) &&
             (RowOf<Messages>().states >> static_cast<int>(state) & 1) != 0) ||
            ...);
  }

  // Moves to the row's next state, and then calls `handle` with the message's own type. `handle`
  // needs an overload only for the messages that have a row.
  template <typename Variant, typename Handle>
  llvm::Error Dispatch(State& state, Variant& message, Handle handle) const {
    if (!Accepts(state, message)) return Violation();
    const auto take = [&]<typename T>(T& request) -> llvm::Error {
      using Message = std::remove_const_t<T>;
      if constexpr ((std::is_same_v<Message, Messages> || ...)) {
        state = this->template RowOf<Message>().next.value_or(state);
        return handle(request);
      } else {
        return this->Violation();
      }
    };
    return std::visit(take, message);
  }

 private:
  template <typename Message>
  const RequestRow<Message, State>& RowOf() const {
    return *this;
  }

  const char* violation_;
};

}  // namespace cordon::enforcer
