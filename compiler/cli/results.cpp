#include "results.h"

#include <fmt/format.h>
#include <minizip/zip.h>

#include <algorithm>
#include <set>
#include <span>

#include "files.h"
#include "terminal.h"
#include "tracefuse/runtime/npy.h"
#include "tracefuse/runtime/replacement.h"
#include "value_text.h"

namespace tracefuse::cli {
namespace {

using Form = Type::Form;

// An option may turn out to have no None, and lists to have one length, but a script should not depend on that.
bool is_dense(const Type& type) {
  return type.form() == Form::regular ? is_dense(type.content()) : type.form() == Form::number;
}

Buffer dense_items(const Array& array) {
  const std::vector<std::int64_t> shape = array.shape();
  Buffer items = array.parts().at(0);
  if (items.shape != shape) items = detail::subrange(items, 0, Buffer{.shape = shape}.count());
  return detail::reshaped(items.is_contiguous() && !items.swapped ? items : detail::packed_copy(items), shape);
}

void check_destination(std::span<const detail::Port> results, const std::string& path) {
  const std::string extension = extension_of(path);
  const bool holds_several = extension == ".npz" || extension == ".json";
  if (!holds_several && extension != ".npy" && !is_of_json_lines(extension))
    throw ValueError(fmt::format("{}: a result is written as .npy, .npz, .json or .jsonl", path));
  if (results.size() != 1 && !holds_several)
    throw ValueError(
        fmt::format("there are {} results; give an -o for each, or one .npz or .json file", results.size()));
  for (const detail::Port& result : results) {
    if (extension.starts_with(".np") && !is_dense(result.type)) {
      throw TypeError(fmt::format("{} cannot hold {}, which is {}; write it as .json, or make it dense with to_numpy",
                                  path, result.name, result.type.str()));
    }
    if (is_of_json_lines(extension) && result.type.form() != Form::regular)
      throw TypeError(fmt::format("{} cannot hold {}, which has no rows; write it as .json", path, result.name));
  }
  const detail::Replacement trial(path);
}

void save_npz(std::span<const Result> results, const std::string& path) {
  constexpr std::size_t bytes_at_a_time = 1 << 30;
  detail::Replacement file(path);
  zipFile archive = zipOpen64(file.draft().c_str(), APPEND_STATUS_CREATE);
  bool is_written = archive != nullptr;
  const auto append = [&](const char* data, std::size_t count) {
    for (std::size_t done = 0; is_written && done < count; done += bytes_at_a_time)
      is_written = zipWriteInFileInZip(archive, data + done, std::min(count - done, bytes_at_a_time)) == ZIP_OK;
  };
  for (const Result& result : results) {
    const Buffer items = dense_items(result.array);
    const std::string header = detail::npy_header_for(items.dtype, items.shape);
    const zip_fileinfo no_date{.tmz_date = {0, 0, 0, 1, 0, 1980}, .dosDate = 0, .internal_fa = 0, .external_fa = 0};
    constexpr int stored = 0;
    constexpr unsigned long name_is_utf8 = 1U << 11U;
    is_written =
        is_written && zipOpenNewFileInZip4_64(archive, (result.name + ".npy").c_str(), &no_date, nullptr, 0, nullptr, 0,
                                              nullptr, stored, 0, 0, 0, 0, 0, nullptr, 0, 0, name_is_utf8, 1) == ZIP_OK;
    append(header.data(), header.size());
    append(static_cast<const char*>(items.data), items.count() * item_size(items.dtype));
    is_written = is_written && zipCloseFileInZip(archive) == ZIP_OK;
  }
  if (zipClose(archive, nullptr) != ZIP_OK || !is_written)
    throw std::filesystem::filesystem_error("cannot write", path, {errno, std::generic_category()});
  file.complete();
}

// One result is its value, and several are an object.
void write_all_json(std::span<const Result> results, const JsonValues& json, const Sink& sink) {
  if (results.size() != 1) sink("{");
  for (const Result& result : results) {
    if (results.size() != 1) sink((&result == results.data() ? "" : ",\n ") + json_string(result.name) + ": ");
    write_json(result.array, json, sink);
  }
  sink(results.size() != 1 ? "}\n" : "\n");
}

void save(std::span<const Result> results, const JsonValues& json, const std::string& path) {
  show_status("writing " + path);
  const std::string extension = extension_of(path);
  if (extension == ".npy") {
    save_npy(path, Array(dense_items(results[0].array)));
  } else if (extension == ".npz") {
    save_npz(results, path);
  } else {
    detail::Replacement file(path);
    const Sink sink = [&](std::string_view text) { file.append(text); };
    if (is_of_json_lines(extension)) write_json_lines(results[0].array, json, sink);
    else write_all_json(results, json, sink);
    file.complete();
  }
}

template <class Item>
std::span<const Item> share_of(const std::vector<Item>& results, const std::vector<std::string>& paths,
                               std::size_t path) {
  return paths.size() == 1 ? std::span(results) : std::span(results).subspan(path, 1);
}

}  // namespace

std::vector<detail::Port> returned_ports(const Graph& graph) {
  for (const detail::Port& port : graph.module().outputs) {
    if (port.target)
      throw UnsupportedError(
          fmt::format("the program writes its argument {}, and files are only read; return a copy instead", port.name));
  }
  return graph.module().outputs;
}

void check_destinations(const std::vector<detail::Port>& results, const std::vector<std::string>& paths) {
  if (paths.size() > 1 && paths.size() != results.size())
    throw ValueError(fmt::format("-o is given {} times, for {} result{}", paths.size(), results.size(),
                                 results.size() == 1 ? "" : "s"));
  std::set<std::filesystem::path> files;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    check_destination(share_of(results, paths, i), paths[i]);
    if (!files.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(paths[i]))).second)
      throw ValueError(fmt::format("two results would be written to {}", paths[i]));
  }
}

void save_results(const std::vector<Result>& results, const JsonValues& json, const std::vector<std::string>& paths) {
  for (std::size_t i = 0; i < paths.size(); ++i) save(share_of(results, paths, i), json, paths[i]);
}

void print_results(const std::vector<Result>& results, const JsonValues& json, bool as_json) {
  if (as_json) {
    write_all_json(results, json, print);
    return;
  }
  for (const Result& result : results) {
    if (results.size() > 1) print(result.name + " = ");
    const bool is_whole = write_in_short(result.array, json, print);
    print("\n");
    if (!is_whole) note(fmt::format("{}, in short; --json or -o gives all of it", result.array.type().str()));
  }
}

}  // namespace tracefuse::cli
