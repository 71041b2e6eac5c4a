// Policies with 10,000 conditions, and others made to be hard for decision diagrams.
#pragma once

namespace cordon {

// Prints the time and memory that each takes from its text to a proved filter or a refusal. False
// if any takes more than 2 s or 200 MiB.
bool MeasureLargePolicies();

}  // namespace cordon
