#pragma once

#include <cstdint>
#include <map>
#include <string>

using FuzzTarget = int (*)(const std::uint8_t* data, std::size_t size);

/// Each NAME_fuzz.cpp by its NAME.
std::map<std::string, FuzzTarget> fuzz_targets();
