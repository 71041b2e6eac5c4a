// Carries out each request of a file operation. This process has the workload's rights and no
// others, so the kernel and the monitor judge its calls like any program's.
#pragma once

#include <string>

#include "runtime-enforcer/inside/call_server/files/host_link.h"

namespace cordon::enforcer::files {

// Each sends the whole answer but its Done. The first two return whether the file goes on.
bool Serve(HostLink& host, const Read& request);
bool Serve(HostLink& host, const Hold& request);
void Serve(HostLink& host, const List& request);
void Serve(HostLink& host, const Stat& request);
void Serve(HostLink& host, const SendTree& request);

void Serve(HostLink& host, const Write& request);
void Serve(HostLink& host, const MakeFolder& request);
void Serve(HostLink& host, const Remove& request);
void Serve(HostLink& host, const Rename& request);
void Serve(HostLink& host, const ReceiveTree& request);

// The absolute path of an open file, or an empty string.
std::string PlaceOf(int fd);

}  // namespace cordon::enforcer::files
