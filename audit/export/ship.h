// Sends a store's events and records to ClickHouse. It keeps no state of its own: it asks the
// server what it has and sends the rest, so it can be killed at any moment and run again.
#pragma once

#include <cstdint>

#include "audit/export/clickhouse.h"
#include "audit/review/store_source.h"

namespace cordon::audit {

struct Shipment {
  uint64_t runs = 0;  // Runs that were new to the server or had changed.
  uint64_t events = 0;
};

llvm::Expected<Shipment> Ship(StoreSource& source, const RunFilter& filter,
                              const ClickHouse& server);

}  // namespace cordon::audit
