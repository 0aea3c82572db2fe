// The members of an `.npz` archive.

#include <fmt/format.h>
#include <minizip/unzip.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "bytes.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/npy.h"

namespace tracefuse {
namespace detail {
namespace {

using Path = std::filesystem::path;
using Archive = std::unique_ptr<void, decltype([](void* archive) { unzClose(archive); })>;

constexpr std::string_view suffix = ".npy";
constexpr std::uint64_t highest_deflate_ratio = 1032;
constexpr std::int64_t inflated_at_once = 1 << 20;

Archive open_archive(const Bytes& file, const Path& path) {
  static_cast<void>(file.open());  // gives the system's reason, and notices a change
  Archive archive(unzOpen64(path.c_str()));
  if (!archive) file.refuse("it is not a zip archive, or is cut short");
  return archive;
}

struct Member {
  std::string name;
  unz_file_info64 info{};
  unz64_file_pos place{};
};

std::vector<Member> members_of(const Bytes& file, const Archive& archive) {
  std::vector<Member> members;
  unz_global_info64 all{};
  unzGetGlobalInfo64(archive.get(), &all);
  for (std::uint64_t i = 0; i < all.number_entry; ++i) {
    Member member{std::string(1U << 16U, '\0')};
    if ((i == 0 ? unzGoToFirstFile : unzGoToNextFile)(archive.get()) != UNZ_OK ||
        unzGetCurrentFileInfo64(archive.get(), &member.info, member.name.data(), member.name.size(), nullptr, 0,
                                nullptr, 0) != UNZ_OK ||
        unzGetFilePos64(archive.get(), &member.place) != UNZ_OK)
      file.refuse("the archive's directory is damaged");
    member.name = member.name.substr(0, member.info.size_filename);
    if (!member.name.ends_with(suffix)) continue;
    member.name.resize(member.name.size() - suffix.size());
    members.push_back(std::move(member));
  }
  return members;
}

/// A stored member is a stretch of the file.
class StoredBytes final : public Bytes {
 public:
  StoredBytes(std::string name, std::int64_t size, std::shared_ptr<const Bytes> file, std::int64_t start)
      : Bytes(std::move(name), size), file_(std::move(file)), start_(start) {}

  [[nodiscard]] std::unique_ptr<Reader> open() const override { return std::make_unique<Shifted>(*this); }

 private:
  struct Shifted final : Reader {
    explicit Shifted(const StoredBytes& bytes) : file(bytes.file_->open()), start(bytes.start_) {}
    void read(void* to, std::int64_t offset, std::int64_t count) override { file->read(to, start + offset, count); }

    std::unique_ptr<Reader> file;
    std::int64_t start;
  };

  std::shared_ptr<const Bytes> file_;
  std::int64_t start_;
};

/// A deflated one can only be read forward, so it keeps its place from one chunk to the next.
class DeflatedBytes final : public Bytes {
 public:
  DeflatedBytes(std::string name, const Member& member, std::shared_ptr<const Bytes> file, const Path& path)
      : Bytes(std::move(name), static_cast<std::int64_t>(member.info.uncompressed_size)),
        file_(std::move(file)),
        path_(std::filesystem::absolute(path)),
        place_(member.place) {}

  [[nodiscard]] bool is_sequential() const override { return true; }

  [[nodiscard]] std::unique_ptr<Reader> open() const override {
    static_cast<void>(file_->open());
    return std::make_unique<Inflater>(*this);
  }

 private:
  struct Cursor {
    Archive archive;
    std::int64_t position = 0;
  };

  class Inflater final : public Reader {
   public:
    explicit Inflater(const DeflatedBytes& bytes) : bytes_(bytes) { swap_cursors(); }
    ~Inflater() override { swap_cursors(); }

    void read(void* to, std::int64_t offset, std::int64_t count) override {
      if (!cursor_.archive || offset < cursor_.position) {
        cursor_ = {open_archive(*bytes_.file_, bytes_.path_)};
        if (unzGoToFilePos64(cursor_.archive.get(), &bytes_.place_) != UNZ_OK ||
            unzOpenCurrentFile(cursor_.archive.get()) != UNZ_OK)
          fail("its entry is damaged");
      }
      std::vector<char> skipped(std::min(inflated_at_once, offset - cursor_.position));
      while (cursor_.position < offset) inflate(skipped.data(), offset - cursor_.position);
      while (cursor_.position < offset + count)
        inflate(static_cast<char*>(to) + (cursor_.position - offset), offset + count - cursor_.position);
      if (cursor_.position < bytes_.size()) return;
      if (unzCloseCurrentFile(cursor_.archive.get()) != UNZ_OK) fail("its checksum is wrong");
      cursor_ = {};
    }

   private:
    void swap_cursors() {
      const std::scoped_lock lock(bytes_.mutex_);
      std::swap(cursor_, bytes_.idle_);
    }

    [[noreturn]] void fail(const char* problem) {
      cursor_ = {};
      bytes_.refuse(problem);
    }

    void inflate(char* to, std::int64_t most) {
      const int got = unzReadCurrentFile(cursor_.archive.get(), to, std::min(most, inflated_at_once));
      if (got <= 0) fail("its compressed data is damaged, or ends early");
      cursor_.position += got;
    }

    const DeflatedBytes& bytes_;
    Cursor cursor_;
  };

  std::shared_ptr<const Bytes> file_;
  Path path_;
  unz64_file_pos place_;
  mutable std::mutex mutex_;
  mutable Cursor idle_;
};

}  // namespace

std::shared_ptr<const Bytes> zip_member_bytes(const Path& path, const std::string& member) {
  const auto file = file_bytes(path);
  const Archive archive = open_archive(*file, path);
  std::vector<Member> members = members_of(*file, archive);
  std::ranges::reverse(members);  // of two with one name, NumPy takes the later
  const auto found = std::ranges::find(members, member, &Member::name);
  if (found == members.end())
    file->refuse(fmt::format("it has no array '{}', only: {}", member, fmt::join(npz_members(path), ", ")));

  const unz_file_info64& info = found->info;
  const std::string name = fmt::format("{}[{}]", file->name(), member);
  const bool is_stored = info.compression_method == 0;
  if ((info.flag & 1U) != 0 || (!is_stored && info.compression_method != Z_DEFLATED))
    throw UnsupportedError(name + ": it is encrypted, or compressed by another method than deflate");
  if (unzGoToFilePos64(archive.get(), &found->place) != UNZ_OK || unzOpenCurrentFile(archive.get()) != UNZ_OK)
    throw ValueError(name + ": its entry is damaged");
  const std::uint64_t start = unzGetCurrentFileZStreamPos64(archive.get());
  const auto present = static_cast<std::uint64_t>(file->size());
  if (start > present || info.compressed_size > present - start ||
      info.uncompressed_size > info.compressed_size * (is_stored ? 1 : highest_deflate_ratio))
    throw ValueError(name + ": the archive is too short for the size that it states");
  if (is_stored) return std::make_shared<StoredBytes>(name, info.uncompressed_size, file, start);
  return std::make_shared<DeflatedBytes>(name, *found, file, path);
}

}  // namespace detail

std::vector<std::string> npz_members(const std::filesystem::path& path) {
  const auto file = detail::file_bytes(path);
  std::vector<std::string> names;
  for (detail::Member& member : detail::members_of(*file, detail::open_archive(*file, path)))
    names.push_back(std::move(member.name));
  return names;
}

}  // namespace tracefuse
