#include <cstdlib>
#include <filesystem>

#include "../../compiler/cache/disk_cache.h"
#include "catch.h"

using namespace tracefuse;

TEST_CASE("a full disk cache drops the entries that were used longest ago") {
  namespace fs = std::filesystem;
  std::string folder = fs::temp_directory_path() / "tracefuse-cache-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  setenv("TRACEFUSE_CACHE_DIR", folder.c_str(), 1);
  const auto entry = [&](const std::string& key) { return fs::path(folder) / "kernels" / (key + ".kernel"); };
  const auto age = [&](const std::string& key, int hours) {
    fs::last_write_time(entry(key), fs::file_time_type::clock::now() - std::chrono::hours(hours));
  };
  for (const char* key : {"used", "unused", "large"}) detail::store_on_disk(key, "code");
  fs::resize_file(entry("large"), 1 << 30);
  age("used", 3);
  age("unused", 2);
  age("large", 1);
  CHECK(detail::load_from_disk("used") == "code");
  detail::store_on_disk("00trims", "more");
  CHECK(detail::load_from_disk("used") == "code");
  CHECK(detail::load_from_disk("00trims") == "more");
  CHECK(!fs::exists(entry("large")));
  CHECK(!fs::exists(entry("unused")));
  unsetenv("TRACEFUSE_CACHE_DIR");
  fs::remove_all(folder);
}
