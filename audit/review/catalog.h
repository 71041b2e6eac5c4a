#pragma once

#include "audit/verify/catalog.h"  // IWYU pragma: export
