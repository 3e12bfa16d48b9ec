// Updating a file that several processes share. Failures throw Error, naming the file and the cause.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace epifuse::detail {

// Replaces the file with the text that `make_text` returns, so that a reader sees all of the old text or
// all of the new. Other updates of the file wait meanwhile, so `make_text` may build on what it holds.
void update_file(const std::filesystem::path& path, const std::function<std::string()>& make_text);

}  // namespace epifuse::detail
